//go:build !linux

package cluster

import "os"

func memoryFile() *os.File { return nil }

func startWriteback(*os.File, int64, int64) {}
