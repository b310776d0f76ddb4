package ducksplit

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/memory"
	"github.com/ducksplit/ducksplit/internal/selftest"
)

// Device chooses what takes the leading rows. The zero value leaves it to the next level of
// options, and at last means Auto.
type Device string

// The devices.
const (
	// Auto chooses for each query, and never fails for lack of a device.
	Auto Device = "auto"
	// CUDA is an NVIDIA GPU.
	CUDA Device = "cuda"
	// CPU is the host's cores, running kernels built by its C++ compiler.
	CPU Device = "cpu"
	// None leaves every row to DuckDB.
	None Device = "none"
)

// Decode says where Parquet pages are decompressed and decoded for a GPU. The zero value means DecodeAuto.
type Decode string

// The places.
const (
	// DecodeAuto times both as a query runs, and gives the next pages to the faster.
	DecodeAuto Decode = "auto"
	// DecodeOnHost uses the host's cores.
	DecodeOnHost Decode = "host"
	// DecodeOnDevice uses the GPU for every page that its kernels can decode.
	DecodeOnDevice Decode = "device"
)

// Options configure an Engine. The zero value works.
type Options struct {
	// Device is the default for queries. Open fails if it names a device that is absent.
	Device Device
	// GPUs lists the ordinals of the GPUs to use, among those that CUDA_VISIBLE_DEVICES leaves. Each is an arm, with
	// an equal portion of every table. Without a list the engine uses GPU alone, or if that is 0, all that can run kernels.
	GPUs []int
	GPU  int
	// Decode has no effect without a GPU.
	Decode Decode
	// Memory is the budget, in bytes, for DuckDB together with all that the engine keeps in the host's memory. It is
	// DuckDB's memory_limit, which SET changes later. Zero means four fifths of the machine's or the container's.
	Memory int64
	// DeviceMemory caps the bytes that each device uses, resident columns included. Zero means seven
	// eighths of a GPU's free memory. The CPU device also keeps within half of Memory.
	DeviceMemory int64
	// Threads is the budget that the arms share. Zero means one for each core.
	Threads int
	// CacheDir holds compiled kernels. The default is $DUCKSPLIT_CACHE, or else ducksplit in the
	// user's cache folder.
	CacheDir string
	// DetachCompiler suits a process that ends after a few queries. Close then does not wait for a kernel that the CPU
	// device is compiling for later queries: the compiler's process outlives this one, and puts it in the cache.
	DetachCompiler bool
	// NVRTC is the path of libnvrtc or of its folder. The default is $DUCKSPLIT_NVRTC, or else a
	// search of the usual places.
	NVRTC string
	// Text says how Register, and a statement that names a file, read CSV, TSV and JSON.
	Text TextOptions
	// Lake, if it names a folder, adds that lake's tables.
	Lake LakeOptions
	// Logger gets a warning whenever a device fails and DuckDB takes over, and one with a TextNote for
	// each thing that is assumed in reading text. Nil discards them; the Report has them too.
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Device = cmp.Or(o.Device, Auto)
	if o.GPUs = slices.Clone(o.GPUs); len(o.GPUs) > 0 {
		o.GPU = o.GPUs[0]
	}
	o.Threads = cmp.Or(o.Threads, each.Cores())
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// pool returns devices that keep within a budget, unless that is nil.
func (o Options) pool(budget *memory.Budget) *pool.Pool {
	return pool.New(pool.Options{
		GPUs: o.GPUs, AllGPUs: len(o.GPUs) == 0 && o.GPU == 0,
		Device:         device.Options{Memory: o.DeviceMemory, Threads: o.Threads, Budget: budget, Decode: device.Decode(o.Decode)},
		CUDA:           cuda.Options{CacheDir: o.CacheDir, Ordinal: o.GPU, NVRTC: o.NVRTC},
		DetachCompiler: o.DetachCompiler,
		SelfTest: func(gpu backend.Backend, folder string) pool.SelfTest {
			return selftest.NewTrial(gpu, folder, o.Logger)
		},
	})
}

// LakeOptions name a lake whose tables an engine's queries see, with NAME__base for the compacted
// part of each, and NAME__stamped for an append table with its rows' freshness. The engine only reads
// the lake; package trickle writes. A statement that would seem to change it is ErrReadOnly, as is a CREATE
// TABLE that is neither temporary nor in an attached database. A registered or temporary table of the same
// name hides the lake's.
type LakeOptions struct {
	// Folder is the lake's. If it is empty there is no lake.
	Folder string
	// Catalog is "sqlite:PATH", "duckdb:PATH", or "postgres://…" with drivers/postgres imported. The
	// default is catalog.sqlite in the folder.
	Catalog string
	// Snapshot or Time fixes the state that queries see. With neither, each statement sees the latest.
	Snapshot *int64
	Time     time.Time
}

// OnDeviceError says what follows when a device fails.
type OnDeviceError int

const (
	// Fail makes a device's fault the query's error. A device that merely cannot start, compile or
	// find room gives its rows to DuckDB, unless the share is pinned.
	Fail OnDeviceError = iota
	// RerunOnHost has DuckDB do the rows of a device that has failed in any way.
	RerunOnHost
)

// QueryOptions configure one statement. The zero value works.
type QueryOptions struct {
	// Device overrides the engine's.
	Device Device
	// Share, if not nil, has the device take exactly the first round(Share × rows) rows of a query
	// that can be split, or fail. Otherwise the arms meet where their speeds put them.
	Share *float64
	// Strict refuses a query of which no part can be split, in place of running it on DuckDB.
	Strict bool
	// OnDeviceError says whether a device's failure is the query's.
	OnDeviceError OnDeviceError
	// Verify also runs the query on DuckDB alone, and fails if the answers differ.
	Verify bool
	// Transient keeps the columns that the query reads from staying on the device, which saves time
	// and memory if no later query will want them.
	Transient bool
	// Rebuild computes the build sides of joins afresh, and keeps none. Otherwise those that only filter and join
	// smaller tables stay in memory while their tables are unchanged, unless the query is Transient.
	Rebuild bool
	// Progress, if not nil, is told how many of a table's rows the arms have been through. It may be
	// called from several goroutines at once, and not at all for a query that DuckDB runs alone.
	Progress func(done, total int64)
}

// Share returns a pinned share for QueryOptions.
func Share(fraction float64) *float64 { return &fraction }

func (o QueryOptions) validate() error {
	if o.Share != nil && !(*o.Share >= 0 && *o.Share <= 1) {
		return fmt.Errorf("the share is %v, and must be from 0 to 1", *o.Share)
	}
	return pool.Name(o.Device).Check()
}
