package nvrtc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	// The major versions that the loader is asked for. The oldest is also the oldest accepted.
	oldestMajor = 12
	newestMajor = 13

	fileName = "libnvrtc.so"
)

// Machine is what compiled code has to run on. A zero field rules nothing out.
type Machine struct {
	// Driver is the newest CUDA that the driver supports.
	Driver Version
	GPU    Capability
}

// admits reports why the machine cannot use a major version of NVRTC. Within a major version, an
// older driver runs a newer compiler's cubins.
func (m Machine) admits(major int) error {
	switch {
	case major < oldestMajor:
		return fmt.Errorf("is NVRTC %d, and %d is the oldest that will do", major, oldestMajor)
	case m.Driver != 0 && major > m.Driver.Major():
		return fmt.Errorf("is NVRTC %d, too new for a driver that supports CUDA %s", major, m.Driver)
	}
	return nil
}

// Fix says how to get an NVRTC that suits the machine.
func (m Machine) Fix() string {
	major := max(cmp.Or(m.Driver.Major(), newestMajor), oldestMajor)
	wheel := fmt.Sprintf("'nvidia-cuda-nvrtc==%d.*'", major)
	if major == 12 {
		wheel = "nvidia-cuda-nvrtc-cu12"
	}
	return fmt.Sprintf("install NVRTC %d with the CUDA toolkit, \"conda install -c conda-forge cuda-nvrtc=%d\" "+
		"or \"pip install %s\", or set DUCKSPLIT_NVRTC to its file or folder", major, major, wheel)
}

// Find opens the first NVRTC that suits the machine. If choice or else $DUCKSPLIT_NVRTC names a
// file or a folder, it looks nowhere else.
func Find(choice string, m Machine) (*Compiler, error) {
	if choice = cmp.Or(choice, os.Getenv("DUCKSPLIT_NVRTC")); choice != "" {
		c, err := m.openChoice(choice)
		if err != nil {
			return nil, fmt.Errorf("the NVRTC that was asked for (%s) cannot be used: %w", choice, err)
		}
		return c, nil
	}
	// The loader's are tried newest first, but one that is too new only to say so in the error.
	var suitable, tooNew []string
	for major := max(newestMajor, m.Driver.Major()); major >= oldestMajor; major-- {
		if name := fmt.Sprintf("%s.%d", fileName, major); m.admits(major) == nil {
			suitable = append(suitable, name)
		} else {
			tooNew = append(tooNew, name)
		}
	}
	if c, err := m.openFirst(suitable); err == nil {
		return c, nil
	}
	c, err := m.openFirst(slices.Concat(suitable, installed("/"), tooNew))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("no NVRTC on the loader's path, in a CUDA toolkit, in a conda environment or among pip's wheels")
	case err != nil:
		return nil, fmt.Errorf("no usable NVRTC: %w", err)
	}
	return c, nil
}

func (m Machine) openChoice(path string) (*Compiler, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return m.openFirst([]string{path})
	}
	files := inPrefix(path)
	if len(files) == 0 {
		return nil, errors.New("the folder holds no " + fileName)
	}
	return m.openFirst(files)
}

// openFirst opens the first library that suits the machine. Its error says what was wrong with
// each, and is fs.ErrNotExist if none was there.
func (m Machine) openFirst(names []string) (*Compiler, error) {
	var reasons []string
	for _, name := range names {
		c, err := m.open(name)
		if err == nil {
			return c, nil
		}
		// The loader has no codes. This is how it starts when the library itself is absent.
		absent := !filepath.IsAbs(name) && strings.HasPrefix(err.Error(), name+": ")
		if !absent && !slices.Contains(reasons, err.Error()) {
			reasons = append(reasons, err.Error())
		}
	}
	if len(reasons) == 0 {
		return nil, fs.ErrNotExist
	}
	return nil, errors.New(strings.Join(reasons, "; "))
}

func (m Machine) open(name string) (*Compiler, error) {
	// A library is large and stays loaded, so a file's name gets the first chance to rule it out.
	if major := majorOf(name); major != 0 && filepath.IsAbs(name) {
		if err := m.admits(major); err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
	}
	c, err := Open(name)
	if err != nil {
		return nil, err
	}
	if err := m.admits(c.Version.Major()); err != nil {
		return nil, fmt.Errorf("%s %w", c.Library.Path, err)
	}
	if m.GPU != 0 && c.Architecture(m.GPU) == "" {
		return nil, fmt.Errorf("%s no longer compiles for compute capability %s", c.Library.Path, m.GPU)
	}
	return c, nil
}

// majorOf returns 12 for libnvrtc.so.12.9.86, and 0 for a name that does not tell.
func majorOf(path string) int {
	version, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), fileName+"."), ".")
	major, _ := strconv.Atoi(version)
	return major
}

// installed lists the NVRTC files of toolkits, then of the conda environment, then of pip's wheels.
// System folders are under root.
func installed(root string) []string {
	prefixes := slices.Concat(
		[]string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")},
		glob(root, "usr/local/cuda", "usr/local/cuda?*", "opt/cuda"),
		[]string{os.Getenv("CONDA_PREFIX")},
	)
	for _, packages := range pythonPackages(root) {
		prefixes = append(prefixes, glob(packages, "nvidia/cu[0-9]*", "nvidia/cuda_nvrtc")...) // from 13 on, and 12
	}
	var files []string
	for _, prefix := range prefixes {
		files = append(files, inPrefix(prefix)...)
	}
	return files
}

// pythonPackages lists the folders that pip installs into, without running Python.
func pythonPackages(root string) []string {
	home, _ := os.UserHomeDir()
	prefixes := []string{
		os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"),
		cmp.Or(os.Getenv("PYTHONUSERBASE"), filepath.Join(home, ".local")),
	}
	if python, err := exec.LookPath("python3"); err == nil {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(python)))
	}
	folders := filepath.SplitList(os.Getenv("PYTHONPATH"))
	for _, prefix := range append(prefixes, glob(root, "usr/local", "usr")...) {
		folders = append(folders, glob(prefix, "lib/python3*/*-packages", "lib64/python3*/*-packages")...)
	}
	return folders
}

// inPrefix lists the NVRTC files in a folder and its library folders: the highest major version
// first, and one file for each.
func inPrefix(prefix string) []string {
	var files []string
	for _, folder := range []string{"", "lib64/", "lib/", "targets/*/lib/"} {
		files = append(files, glob(prefix, folder+fileName+".*")...)
	}
	if len(files) == 0 {
		return glob(prefix, fileName)
	}
	slices.SortStableFunc(files, func(a, b string) int { return majorOf(b) - majorOf(a) })
	return slices.CompactFunc(files, func(a, b string) bool { return majorOf(a) == majorOf(b) })
}

// glob returns what each pattern matches under dir, later names first. It ignores a relative dir,
// so that no library is loaded from wherever the process happens to be.
func glob(dir string, patterns ...string) []string {
	if !filepath.IsAbs(dir) {
		return nil
	}
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, match := range slices.Backward(matches) {
			paths = append(paths, filepath.Join(dir, match))
		}
	}
	return paths
}
