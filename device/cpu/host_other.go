//go:build !linux

package cpu

import "errors"

func inspectHost() (host, error) { return host{}, errors.New("the cpu back end needs Linux") }

func adviseHugePages([]byte) {}
