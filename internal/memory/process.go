package memory

import (
	"fmt"
	"os"
)

// unknownSize stands for the size of a process that the system does not tell. It is beyond any limit.
const unknownSize = 1 << 62

// residentBytes returns the size of the process's resident set.
func residentBytes() int64 {
	var mapped, resident int64 // pages
	text, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(text), &mapped, &resident); err != nil {
		return unknownSize
	}
	return resident * int64(os.Getpagesize())
}
