package ducksplit

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/cpu"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/host"
)

// Finding is the state of one thing that a device needs, and how to put it right. It has these fields:
//
//	Name   string   the thing
//	OK     bool     whether it works
//	Detail string   what was found, or what is wrong
//	Fix    string   how to put it right
type Finding = device.Finding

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
	d := Diagnosis{DuckDB: host.Version(), Device: None, CUDA: cuda.Diagnose(ctx, opts.cuda()), CPU: cpu.Diagnose(ctx, opts.cpu())}
	ds := newDevices(opts.withDefaults())
	defer func() { _ = ds.close() }() // it has nothing more to tell
	if gpu, err := ds.find(CUDA); err == nil {
		finding := Finding{Name: "self-test", OK: true, Detail: "the kernels give DuckDB's answers"}
		if err := gpu.admit(ctx); err != nil {
			finding = Finding{Name: "self-test", Detail: err.Error(), Fix: "update the NVIDIA driver or NVRTC; `dsbench check --device cuda` shows what differs"}
		}
		d.CUDA = append(d.CUDA, finding)
	}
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
