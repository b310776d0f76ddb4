package cpu

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

// Diagnose reports on all that the back end needs. If all is there, it compiles and runs a kernel.
func Diagnose(ctx context.Context, options Options) []backend.Finding {
	const name = "C++ compiler"
	folder := support.DiagnoseCache(options.CacheDir)
	b, err := New(options)
	if err != nil {
		return []backend.Finding{support.Failed(name, err), folder}
	}
	cxx := b.compiler.command
	output, err := exec.CommandContext(ctx, cxx[0], slices.Concat(cxx[1:], []string{"--version"})...).Output()
	if err != nil {
		err = support.WithFix(fmt.Errorf("%s --version: %w", b.compiler, err), compilerFix)
		return []backend.Finding{support.Failed(name, err), folder}
	}
	version, _, _ := strings.Cut(string(output), "\n")
	findings := []backend.Finding{support.Found(name, fmt.Sprintf("%s: %s", b.compiler, version)), folder}
	if folder.OK {
		findings = append(findings, support.DiagnoseKernel(ctx, b, compilerFix))
	}
	return findings
}
