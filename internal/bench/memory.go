package bench

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim(void) { malloc_trim(0); }
#else
static void trim(void) {}
#endif
*/
import "C"

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"
)

// watchMemory gives back what earlier work has freed, and then samples the process's resident memory
// until peak is called. That returns the most that was added, or zero on a system that does not tell.
func watchMemory() (peak func() int64) {
	debug.FreeOSMemory()
	C.trim()
	start, stop, result := residentBytes(), make(chan struct{}), make(chan int64)
	go func() {
		ticker := time.NewTicker(5 * time.Millisecond)
		defer ticker.Stop()
		for most := start; ; most = max(most, residentBytes()) {
			select {
			case <-ticker.C:
			case <-stop:
				result <- max(most, residentBytes()) - start
				return
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-result
	}
}

func residentBytes() int64 {
	var size, pages int64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &size, &pages) // a failure leaves zero
	}
	return pages * int64(os.Getpagesize())
}
