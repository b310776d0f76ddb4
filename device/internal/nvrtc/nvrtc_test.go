package nvrtc

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/device/internal/cudatest"
)

const source = `extern "C" __global__ void k(double* x, __int128* y) { x[0] = x[1] * x[2] + x[3]; y[0] *= y[1]; }`

func open(t *testing.T, toolkit cudatest.Toolkit) *Compiler {
	t.Helper()
	c, err := Open(toolkit.NVRTC(t))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestBindingAgreesWithToolkit(t *testing.T) {
	binding := cudatest.Binding{
		Table:  reflect.TypeFor[api](),
		Prefix: "nvrtc",
		Files:  []string{"nvrtc.go"},
		Types:  map[reflect.Type]string{reflect.TypeFor[result](): "nvrtcResult", reflect.TypeFor[program](): "nvrtcProgram"},
	}
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		if complaints := binding.Disagreements(t, toolkit.Header(t, "nvrtc.h")); complaints != "" {
			t.Error(complaints)
		}
		header, err := os.ReadFile(toolkit.Header(t, "cuda.h"))
		version := open(t, toolkit).Version
		if err != nil || !bytes.Contains(header, fmt.Appendf(nil, "#define CUDA_VERSION %d\n", int(version))) {
			t.Errorf("cuda.h is not of version %s (%v)", version, err)
		}
	})
}

func TestCompile(t *testing.T) {
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		c := open(t, toolkit)
		for _, architecture := range []string{"sm_75", "sm_120"} {
			out, err := c.Compile(source, architecture)
			if err != nil {
				t.Fatal(err)
			}
			ptx := string(out.PTX)
			if !strings.Contains(ptx, ".target "+architecture) || strings.Contains(ptx, "\x00") {
				t.Errorf("not PTX for %s:\n%q", architecture, ptx)
			}
			if strings.Contains(ptx, "fma.") || !strings.Contains(ptx, "mul.rn.f64") {
				t.Errorf("the multiply and add are, or may yet be, fused:\n%s", ptx)
			}
			// debug/elf refuses the version field of CUDA 12's cubins. Byte 18 is the machine.
			if !bytes.HasPrefix(out.Cubin, []byte(elf.ELFMAG)) || elf.Machine(out.Cubin[18]) != elf.EM_CUDA {
				t.Errorf("no cubin for %s: %.20q", architecture, out.Cubin)
			}
		}
		if out, err := c.Compile(source, "compute_90"); err != nil || len(out.PTX) == 0 || len(out.Cubin) != 0 {
			t.Errorf("virtual architecture: %d bytes of PTX, %d of cubin, %v", len(out.PTX), len(out.Cubin), err)
		}
		_, err := c.Compile("__device__ int f() { return missing; }", "sm_80")
		wantError(t, err, "NVRTC_ERROR_COMPILATION", `"missing" is undefined`)
	})
}

func TestArchitecture(t *testing.T) {
	c := &Compiler{known: []Capability{75, 80, 86, 90}}
	for gpu, want := range map[Capability]string{70: "", 75: "sm_75", 86: "sm_86", 89: "sm_86", 90: "sm_90", 120: "compute_90"} {
		if got := c.Architecture(gpu); got != want {
			t.Errorf("compute capability %s: got %q, want %q", gpu, got, want)
		}
	}
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got error %v, want one with %q", err, phrase)
		}
	}
}
