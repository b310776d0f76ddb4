package cpu

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/internal/backend"
)

// Diagnose reports on all that the back end needs. If all is there, it compiles and runs a kernel.
func Diagnose(ctx context.Context, options Options) []device.Finding {
	const name = "C++ compiler"
	folder := backend.DiagnoseCache(options.CacheDir)
	b, err := New(options)
	if err != nil {
		return []device.Finding{backend.Failed(name, err), folder}
	}
	cxx := b.compiler.command
	output, err := exec.CommandContext(ctx, cxx[0], slices.Concat(cxx[1:], []string{"--version"})...).Output()
	if err != nil {
		err = backend.WithFix(fmt.Errorf("%s --version: %w", b.compiler, err), compilerFix)
		return []device.Finding{backend.Failed(name, err), folder}
	}
	version, _, _ := strings.Cut(string(output), "\n")
	findings := []device.Finding{backend.Found(name, fmt.Sprintf("%s: %s", b.compiler, version)), folder}
	if folder.OK {
		findings = append(findings, backend.DiagnoseKernel(ctx, b, compilerFix))
	}
	return findings
}
