package nvrtc

import "fmt"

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
