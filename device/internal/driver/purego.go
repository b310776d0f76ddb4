//go:build !gorgonia

package driver

// Binding names the Go package that the calls go through.
const Binding = "purego"

func (*API) adapt() {}
