package bench

import (
	"os"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// Run measures no bandwidth on the simulator, so nothing else has it judge the probes' driver calls.
func TestGPUProbes(t *testing.T) {
	if os.Getenv("DUCKSPLIT_TEST_CUDA") == "" {
		t.Skip("DUCKSPLIT_TEST_CUDA names no toolkit")
	}
	m, err := openMachine(ducksplit.Options{Device: ducksplit.CUDA, DeviceMemory: 1_000_003, Threads: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer m.close()
	if limits, err := m.limits(); err != nil || limits.DeviceMemory <= 0 || limits.Link <= 0 {
		t.Errorf("%+v: %v", limits, err)
	}
}
