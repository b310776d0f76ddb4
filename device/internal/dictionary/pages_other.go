//go:build !linux

package dictionary

func inHugePages[T any](array []T) []T { return array }
