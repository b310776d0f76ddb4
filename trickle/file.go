package trickle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// File returns the rows of a file, a glob, a folder or a pipe: Parquet, Arrow, CSV, TSV or JSON. A cell of
// text is parsed as the type of its column in the table, if that has one.
func File(path string) Input {
	return fileInput(func(n *names) (file, error) { return n.pipes.file(path) })
}

// Stream reads r to its end, and returns its rows as [File] would. Messages call it by the name. The
// bytes wait in a temporary file, which goes when the Input is garbage.
func Stream(name string, r io.Reader) (Input, error) {
	f, err := spool(name, r)
	return fileInput(func(*names) (file, error) { return f, err }), err
}

func fileInput(find func(*names) (file, error)) Input {
	return Input{isFile: true, query: func(ctx context.Context, w *write) (string, error) {
		columns, err := w.target(ctx)
		if err != nil {
			return "", err
		}
		f, err := find(&w.run.names)
		if err != nil {
			return "", err
		}
		return f.open(ctx, w.run.db, w.scope, &textfile.Target{
			Columns: each.Of(columns, func(c schema.Column) textfile.Column { return textfile.Column{Name: c.Name, Type: c.Type.SQL()} }),
			Retype:  w.verb == replacing,
		})
	}}
}

// file is what a path holds, or the saved bytes of a stream that has that name.
type file struct {
	name  string
	saved *os.File
	size  int64
}

// open returns the query for the file's rows. A path in a SELECT has no target.
func (f file) open(ctx context.Context, db *catalog.DB, scope *duck.Scope, target *textfile.Target) (string, error) {
	in := catalog.Input{Name: f.name, Target: target}
	if f.saved != nil {
		in.Stream = io.NewSectionReader(f.saved, 0, f.size)
	}
	return db.OpenInput(ctx, scope, in)
}

// spool saves a stream in a file that has no name, and so cannot outlive the process.
func spool(name string, r io.Reader) (f file, err error) {
	f.name = name
	if f.saved, err = os.CreateTemp("", "ducksplit-"); err == nil {
		if err = os.Remove(f.saved.Name()); err == nil {
			f.size, err = io.Copy(f.saved, r)
		}
	}
	if err != nil {
		f.saved.Close()
		return file{}, fmt.Errorf("save %s to a temporary file: %w", name, err)
	}
	return f, nil
}

// pipes keeps the bytes that have come from pipes, by path, for a run that has to start again. The
// table may have other columns by then, so they are parsed anew.
type pipes map[string]file

// file returns what is at a path. p may be nil.
func (p pipes) file(path string) (file, error) {
	if f, read := p[path]; read {
		return f, nil
	}
	if info, err := os.Stat(path); p == nil || err != nil || info.IsDir() || info.Mode().IsRegular() {
		return file{name: path}, nil //nolint:nilerr // it may be a glob or a URL
	}
	pipe, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	f, err := spool(path, pipe)
	if err == nil {
		p[path] = f
	}
	return f, errors.Join(err, pipe.Close())
}

func (p pipes) close() {
	for _, f := range p {
		f.saved.Close()
	}
}
