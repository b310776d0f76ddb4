// Package native opens C libraries at run time, and binds their functions to Go's.
package native

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"structs"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Library is an open library. It is never closed, as NVIDIA's keep threads and exit handlers.
type Library struct {
	// Path is the library's file, with links resolved.
	Path string
	// Functions holds the address of each bound function, by its field's name.
	Functions map[string]uintptr
}

// Open opens a library by its path, or by a bare name as the dynamic loader would. It sets each
// field of table that has a `c:"symbol"` tag to a function that calls that symbol.
func Open[T any](name string, table *T) (Library, error) {
	runtime.LockOSThread() // as in Load, for the errors of Dlsym
	defer runtime.UnlockOSThread()
	handle, err := Load(name)
	if err != nil {
		return Library{}, err
	}
	library := Library{Functions: map[string]uintptr{}}
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		symbol := field.Tag.Get("c")
		if symbol == "" {
			continue
		}
		address, err := purego.Dlsym(handle, symbol)
		if err != nil {
			return Library{}, err
		}
		purego.RegisterFunc(value.Addr().Interface(), address)
		library.Functions[field.Name] = address
		if library.Path == "" {
			library.Path = fileOf(address, name)
		}
	}
	return library, nil
}

// Load loads a library, and returns the dynamic loader's handle for it.
func Load(name string) (uintptr, error) {
	runtime.LockOSThread() // the loader keeps its error message for each thread
	defer runtime.UnlockOSThread()
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// Preload loads a library, so that another that asks the loader for it by name gets this one.
func Preload(name string) error {
	_, err := Load(name)
	return err
}

// Identity changes when the library's file does. A version number would miss patch releases.
func (l Library) Identity() string {
	info, err := os.Stat(l.Path)
	if err != nil {
		return l.Path
	}
	return fmt.Sprintf("%s %d %d", info.Name(), info.Size(), info.ModTime().Unix())
}

// dlInfo is C's Dl_info.
type dlInfo struct {
	_       structs.HostLayout
	file    *byte
	_, _, _ uintptr
}

// fileOf returns the file that the code at address came from, or failing that, fallback.
func fileOf(address uintptr, fallback string) string {
	symbol, err := purego.Dlsym(purego.RTLD_DEFAULT, "dladdr")
	if err != nil {
		return fallback
	}
	var dladdr func(uintptr, *dlInfo) int32
	purego.RegisterFunc(&dladdr, symbol)
	var info dlInfo
	if dladdr(address, &info) == 0 {
		return fallback
	}
	path, err := filepath.EvalSymlinks(unix.BytePtrToString(info.file))
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return fallback
	}
	return path
}
