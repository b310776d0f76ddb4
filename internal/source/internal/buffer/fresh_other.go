//go:build !linux

package buffer

func mapAhead([]byte) {}
