package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cpu"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
)

// Machine names what a run was made on.
type Machine struct {
	Processor string `json:"processor"`
	Cores     int    `json:"cores"`
	Threads   int    `json:"threads"`
	DuckDB    string `json:"duckdb"`
	// Device is "cuda", "cpu" or "none", and Description is its back end's.
	Device      ducksplit.Device `json:"device"`
	Description string           `json:"description,omitempty"`
	// Simulated says that the GPU is the test GPU, whose times mean nothing.
	Simulated bool `json:"simulated"`
}

func (m Machine) String() string {
	text := fmt.Sprintf("%s, %d threads on %d cores; DuckDB %s; device %s", m.Processor, m.Threads, m.Cores, m.DuckDB, m.Device)
	if m.Device == ducksplit.CUDA {
		text += ": " + m.Description
	}
	return text
}

// Limits are measured bandwidths, in bytes a second. A copy counts what it reads and what it writes,
// so its rate is about the most at which a kernel can scan. Zero means that it was not measured.
type Limits struct {
	HostMemory   float64 `json:"host_memory,omitempty"`
	DeviceMemory float64 `json:"device_memory,omitempty"`
	// Link is the rate of uploads from the host's ordinary memory, through pinned buffers.
	Link float64 `json:"link,omitempty"`
}

// machine holds the started back ends. Either may be nil.
type machine struct {
	Machine
	cores, gpu backend.Backend
	// room is the most memory to measure a GPU with.
	room int64
}

// openMachine starts the device that the options name, or for Auto the best that there is.
func openMachine(opts ducksplit.Options) (*machine, error) {
	m := &machine{Machine: Machine{
		Processor: cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), runtime.GOARCH), Cores: runtime.NumCPU(),
		Threads: cmp.Or(opts.Threads, each.Cores()), DuckDB: duck.Version(), Device: ducksplit.None,
	}}
	wanted := cmp.Or(opts.Device, ducksplit.Auto)
	// start leaves a back end in slot, and makes it the device if it is wanted.
	start := func(name ducksplit.Device, slot *backend.Backend, processor backend.Backend, err error) error {
		var info backend.Info
		if err == nil {
			if info, err = processor.Start(); err != nil {
				err = errors.Join(err, processor.Close())
			}
		}
		switch {
		case err == nil:
			if *slot = processor; wanted == name || wanted == ducksplit.Auto {
				m.Device, m.Description, m.room = name, info.Description, cmp.Or(opts.DeviceMemory, info.Memory)
			}
		case wanted == name:
			m.close()
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	cores, err := cpu.New(cpu.Options{CacheDir: opts.CacheDir})
	if err := start(ducksplit.CPU, &m.cores, cores, err); err != nil {
		return nil, err
	}
	if wanted == ducksplit.CUDA || wanted == ducksplit.Auto {
		gpu, err := cuda.New(cuda.Options{CacheDir: opts.CacheDir, Ordinal: opts.GPU, NVRTC: opts.NVRTC})
		if err := start(ducksplit.CUDA, &m.gpu, gpu, err); err != nil {
			return nil, err
		}
	}
	m.Simulated = m.gpu != nil && strings.Contains(m.Description, "(simulated)")
	return m, nil
}

// backend returns the device's back end, or nil if there is no device.
func (m *machine) backend() backend.Backend {
	return map[ducksplit.Device]backend.Backend{ducksplit.CUDA: m.gpu, ducksplit.CPU: m.cores}[m.Device]
}

func (m *machine) close() {
	for _, processor := range []backend.Backend{m.cores, m.gpu} {
		if processor != nil {
			_ = processor.Close() // a fault has been reported by the work that met it
		}
	}
}

// These are well beyond any cache.
const (
	hostProbeBytes = 512 << 20
	gpuProbeBytes  = 1 << 30
)

func (m *machine) limits() (l Limits, err error) {
	if m.cores != nil {
		l.HostMemory, err = bandwidth(m.cores, m.Threads, hostProbeBytes, copying)
	}
	if m.gpu == nil || err != nil {
		return l, err
	}
	room := int(min(gpuProbeBytes, m.room/2))
	if l.DeviceMemory, err = bandwidth(m.gpu, 1, room, copying); err == nil {
		l.Link, err = bandwidth(m.gpu, m.Threads, room/2, uploading)
	}
	return l, err
}

// probe returns a step that moves as many bytes as an allocation has.
type probe func(q backend.Queue, at backend.Address, bytes int) (step func() error)

func copying(q backend.Queue, at backend.Address, bytes int) func() error {
	return func() error { return q.Copy(at, at+backend.Address(bytes/2), bytes/2) }
}

func uploading(q backend.Queue, at backend.Address, size int) func() error {
	parts := [][]byte{bytes.Repeat([]byte{1}, size)} // untouched pages would all be one page
	return func() error {
		_, err := q.Upload(at, parts, nil)
		return err
	}
}

// bandwidth returns the best rate at which several queues together get through total bytes.
func bandwidth(processor backend.Backend, queues, total int, prepare probe) (best float64, err error) {
	const rounds, stepsPerRound = 3, 4
	bytes := 2 * backend.Aligned(max(1, total/queues/2))
	var workers []func() error
	for range queues {
		at, err := processor.Alloc(bytes)
		if err != nil {
			return 0, err
		}
		defer func() { _ = processor.Free(at) }()
		q, err := processor.Queue()
		if err != nil {
			return 0, err
		}
		defer q.Close()
		step := prepare(q, at, bytes)
		if err := cmp.Or(q.Zero(at, bytes), q.Wait()); err != nil {
			return 0, err
		}
		workers = append(workers, func() (err error) {
			for i := 0; i < stepsPerRound && err == nil; i++ {
				err = step()
			}
			return cmp.Or(err, q.Wait())
		})
	}
	for range rounds {
		var group errgroup.Group
		start := time.Now()
		for _, work := range workers {
			group.Go(work)
		}
		if err := group.Wait(); err != nil {
			return 0, err
		}
		best = max(best, float64(queues*bytes*stepsPerRound)/time.Since(start).Seconds())
	}
	return best, nil
}
