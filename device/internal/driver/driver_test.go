package driver

import (
	"debug/elf"
	"errors"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/device/internal/cudatest"
)

func binding[Table any]() cudatest.Binding {
	return cudatest.Binding{
		Table:  reflect.TypeFor[Table](),
		Prefix: "cu",
		Files:  []string{"driver.go", "result.go"},
		Types: map[reflect.Type]string{
			reflect.TypeFor[Result]():    "CUresult",
			reflect.TypeFor[Device]():    "CUdevice",
			reflect.TypeFor[Context]():   "CUcontext",
			reflect.TypeFor[Module]():    "CUmodule",
			reflect.TypeFor[Function]():  "CUfunction",
			reflect.TypeFor[Stream]():    "CUstream",
			reflect.TypeFor[Event]():     "CUevent",
			reflect.TypeFor[DevicePtr](): "CUdeviceptr",
			reflect.TypeFor[HostPtr]():   "void*",
			reflect.TypeFor[Attribute](): "CUdevice_attribute",
		},
	}
}

func TestBindingAgreesWithHeader(t *testing.T) {
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		if complaints := binding[API]().Disagreements(t, toolkit.Header(t, "cuda.h")); complaints != "" {
			t.Error(complaints)
		}
	})
}

func TestWrongBindingIsCaught(t *testing.T) {
	type wrong struct {
		MemFree  func(DevicePtr) Result          `c:"cuMemFree"`
		MemAlloc func(*DevicePtr, uint32) Result `c:"cuMemAlloc_v2"`
	}
	b := binding[wrong]()
	b.Types[reflect.TypeFor[Stream]()] = "CUdevice"
	b.Files = []string{t.TempDir() + "/wrong.go"}
	if err := os.WriteFile(b.Files[0], []byte("package p\nconst c = 3 // CUDA_ERROR_OUT_OF_MEMORY\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	complaints := b.Disagreements(t, cudatest.Toolkits(t)[0].Header(t, "cuda.h"))
	for _, want := range []string{"symbol of cuMemFree", "signature of cuMemAlloc", "size of CUdevice", "value of CUDA_ERROR_OUT_OF_MEMORY"} {
		if !strings.Contains(complaints, want) {
			t.Errorf("no complaint about the %s in:\n%s", want, complaints)
		}
	}
}

func TestStubLibraryHasEverySymbol(t *testing.T) {
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		path := toolkit.Library(t, "stubs/libcuda.so")
		file, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if names, err := file.DynString(elf.DT_SONAME); err != nil || len(names) != 1 || names[0] != Name {
			t.Errorf("the stub is called %q (%v), want %q", names, err, Name)
		}
		api, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		err = api.Check("cuInit", api.Init(0))
		if !errors.Is(err, StubLibrary) || !strings.Contains(err.Error(), "cuInit") {
			t.Errorf("got %v, want cuInit to say that this is a stub", err)
		}
	})
}

// The header is the only list of the results after which a process cannot go on.
func TestStickyResultsAgreeWithHeader(t *testing.T) {
	entry := regexp.MustCompile(`(?s)/\*\*((?:[^*]|\*[^/])*)\*/\s*(CUDA_ERROR_\w+)\s*=\s*(\d+)`)
	fatal := regexp.MustCompile(`must be terminated|cannot be used anymore|uncorrectable`)
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		header, err := os.ReadFile(toolkit.Header(t, "cuda.h"))
		if err != nil {
			t.Fatal(err)
		}
		entries := entry.FindAllStringSubmatch(string(header), -1)
		if len(entries) < 80 {
			t.Fatalf("found only %d results in the header", len(entries))
		}
		for _, e := range entries {
			text := strings.Join(strings.Fields(strings.ReplaceAll(e[1], "*", "")), " ")
			code, _ := strconv.Atoi(e[3])
			if got := Result(code).Sticky(); got != fatal.MatchString(text) {
				t.Errorf("%s: Sticky is %t, but the header says: %s", e[2], got, text)
			}
		}
	})
}
