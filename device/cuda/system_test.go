package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/conformance"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/device/internal/driver"
)

func named(findings []backend.Finding, name string) []backend.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f backend.Finding) bool { return f.Name != name })
}

// wantFinding checks that one finding has a name, with "!" if it is not OK, and says each of phrases.
func wantFinding(t *testing.T, findings []backend.Finding, name string, phrases ...string) {
	t.Helper()
	found := named(findings, strings.TrimPrefix(name, "!"))
	conformance.WantFindings(t, found, name)
	for _, phrase := range phrases {
		if !strings.Contains(found[0].Detail+"; "+found[0].Fix, phrase) {
			t.Errorf("got %+v, want %q", found[0], phrase)
		}
	}
}

// unlinked skips a test of a machine without a working driver, on which gorgonia.org/cu exits.
func unlinked(t *testing.T) {
	if driver.Binding != "purego" {
		t.Skip("skipped: with gorgonia.org/cu the process would not start")
	}
}

func TestNoDriver(t *testing.T) {
	unlinked(t)
	if !cudatest.Isolated(t, "LD_LIBRARY_PATH=") {
		return
	}
	if api, err := driver.Open(driver.Name); err == nil {
		t.Skipf("skipped: this machine has %s", api.Library.Path)
	}
	_, err := New(Options{})
	wantError(t, err, backend.ErrUnavailable, "no NVIDIA driver", "libcuda.so.1", "install")
	wantFinding(t, Diagnose(t.Context(), Options{}), "!NVIDIA driver", "libcuda.so.1", "install")
}

func TestStubIsNoDriver(t *testing.T) {
	unlinked(t)
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		dir := t.TempDir()
		check(t, os.Symlink(toolkit.Library(t, "stubs/libcuda.so"), filepath.Join(dir, driver.Name)))
		if cudatest.Isolated(t, "LD_LIBRARY_PATH="+dir) {
			_, err := New(options(t))
			wantError(t, err, backend.ErrUnavailable, "no NVIDIA driver", "stub")
			findings := Diagnose(t.Context(), options(t))
			wantFinding(t, findings, "!NVIDIA driver", "stubs/libcuda.so", "LD_LIBRARY_PATH")
			wantFinding(t, findings, "NVRTC", "libnvrtc.so")
		}
	})
}

func TestNoVisibleGPU(t *testing.T) {
	unlinked(t)
	o := options(t)
	if cudatest.Isolated(t, "CUDA_VISIBLE_DEVICES=-1") {
		_, err := New(o)
		wantError(t, err, backend.ErrUnavailable, `CUDA_VISIBLE_DEVICES="-1"`, "CUDA_ERROR_NO_DEVICE")
		findings := Diagnose(t.Context(), o)
		wantFinding(t, findings, "!GPU 0", "unset CUDA_VISIBLE_DEVICES")
		wantFinding(t, findings, "CUDA_VISIBLE_DEVICES", "-1")
	}
}

func TestBadOptions(t *testing.T) {
	for _, ordinal := range []int{-1, 99} {
		o := options(t)
		o.Ordinal = ordinal
		_, err := New(o)
		wantError(t, err, backend.ErrUnavailable, fmt.Sprint("there is no GPU ", ordinal), "from 0 to")
		findings := Diagnose(t.Context(), o)
		wantFinding(t, findings, fmt.Sprint("!GPU ", ordinal), "choose an ordinal")
		wantFinding(t, findings, "GPU 0", "not chosen")
	}
	o := Options{NVRTC: t.TempDir()}
	_, err := New(o)
	wantError(t, err, backend.ErrUnavailable, o.NVRTC, "DUCKSPLIT_NVRTC")
	wantFinding(t, Diagnose(t.Context(), o), "!NVRTC", o.NVRTC, "pip install")
}

func TestDiagnoseRunsAKernel(t *testing.T) {
	findings := Diagnose(t.Context(), options(t))
	wantFinding(t, findings, "NVIDIA driver", "libcuda.so", driver.Binding)
	wantFinding(t, findings, "GPU 0", "compute capability", "multiprocessors")
	wantFinding(t, findings, "NVRTC", "compiling for")
	wantFinding(t, findings, "cuda kernel", "ran on")
}

// posing returns the driver, but with another version, and with GPUs of the given capabilities.
func posing(t *testing.T, version int32, capabilities ...int32) (system, error) {
	s, err := openSystem()
	check(t, err)
	answer := func(to *int32, value int32) driver.Result { *to = value; return driver.Success }
	actual, chosen := *s.API, int32(0)
	s.DriverGetVersion = func(to *int32) driver.Result { return answer(to, version) }
	s.DeviceGetCount = func(to *int32) driver.Result { return answer(to, int32(len(capabilities))) }
	s.DeviceGet = func(d *driver.Device, ordinal int32) driver.Result { chosen = ordinal; return actual.DeviceGet(d, 0) }
	s.DeviceGetAttribute = func(to *int32, a driver.Attribute, d driver.Device) driver.Result {
		switch a {
		case driver.ComputeCapabilityMajor:
			return answer(to, capabilities[chosen]/10)
		case driver.ComputeCapabilityMinor:
			return answer(to, capabilities[chosen]%10)
		}
		return actual.DeviceGetAttribute(to, a, d)
	}
	err = s.readVersion()
	return s, err
}

func TestMismatches(t *testing.T) {
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		o := options(t)
		o.NVRTC = toolkit.NVRTC(t)
		version := int32(open(t, o).compiler.Version)
		findings := func(driverVersion int32, capabilities ...int32) []backend.Finding {
			s, err := posing(t, driverVersion, capabilities...)
			s.ModuleLoadData = func(*driver.Module, []byte) driver.Result { return invalidValue }
			return diagnose(t.Context(), o, s, err)
		}
		wantFinding(t, findings(11080, 80), "!NVIDIA driver", "CUDA 11.8", "525")
		wantFinding(t, findings(version), "!GPU 0", "CUDA_ERROR_NO_DEVICE")
		wantFinding(t, findings(version, 70, 90), "!GPU 0", "7.0", "too old", "7.5")
		wantFinding(t, findings(version, 75, 70), "GPU 1", "7.0", "not chosen")
		wantFinding(t, findings(version, 75), "!cuda kernel", "cuModuleLoadData")
		wantFinding(t, findings(version, 990), "NVRTC", "compute_1", "does not know this GPU", "install")
		if version >= 13000 {
			wantFinding(t, findings(12040, 80), "!NVRTC", "too new", "CUDA 12.4", "nvidia-cuda-nvrtc-cu12")
		} else {
			wantFinding(t, findings(12000, 80), "NVRTC", "not its PTX", "NVRTC 12.0")
		}
	})
}

func TestEachCallOfChoosingFails(t *testing.T) {
	cudatest.Toolkits(t)
	for index := 0; ; index++ {
		s, err := openSystem()
		check(t, err)
		spy := watch(t, s.API)
		spy.fail = func(i int, _ string) driver.Result {
			return map[int]driver.Result{index: driver.SystemDriverMismatch}[i]
		}
		if err = s.readVersion(); err == nil {
			_, err = s.choose(0)
		}
		if index == len(spy.calls) {
			check(t, err)
			return
		}
		wantError(t, err, driver.SystemDriverMismatch, spy.calls[index], "reboot")
	}
}

func TestOrdinalChoosesAGPU(t *testing.T) {
	o := options(t)
	if !cudatest.Isolated(t, "GPUSIM_DEVICES=3", "CUDA_VISIBLE_DEVICES=0,2") {
		return
	}
	first := open(t, o)
	if count, _ := first.gpu.count(); count != 2 {
		t.Skipf("skipped: %d GPUs are visible, not two", count)
	}
	o.Ordinal = 2
	_, err := New(o)
	wantError(t, err, backend.ErrUnavailable, "from 0 to 1", `within CUDA_VISIBLE_DEVICES="0,2"`)

	o.Ordinal = 1
	second := open(t, o)
	if second.gpu.handle == first.gpu.handle {
		t.Error("two ordinals gave one GPU")
	}
	first.gpu.health.observe(illegalAddress)
	_, err = first.Start()
	wantError(t, err, backend.ErrUnavailable, "GPU 0 is off")
	conformance.NewRig(t, second)
	check(t, conformance.Workload(t.Context(), second))
}
