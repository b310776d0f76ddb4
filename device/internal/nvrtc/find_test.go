package nvrtc

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/device/internal/cudatest"
)

// forget clears the variables that lead to an NVRTC.
func forget(t *testing.T) {
	for _, name := range strings.Fields("DUCKSPLIT_NVRTC CUDA_HOME CUDA_PATH CONDA_PREFIX VIRTUAL_ENV PYTHONUSERBASE PYTHONPATH PATH") {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
}

// place makes an executable file, with its folders.
func place(t *testing.T, path string, contents io.Reader) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(contents)
	if err == nil {
		err = os.WriteFile(path, data, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// link makes dir hold a toolkit's NVRTC, but not its built-in headers.
func link(t *testing.T, toolkit cudatest.Toolkit, dir string) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(toolkit.NVRTC(t), filepath.Join(dir, filepath.Base(toolkit.NVRTC(t)))); err != nil {
		t.Fatal(err)
	}
}

// isolated is cudatest.Isolated for a process whose loader finds no NVRTC.
func isolated(t *testing.T) bool {
	if !cudatest.Isolated(t, "LD_LIBRARY_PATH=") {
		return false
	}
	forget(t)
	if c, err := Find("", Machine{}); err == nil {
		t.Skipf("skipped: this machine has %s", c.Library.Path)
	}
	return true
}

func wantWorking(t *testing.T, toolkit cudatest.Toolkit, choice string, m Machine) {
	t.Helper()
	c, err := Find(choice, m)
	if err != nil {
		t.Fatal(err)
	}
	if want, _ := filepath.EvalSymlinks(toolkit.NVRTC(t)); c.Library.Path != want {
		t.Errorf("found %s, want %s", c.Library.Path, want)
	}
	if _, err := c.Compile(source, "sm_75"); err != nil {
		t.Error(err)
	}
}

func TestSearchOrder(t *testing.T) {
	forget(t)
	root := filepath.Join(t.TempDir(), "odd [name]*")
	for name, folder := range map[string]string{
		"CUDA_HOME": "home-kit", "CUDA_PATH": "path-kit", "CONDA_PREFIX": "conda", "VIRTUAL_ENV": "venv",
		"PYTHONPATH": "target", "HOME": "user", "PATH": "pyenv/bin",
	} {
		t.Setenv(name, filepath.Join(root, folder))
	}
	want := []string{
		"home-kit/lib64/libnvrtc.so.12",
		"path-kit/targets/sbsa-linux/lib/libnvrtc.so.13",
		"usr/local/cuda/lib64/libnvrtc.so.12",
		"usr/local/cuda-13.0/lib64/libnvrtc.so.13",
		"usr/local/cuda-12.4/lib64/libnvrtc.so.12",
		"opt/cuda/lib64/libnvrtc.so.13",
		"conda/lib/libnvrtc.so.13",
		"conda/lib/libnvrtc.so.12.9.86",
		"target/nvidia/cu13/lib/libnvrtc.so.13",
		"venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
		"venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
		"conda/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
		"user/.local/lib/python3.13/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
		"pyenv/lib/python3.10/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
		"usr/local/lib/python3.10/dist-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
		"usr/lib64/python3.9/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
	}
	others := []string{
		"pyenv/bin/python3", "home-kit/lib64/stubs/libnvrtc.so", "conda/lib/libnvrtc.so",
		"conda/lib/libnvrtc.so.12", "conda/lib/libnvrtc.alt.so.13", "conda/lib/libnvrtc-builtins.so.13.0",
	}
	for _, name := range slices.Concat(want, others) {
		place(t, filepath.Join(root, name), strings.NewReader(""))
	}
	got := strings.ReplaceAll(strings.Join(installed(root), "\n"), root+"/", "")
	if got != strings.Join(want, "\n") {
		t.Errorf("got:\n%s\nwant:\n%s", got, strings.Join(want, "\n"))
	}

	forget(t)
	t.Chdir(root)
	t.Setenv("CUDA_HOME", "home-kit")
	if got := installed(t.TempDir()); len(got) > 0 {
		t.Errorf("a relative folder was searched: %q", got)
	}
}

func TestFindsEachKindOfInstallation(t *testing.T) {
	for variable, folder := range map[string]string{
		"CUDA_HOME":    "lib64",
		"CONDA_PREFIX": "lib",
		"VIRTUAL_ENV":  "lib/python3.12/site-packages/nvidia/cu13/lib",
		"PYTHONPATH":   "nvidia/cuda_nvrtc/lib",
	} {
		t.Run(variable, func(t *testing.T) {
			cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
				if isolated(t) {
					prefix := t.TempDir()
					link(t, toolkit, filepath.Join(prefix, folder))
					t.Setenv(variable, prefix)
					wantWorking(t, toolkit, "", Machine{})
				}
			})
		})
	}
}

func TestLoaderComesBeforeInstallations(t *testing.T) {
	toolkits := cudatest.Toolkits(t)
	last := toolkits[len(toolkits)-1]
	if cudatest.Isolated(t, "LD_LIBRARY_PATH="+filepath.Dir(toolkits[0].NVRTC(t))) {
		forget(t)
		t.Setenv("CUDA_HOME", string(last))
		wantWorking(t, toolkits[0], "", Machine{})
	}
}

func TestDriverDecidesMajorVersion(t *testing.T) {
	toolkits := cudatest.Toolkits(t)
	newer, older := toolkits[0], toolkits[len(toolkits)-1]
	if majorOf(newer.NVRTC(t)) != 13 || majorOf(older.NVRTC(t)) != 12 {
		t.Skip("skipped: DUCKSPLIT_TEST_CUDA does not list CUDA 13 and then 12")
	}
	if !cudatest.Isolated(t, "LD_LIBRARY_PATH="+filepath.Dir(newer.NVRTC(t))) {
		return
	}
	forget(t)
	old := Machine{Driver: 12040, GPU: 80}
	c, err := Find("", old)
	if err == nil {
		t.Skipf("skipped: this machine has %s", c.Library.Path)
	}
	wantError(t, err, "is NVRTC 13, too new for a driver that supports CUDA 12.4")
	if fix := old.Fix(); !strings.Contains(fix, "nvidia-cuda-nvrtc-cu12") {
		t.Errorf("the fix is %q", fix)
	}
	t.Setenv("CONDA_PREFIX", string(older))
	wantWorking(t, older, "", old)
	wantWorking(t, newer, "", Machine{Driver: 13000, GPU: 80})
	_, err = Find(string(newer), old)
	wantError(t, err, "too new")
	_, err = Find(string(newer), Machine{Driver: 13000, GPU: 70})
	wantError(t, err, "no longer compiles for compute capability 7.0")
}

func TestChoice(t *testing.T) {
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		t.Setenv("DUCKSPLIT_NVRTC", "/overridden")
		for _, choice := range []string{toolkit.NVRTC(t), filepath.Dir(toolkit.NVRTC(t)), string(toolkit)} {
			wantWorking(t, toolkit, choice, Machine{})
		}
		t.Setenv("DUCKSPLIT_NVRTC", string(toolkit))
		wantWorking(t, toolkit, "", Machine{})
	})
}

func TestBadChoiceIsNotSkipped(t *testing.T) {
	toolkit, dir := cudatest.Toolkits(t)[0], t.TempDir()
	t.Setenv("CUDA_HOME", string(toolkit))
	place(t, dir+"/text/libnvrtc.so.13", strings.NewReader("no library"))
	place(t, dir+"/old/libnvrtc.so.11.2", strings.NewReader(""))
	for choice, want := range map[string]string{
		dir + "/absent":                        "no such file",
		dir:                                    "holds no libnvrtc.so",
		dir + "/text":                          "libnvrtc.so.13: ",
		dir + "/old":                           "12 is the oldest",
		toolkit.Library(t, "stubs/libcuda.so"): "nvrtcVersion",
	} {
		t.Setenv("DUCKSPLIT_NVRTC", choice)
		_, err := Find("", Machine{})
		wantError(t, err, choice, want)
	}
}

func TestNothingToFind(t *testing.T) {
	if isolated(t) {
		_, err := Find("", Machine{Driver: 12090})
		wantError(t, err, "no NVRTC on the loader's path")
	}
}

func TestMissingBuiltins(t *testing.T) {
	toolkit := cudatest.Toolkits(t)[0]
	if !isolated(t) {
		return
	}
	library, err := os.Open(toolkit.NVRTC(t))
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	alone := filepath.Join(t.TempDir(), filepath.Base(library.Name()))
	place(t, alone, library)
	_, err = Find(alone, Machine{})
	wantError(t, err, "needs libnvrtc-builtins.so.")
}
