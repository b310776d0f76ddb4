package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/nvrtc"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

const (
	oldestDriver nvrtc.Version    = 12000
	oldestGPU    nvrtc.Capability = 75

	visibleDevices = "CUDA_VISIBLE_DEVICES"

	installDriver = "install NVIDIA's driver, release 525 or later; in a container, pass the GPU in (docker run --gpus all)"
)

// system is the machine's driver.
type system struct {
	*driver.API
	// version is the newest CUDA that it supports.
	version nvrtc.Version
}

func openSystem() (system, error) {
	api, err := driver.Open(driver.Name)
	if err != nil {
		return system{}, support.WithFix(fmt.Errorf("no NVIDIA driver: %w", err), installDriver)
	}
	s := system{API: api}
	err = s.readVersion()
	return s, err
}

func (s *system) readVersion() error {
	var version int32
	if err := s.Check("cuDriverGetVersion", s.DriverGetVersion(&version)); err != nil {
		return s.explain(err)
	}
	if s.version = nvrtc.Version(version); s.version < oldestDriver {
		err := fmt.Errorf("the NVIDIA driver supports CUDA %s, and %s is the oldest that will do", s.version, oldestDriver)
		return support.WithFix(err, installDriver)
	}
	return nil
}

// explain adds the likely cause and the fix to an error from setting the driver up.
func (s system) explain(err error) error {
	result, _ := errors.AsType[driver.Result](err)
	switch result {
	case driver.StubLibrary:
		return support.WithFix(fmt.Errorf("no NVIDIA driver: %s is the toolkit's stub: %w", s.Library.Path, err),
			"take the stub's folder off LD_LIBRARY_PATH; "+installDriver)
	case driver.NoDevice, driver.InvalidDevice:
		if value, ok := os.LookupEnv(visibleDevices); ok {
			return support.WithFix(fmt.Errorf("no GPU is visible with %s=%q: %w", visibleDevices, value, err),
				"unset "+visibleDevices+", or set it to GPUs that nvidia-smi -L lists")
		}
		return support.WithFix(fmt.Errorf("the driver sees no GPU: %w", err),
			"check that nvidia-smi lists one, and that you may open /dev/nvidia*")
	case driver.DeviceUnavailable:
		return support.WithFix(err, "wait for the process that has the GPU to itself, or run nvidia-smi -c DEFAULT")
	case driver.SystemNotReady:
		return support.WithFix(err, "start the driver's daemons, such as nvidia-fabricmanager")
	case driver.SystemDriverMismatch:
		return support.WithFix(err, "libcuda and the kernel module are of different releases: reboot if the driver was upgraded")
	case driver.CompatNotSupported:
		return support.WithFix(err, "this GPU cannot use the cuda-compat package: take that off the loader's path")
	case driver.OutOfMemory:
		return support.WithFix(err, "free some memory: nvidia-smi shows which processes hold the GPU's")
	}
	return support.WithFix(err, "check that nvidia-smi works, and that the nvidia_uvm module is loaded")
}

// count initialises the driver, and returns the number of visible GPUs, which is at least 1.
func (s system) count() (int, error) {
	var count int32
	err := s.Check("cuInit", s.Init(0))
	if err == nil {
		err = s.Check("cuDeviceGetCount", s.DeviceGetCount(&count))
	}
	if err == nil && count == 0 {
		err = s.Check("cuDeviceGetCount", driver.NoDevice)
	}
	return int(count), s.explain(err)
}

// choose returns the GPU of an ordinal, if it can run kernels.
func (s system) choose(ordinal int) (gpu, error) {
	if err := healthOf(ordinal).check(); err != nil {
		return gpu{}, err
	}
	count, err := s.count()
	if err != nil {
		return gpu{}, err
	}
	if ordinal < 0 || ordinal >= count {
		fix := fmt.Sprintf("choose an ordinal from 0 to %d", count-1)
		if value, ok := os.LookupEnv(visibleDevices); ok {
			fix += fmt.Sprintf(": ordinals count within %s=%q", visibleDevices, value)
		}
		return gpu{}, support.WithFix(fmt.Errorf("there is no GPU %d", ordinal), fix)
	}
	g, err := s.inspect(ordinal)
	if err == nil && g.capability < oldestGPU {
		err = support.WithFix(fmt.Errorf("GPU %d, %s, is too old", ordinal, g),
			fmt.Sprintf("use a GPU of compute capability %s (Turing) or later", oldestGPU))
	}
	return g, err
}

// gpu is one of the system's GPUs.
type gpu struct {
	system
	handle          driver.Device
	name            string
	capability      nvrtc.Capability
	multiprocessors int
	memory          uint64 // bytes
	health          *health
}

func (g gpu) String() string { return fmt.Sprintf("%s (compute capability %s)", g.name, g.capability) }

func (s system) inspect(ordinal int) (gpu, error) {
	g := gpu{system: s, health: healthOf(ordinal)}
	if err := s.Check("cuDeviceGet", s.DeviceGet(&g.handle, int32(ordinal))); err != nil {
		return g, s.explain(err)
	}
	var name [256]byte
	var major, minor, multiprocessors int32
	attribute := func(to *int32, a driver.Attribute) error {
		return s.Check("cuDeviceGetAttribute", s.DeviceGetAttribute(to, a, g.handle))
	}
	err := cmp.Or(
		s.Check("cuDeviceGetName", s.DeviceGetName(&name[0], int32(len(name)), g.handle)),
		s.Check("cuDeviceTotalMem", s.DeviceTotalMem(&g.memory, g.handle)),
		attribute(&major, driver.ComputeCapabilityMajor),
		attribute(&minor, driver.ComputeCapabilityMinor),
		attribute(&multiprocessors, driver.MultiprocessorCount),
	)
	g.name = unix.ByteSliceToString(name[:])
	g.capability, g.multiprocessors = nvrtc.Capability(10*major+minor), int(multiprocessors)
	return g, s.explain(err)
}
