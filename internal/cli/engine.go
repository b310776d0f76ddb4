package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

// EngineFlags adds DeviceFlags, --memory and --threads. It returns the options that they set, whose logger
// writes warnings to standard error.
func EngineFlags(flags *pflag.FlagSet) *ducksplit.Options {
	opts := &ducksplit.Options{Logger: slog.New(warnings{to: os.Stderr})}
	DeviceFlags(flags, opts, "what takes the leading rows")
	opts.Decode = ducksplit.DecodeAuto
	flags.Var(Choice(&opts.Decode, ducksplit.DecodeAuto, ducksplit.DecodeOnHost, ducksplit.DecodeOnDevice), "decode", "where Parquet pages are decoded for a GPU")
	flags.Var(Value(&opts.Memory, "SIZE", ParseSize), "memory", "the budget for DuckDB, resident columns, partials and results (default 80% of the machine's)")
	flags.Var(Value(&opts.Threads, "N", ParseCount), "threads", "the threads that the arms share (default one for each core)")
	return opts
}

// DeviceFlags adds --device, whose usage is given, and --gpu and --device-memory.
func DeviceFlags(flags *pflag.FlagSet, opts *ducksplit.Options, usage string) {
	opts.Device = ducksplit.Auto
	flags.Var(Choice(&opts.Device, ducksplit.Auto, ducksplit.CUDA, ducksplit.CPU, ducksplit.None), "device", usage)
	GPUFlag(flags, opts)
	flags.Var(Value(&opts.DeviceMemory, "SIZE", ParseSize), "device-memory", "a cap on the device's memory, such as 512MiB")
}

// GPUFlag adds --gpu alone.
func GPUFlag(flags *pflag.FlagSet, opts *ducksplit.Options) {
	flags.Var(Value(&opts.GPUs, "N[,N…]|all", func(text string) (gpus []int, err error) {
		if opts.GPU = 0; strings.EqualFold(text, "all") {
			return nil, nil
		}
		for item := range strings.SplitSeq(text, ",") {
			gpu, err := ParseCount(strings.TrimSpace(item))
			if err != nil || slices.Contains(gpus, gpu) {
				return nil, errors.New("use all, or different numbers from 0 up with commas between them")
			}
			gpus = append(gpus, gpu)
		}
		opts.GPU = gpus[0] // for work that only one can do
		return gpus, nil
	}), "gpu", "the GPUs to use, counting from 0 (default all)")
}

// ShareFlag adds --share.
func ShareFlag(flags *pflag.FlagSet, share **float64, usage string) {
	flags.Var(Value(share, "F", parseShare), "share", usage)
}

// OnDeviceErrorFlag adds --on-device-error.
func OnDeviceErrorFlag(flags *pflag.FlagSet, to *ducksplit.OnDeviceError) {
	flags.Var(namedChoice(to, []string{"fail", "host"}, []ducksplit.OnDeviceError{ducksplit.Fail, ducksplit.RerunOnHost}),
		"on-device-error", "host has DuckDB do the rows of a device that fails")
}

// WithEngine opens an engine for use, and then closes it. Closing waits for kernels that are being
// compiled, so that the next run finds them in the cache, but no longer than ctx lasts.
func WithEngine(ctx context.Context, opts ducksplit.Options, use func(*ducksplit.Engine) error) error {
	engine, err := ducksplit.Open(ctx, opts)
	if err != nil {
		return err
	}
	err = use(engine)
	closed := make(chan error, 1)
	go func() { closed <- engine.Close() }()
	select {
	case closing := <-closed:
		return cmp.Or(err, closing)
	case <-ctx.Done():
		return cmp.Or(err, ctx.Err())
	}
}

// warnings is a log handler for people. A record is a line: its message, and then its values.
type warnings struct {
	to    io.Writer
	attrs []slog.Attr
}

func (w warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithGroup(string) slog.Handler                    { return w }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.to, slices.Concat(w.attrs, attrs)}
}

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	clauses := []string{"warning", record.Message}
	record = record.Clone()
	record.AddAttrs(w.attrs...)
	for attr := range record.Attrs {
		if note, ok := attr.Value.Any().(ducksplit.TextNote); ok {
			return PrintNote(w.to, note)
		}
		clauses = append(clauses, attr.Value.Resolve().String())
	}
	_, err := io.WriteString(w.to, display.OneLine(strings.Join(clauses, ": "))+"\n")
	return err
}
