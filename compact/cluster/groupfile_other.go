//go:build !linux

package cluster

import (
	"io"
	"os"
)

func memoryFile() *os.File { return nil }

func copyRange(to, from *os.File, first, end int64) error {
	_, err := io.CopyN(to, io.NewSectionReader(from, first, end-first), end-first)
	return err
}

func startWriteback(*os.File, int64, int64) {}
