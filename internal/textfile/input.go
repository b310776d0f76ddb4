package textfile

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// input is a regular file, and what messages call it.
type input struct{ name, path string }

func (in input) at(line int) Note { return Note{File: in.name, Line: line} }

// cell is the place of a record, shown by its first value.
func (in input) cell(r record) Note {
	n := in.at(r.line)
	if i := slices.IndexFunc(r.cells, func(c string) bool { return trim(c) != "" }); i >= 0 {
		n.Value = r.cells[i]
	}
	return n
}

func (in input) failed(doing string, err error) error {
	return &Error{in.at(0).because("%s: %v", doing, err), err}
}

func (in input) damaged(err error) error {
	return in.failed("it is cut short or damaged, and must be fetched or saved again", err)
}

func (t *Table) addFile(ctx context.Context, path string) error {
	in := input{name: path}
	f, err := os.Open(path)
	if err != nil {
		return in.failed("cannot open it", err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
		return t.addStream(ctx, path, f)
	}
	if in.path, err = filepath.Abs(path); err != nil {
		return in.failed("cannot open it", err)
	}
	t.inputs = append(t.inputs, in)
	return nil
}

func (t *Table) addStream(ctx context.Context, name string, r io.Reader) error {
	in := input{name: name}
	path, err := save(t.create, func(w io.Writer) error {
		_, err := io.Copy(w, cancellable{ctx, r})
		return err
	})
	if err != nil {
		return in.failed("cannot save it to a temporary file", err)
	}
	t.inputs = append(t.inputs, input{name, path})
	return nil
}

// create makes a temporary file, which Close removes.
func (t *Table) create() (*os.File, error) {
	if t.dir == "" {
		dir, err := os.MkdirTemp(t.options.TempDir, "ducksplit-text-")
		if err != nil {
			return nil, err
		}
		if t.dir, err = filepath.Abs(dir); err != nil {
			return nil, errors.Join(err, os.Remove(dir))
		}
	}
	return os.CreateTemp(t.dir, "")
}

// save fills a temporary file and returns its path.
func save(create func() (*os.File, error), fill func(io.Writer) error) (string, error) {
	f, err := create()
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(f, 1<<16)
	if err = fill(w); err == nil {
		err = w.Flush()
	}
	return f.Name(), errors.Join(err, f.Close())
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (r cancellable) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
