// Package nvrtc finds and drives NVRTC, NVIDIA's run-time compiler of CUDA C++. It needs no GPU.
package nvrtc

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/device/internal/native"
)

// Version is a release of CUDA, written as the driver does: 1000 × major + 10 × minor.
type Version int

// Major returns 12 for CUDA 12.9.
func (v Version) Major() int { return int(v) / 1000 }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major(), v%1000/10) }

// Capability is a GPU's compute capability: 10 × major + minor.
type Capability int32

func (c Capability) String() string { return fmt.Sprintf("%d.%d", c/10, c%10) }

// Compiler is an open NVRTC. It is safe for concurrent use, and lasts as long as the process.
type Compiler struct {
	Library native.Library
	Version Version

	api   api
	known []Capability // what it can compile for, in ascending order
}

// Open opens NVRTC by its path, or by a bare name as the dynamic loader would.
func Open(name string) (*Compiler, error) {
	c := &Compiler{}
	var err error
	if c.Library, err = native.Open(name, &c.api); err != nil {
		return nil, err
	}
	if err := c.inspect(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Library.Path, err)
	}
	// NVRTC asks the loader for its built-in headers by name, and not every build of it looks in
	// its own folder. If they are nowhere to be seen, a compilation tells whether that matters.
	builtins := "libnvrtc-builtins.so." + c.Version.String()
	if native.Preload(filepath.Join(filepath.Dir(c.Library.Path), builtins)) != nil && native.Preload(builtins) != nil {
		if _, err := c.Compile("", c.Architecture(c.known[0])); err != nil {
			return nil, fmt.Errorf("%s needs %s beside it: %w", c.Library.Path, builtins, err)
		}
	}
	return c, nil
}

func (c *Compiler) inspect() error {
	var major, minor, count int32
	if c.api.Version(&major, &minor) != success || c.api.GetNumSupportedArchs(&count) != success || count < 1 {
		return errors.New("this is a stub for linking, not NVRTC itself")
	}
	c.Version = Version(1000*major + 10*minor)
	c.known = make([]Capability, count)
	return c.api.check("nvrtcGetSupportedArchs", c.api.GetSupportedArchs((*int32)(&c.known[0])))
}

// Architecture returns what to compile for to run on a GPU, or "" if the GPU is too old.
//
// For a GPU that NVRTC does not know, that is the nearest earlier one. A cubin runs only within its
// major version, so across those it is a virtual architecture, whose PTX the driver assembles.
func (c *Compiler) Architecture(gpu Capability) string {
	for _, known := range slices.Backward(c.known) {
		switch {
		case known > gpu:
		case known/10 == gpu/10:
			return fmt.Sprintf("sm_%d", known)
		default:
			return fmt.Sprintf("compute_%d", known)
		}
	}
	return ""
}

// Options returns what Compile tells NVRTC. A fused multiply-add would change filters and keys.
func Options(architecture string) []string {
	return []string{"--std=c++17", "--fmad=false", "--device-int128", "--device-as-default-execution-space", "--gpu-architecture=" + architecture}
}

// Output is a compiled translation unit.
type Output struct {
	// PTX is text, with no terminator.
	PTX []byte
	// Cubin is empty for a virtual architecture.
	Cubin []byte
	// Log holds the warnings.
	Log string
}

// Compile compiles source for an architecture such as "sm_90" or "compute_90".
func (c *Compiler) Compile(source, architecture string) (out Output, err error) {
	api := &c.api
	var p program
	if err := api.check("nvrtcCreateProgram", api.CreateProgram(&p, source, "kernel.cu", 0, nil, nil)); err != nil {
		return out, err
	}
	defer func() { err = errors.Join(err, api.check("nvrtcDestroyProgram", api.DestroyProgram(&p))) }()

	var options []*byte
	for _, option := range Options(architecture) {
		options = append(options, &append([]byte(option), 0)[0])
	}
	failure := api.check("nvrtcCompileProgram", api.CompileProgram(p, int32(len(options)), &options[0]))
	log, logErr := api.fetch("nvrtcGetProgramLog", p, api.GetProgramLogSize, api.GetProgramLog)
	out.Log = strings.Trim(string(log), "\x00\n")
	if failure != nil {
		return out, fmt.Errorf("%w\n%.4000s", failure, out.Log)
	}
	ptx, ptxErr := api.fetch("nvrtcGetPTX", p, api.GetPTXSize, api.GetPTX)
	out.PTX = bytes.TrimRight(ptx, "\x00")
	out.Cubin, err = api.fetch("nvrtcGetCUBIN", p, api.GetCUBINSize, api.GetCUBIN)
	return out, errors.Join(logErr, ptxErr, err)
}

// result is an nvrtcResult.
type result int32

const success result = 0 // NVRTC_SUCCESS

// program is an nvrtcProgram.
type program uintptr

// api holds NVRTC's functions, each under its C name less "nvrtc". A test holds them against nvrtc.h.
type api struct {
	Version              func(major, minor *int32) result `c:"nvrtcVersion"`
	GetErrorString       func(r result) string            `c:"nvrtcGetErrorString"`
	GetNumSupportedArchs func(count *int32) result        `c:"nvrtcGetNumSupportedArchs"`
	GetSupportedArchs    func(archs *int32) result        `c:"nvrtcGetSupportedArchs"`

	CreateProgram  func(p *program, source, name string, count int32, headers, names **byte) result `c:"nvrtcCreateProgram"`
	CompileProgram func(p program, count int32, options **byte) result                              `c:"nvrtcCompileProgram"`
	DestroyProgram func(p *program) result                                                          `c:"nvrtcDestroyProgram"`

	GetProgramLogSize func(p program, size *uint64) result `c:"nvrtcGetProgramLogSize"`
	GetProgramLog     func(p program, to *byte) result     `c:"nvrtcGetProgramLog"`
	GetPTXSize        func(p program, size *uint64) result `c:"nvrtcGetPTXSize"`
	GetPTX            func(p program, to *byte) result     `c:"nvrtcGetPTX"`
	GetCUBINSize      func(p program, size *uint64) result `c:"nvrtcGetCUBINSize"`
	GetCUBIN          func(p program, to *byte) result     `c:"nvrtcGetCUBIN"`
}

func (a *api) check(call string, r result) error {
	if r == success {
		return nil
	}
	return fmt.Errorf("%s: %s", call, a.GetErrorString(r))
}

// fetch returns one output of a compilation, through the call of that name and its Size twin.
func (a *api) fetch(call string, p program, size func(program, *uint64) result, get func(program, *byte) result) ([]byte, error) {
	var bytes uint64
	if err := a.check(call+"Size", size(p, &bytes)); err != nil || bytes == 0 {
		return nil, err
	}
	output := make([]byte, bytes)
	return output, a.check(call, get(p, &output[0]))
}
