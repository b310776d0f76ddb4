// Package cudatest gives tests the CUDA toolkits that DUCKSPLIT_TEST_CUDA lists, and holds a
// binding against their headers. Only tests import it.
package cudatest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Toolkit is the prefix that a CUDA toolkit is installed under.
type Toolkit string

// Toolkits returns the toolkits, the main one first. It skips the test if there are none.
func Toolkits(t testing.TB) []Toolkit {
	t.Helper()
	var toolkits []Toolkit
	for _, prefix := range filepath.SplitList(os.Getenv("DUCKSPLIT_TEST_CUDA")) {
		toolkits = append(toolkits, Toolkit(prefix))
	}
	if len(toolkits) == 0 {
		t.Skip("skipped: DUCKSPLIT_TEST_CUDA names no CUDA toolkit")
	}
	return toolkits
}

// Each runs a subtest for each toolkit.
func Each(t *testing.T, test func(*testing.T, Toolkit)) {
	t.Helper()
	for _, toolkit := range Toolkits(t) {
		t.Run(filepath.Base(string(toolkit)), func(t *testing.T) { test(t, toolkit) })
	}
}

// Header returns the path of a header, such as "cuda.h".
func (k Toolkit) Header(t testing.TB, name string) string {
	t.Helper()
	return k.find(t, name, "targets/*/include", "include")
}

// Library returns the path of a library, such as "stubs/libcuda.so".
func (k Toolkit) Library(t testing.TB, name string) string {
	t.Helper()
	return k.find(t, name, "lib", "lib64")
}

// NVRTC returns the path of NVRTC under the name that the loader knows it by.
func (k Toolkit) NVRTC(t testing.TB) string {
	t.Helper()
	return k.Library(t, "libnvrtc.so.[0-9][0-9]")
}

func (k Toolkit) find(t testing.TB, pattern string, folders ...string) string {
	t.Helper()
	for _, folder := range folders {
		if paths, _ := filepath.Glob(filepath.Join(string(k), folder, pattern)); len(paths) > 0 {
			return paths[0]
		}
	}
	t.Fatalf("the toolkit in %s has no %s", k, pattern)
	return ""
}

// Isolated reports whether this is a process that runs t alone. If not, it runs t in one, with env
// added to the environment, and the caller returns. It is for tests of what the dynamic loader or
// the driver decides once for a process.
func Isolated(t *testing.T, env ...string) bool {
	t.Helper()
	const marker = "DUCKSPLIT_TEST_ISOLATED"
	if os.Getenv(marker) == t.Name() {
		return true
	}
	pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(context.Background(), os.Args[0], "-test.v", "-test.timeout=2m", "-test.run="+pattern)
	cmd.Env = append(append(os.Environ(), env...), marker+"="+t.Name())
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(output), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", output)
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" "):
		t.Errorf("in its own process: %v\n%s", err, output)
	}
	return false
}
