package cpu

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/internal/backend"
)

// Diagnose reports on all that the back end needs. If all is there, it compiles and runs a kernel.
func Diagnose(ctx context.Context, options Options) []device.Finding {
	findings := []device.Finding{diagnoseCompiler(ctx, options), backend.DiagnoseCache(options.CacheDir)}
	if !findings[0].OK || !findings[1].OK {
		return findings
	}
	b, err := New(options)
	if err == nil {
		var info device.Info
		info, err = backend.Probe(ctx, b)
		if err = errors.Join(err, b.Close()); err == nil {
			return append(findings, device.Finding{Name: "cpu kernel", OK: true, Detail: "ran on " + info.Description})
		}
	}
	return append(findings, device.Finding{Name: "cpu kernel", Detail: err.Error(), Fix: compilerFix})
}

func diagnoseCompiler(ctx context.Context, options Options) device.Finding {
	finding := device.Finding{Name: "C++ compiler", Fix: compilerFix}
	cxx, err := findCompiler(options.Compiler)
	if err != nil {
		finding.Detail = err.Error()
		return finding
	}
	output, err := exec.CommandContext(ctx, cxx.command[0], slices.Concat(cxx.command[1:], []string{"--version"})...).Output()
	if err != nil {
		finding.Detail = fmt.Sprintf("%s --version: %v", cxx, err)
		return finding
	}
	version, _, _ := strings.Cut(string(output), "\n")
	return device.Finding{Name: finding.Name, OK: true, Detail: fmt.Sprintf("%s: %s", cxx, version)}
}
