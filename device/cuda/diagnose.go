package cuda

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/nvrtc"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

// Diagnose reports on the driver, the GPUs and NVRTC, and on whether they suit each other. If all
// is there, it compiles and runs a kernel. A finding that is OK may still have a Fix, as advice.
func Diagnose(ctx context.Context, options Options) []backend.Finding {
	s, err := openSystem()
	return diagnose(ctx, options, s, err)
}

func diagnose(ctx context.Context, options Options, s system, noDriver error) []backend.Finding {
	var findings []backend.Finding
	var chosen gpu
	if noDriver != nil {
		findings = append(findings, support.Failed("NVIDIA driver", noDriver))
	} else {
		detail := fmt.Sprintf("%s, for CUDA %s, through %s", s.Library.Path, s.version, driver.Binding)
		findings, chosen = diagnoseGPUs(s, options.Ordinal)
		findings = slices.Insert(findings, 0, support.Found("NVIDIA driver", detail))
	}
	if value, ok := os.LookupEnv(visibleDevices); ok {
		findings = append(findings, support.Found(visibleDevices, fmt.Sprintf("%q: ordinals count within this list", value)))
	}

	machine := nvrtc.Machine{Driver: s.version, GPU: chosen.capability}
	compiler, err := findCompiler(options.NVRTC, machine)
	if err != nil {
		return append(findings, support.Failed("NVRTC", err))
	}
	findings = append(findings, describeCompiler(compiler, machine))
	if slices.ContainsFunc(findings, func(f backend.Finding) bool { return !f.OK }) {
		return findings
	}
	b := &Backend{cacheDir: options.CacheDir, gpu: chosen, compiler: compiler}
	return append(findings, support.DiagnoseKernel(ctx, b, "check that other CUDA programs run, and upgrade the driver if they do"))
}

// diagnoseGPUs lists the visible GPUs. It also returns the chosen one, if that will do.
func diagnoseGPUs(s system, ordinal int) (findings []backend.Finding, chosen gpu) {
	chosen, refusal := s.choose(ordinal)
	count, _ := s.count() // choose has said why there are none
	for i := range count {
		g, err := s.inspect(i)
		if err != nil || i == ordinal && refusal != nil {
			continue
		}
		detail := fmt.Sprintf("%s, %d multiprocessors, %s", g, g.multiprocessors, humanize.IBytes(g.memory))
		if i != ordinal {
			detail += "; not chosen"
		}
		findings = append(findings, support.Found(fmt.Sprintf("GPU %d", i), detail))
	}
	if refusal != nil {
		return append(findings, support.Failed(fmt.Sprintf("GPU %d", ordinal), refusal)), gpu{}
	}
	return findings, chosen
}

func describeCompiler(compiler *nvrtc.Compiler, machine nvrtc.Machine) backend.Finding {
	finding := support.Found("NVRTC", fmt.Sprintf("%s, version %s", compiler.Library.Path, compiler.Version))
	if machine.GPU == 0 {
		return finding
	}
	architecture := compiler.Architecture(machine.GPU)
	finding.Detail += ", compiling for " + architecture
	switch {
	case strings.HasPrefix(architecture, "compute_"):
		finding.Detail += "; it does not know this GPU, so the driver has to assemble each new kernel"
		finding.Fix = "use the latest release: " + machine.Fix()
	case compiler.Version > machine.Driver:
		finding.Detail += fmt.Sprintf("; the driver, for CUDA %s, takes its cubins but not its PTX", machine.Driver)
		finding.Fix = fmt.Sprintf("if kernels fail to load, upgrade the driver or use NVRTC %s", machine.Driver)
	}
	return finding
}
