package textfile

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// input is a regular file, and what messages call it.
type input struct{ name, path string }

func (in input) at(line int) Note { return Note{File: in.name, Line: line} }

func (in input) failed(doing string, err error) error {
	if _, described := errors.AsType[*Error](err); described || err == nil {
		return err
	}
	return &Error{in.at(0).because("%s: %v", doing, err), err}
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
	in.path, err = filepath.Abs(path)
	t.inputs = append(t.inputs, in)
	return in.failed("cannot open it", err)
}

func (t *Table) addStream(ctx context.Context, name string, r io.Reader) (err error) {
	in := input{name: name}
	in.path, err = t.save("", func(w *bufio.Writer) error {
		_, err := w.ReadFrom(cancellable{ctx, r})
		return err
	})
	t.inputs = append(t.inputs, in)
	return in.failed("cannot save it to a temporary file", err)
}

// scratch is a private temporary folder, which is made when it is first needed.
type scratch struct{ parent, dir string }

// save fills a new file in some subfolder and returns its path. fill may leave the writer's errors to it.
func (s *scratch) save(subfolder string, fill func(*bufio.Writer) error) (_ string, err error) {
	if s.dir == "" {
		if s.dir, err = os.MkdirTemp(s.parent, "ducksplit-text-"); err != nil {
			return "", err
		}
	}
	folder, err := filepath.Abs(filepath.Join(s.dir, subfolder))
	if err = errors.Join(err, os.MkdirAll(folder, 0o700)); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(folder, "")
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(f, headBytes)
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
