package ducksplit

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// Finding is the state of one thing that a device needs, and how to put it right. It has these fields:
//
//	Name   string   the thing
//	OK     bool     whether it works
//	Detail string   what was found, or what is wrong
//	Fix    string   how to put it right
type Finding = backend.Finding

// Diagnosis is what a machine has and lacks.
type Diagnosis struct {
	// DuckDB is the version that is built in.
	DuckDB string `json:"duckdb"`
	// Device is the best that works: CUDA, CPU or None.
	Device Device `json:"device"`
	// CUDA and CPU have a finding for each thing that the device needs. It works if all are OK.
	CUDA []Finding `json:"cuda"`
	CPU  []Finding `json:"cpu"`
}

// Diagnose looks for all that the devices need. If there is a GPU, it has to pass its self-test.
func Diagnose(ctx context.Context, opts Options) Diagnosis {
	devices := opts.withDefaults().pool(nil)
	defer func() { _ = devices.Close(nil) }() // it has nothing more to tell
	d := Diagnosis{DuckDB: duck.Version(), Device: None}
	d.CUDA, d.CPU = devices.Diagnose(ctx)
	works := func(findings []Finding) bool {
		return !slices.ContainsFunc(findings, func(f Finding) bool { return !f.OK })
	}
	switch {
	case works(d.CUDA):
		d.Device = CUDA
	case works(d.CPU):
		d.Device = CPU
	}
	return d
}
