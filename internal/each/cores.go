package each

import (
	"runtime"
	"sync/atomic"
)

// spare is the number of Go's processors that are not for work.
var spare atomic.Int32

// Cores returns how many threads can work at once.
func Cores() int { return max(runtime.GOMAXPROCS(0)-int(spare.Load()), 1) }

// AddSpareProcessor raises GOMAXPROCS by one, which Cores does not count. It is for a program's main.
//
// While none of its processors is idle, Go takes one from each call into C that lasts, and wakes a thread to look for
// work. Decoders and kernels make thousands of such calls a second, and the threads then pile up on the same cores.
func AddSpareProcessor() {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	spare.Add(1)
}
