package shard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/split"
)

// openTable opens the files that hold some rows of a part, and returns the position of the first. There
// is no table for no rows.
func (s *session) openTable(ctx context.Context, p *part, rows split.Range, roots []string) (_ *source.Table, offset int64, err error) {
	if rows.Rows == 0 {
		return nil, 0, nil
	}
	var files []file
	var first int64
	for _, f := range p.Files {
		if first+f.Rows <= rows.First {
			offset = first + f.Rows
		} else if first < rows.End() && f.Rows > 0 {
			files = append(files, f)
		}
		first += f.Rows
	}
	var fields []source.Field
	for _, f := range p.Fields {
		initial, err := f.decode()
		if err != nil {
			return nil, 0, err
		}
		fields = append(fields, source.Field{ID: f.ID, Constant: initial})
	}
	parts := make([]source.Fragment, len(files))
	s.endings = append(s.endings, func() {
		for _, part := range parts {
			if batches, held := part.(*source.Batches); held && batches != nil {
				batches.Release()
			}
		}
	})
	err = each.InParallel(ctx, len(files), storage.Requests, func(ctx context.Context, i int) (err error) {
		parts[i], err = s.openFile(ctx, files[i], i, fields, roots)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	for i, part := range parts {
		if !files[i].Arrow {
			s.readable = append(s.readable, part.Name())
		}
	}
	table, err := source.Open(ctx, parts)
	for i := 0; i < len(files) && err == nil; i++ {
		if filepath.IsAbs(files[i].Path) { // from here on, the table notices a change
			err = files[i].check(ctx, s.Store(), parts[i].Name())
		}
	}
	if err == nil && !slices.EqualFunc(table.Files(), files, func(a source.File, b file) bool { return a.Rows == b.Rows }) {
		err = damagedPlan(errors.New("its files have other numbers of rows"))
	}
	return table, offset, s.db.Unmask(err)
}

// openFile returns a file of the plan's version as both arms read it. Only a lake's has fields.
func (s *session) openFile(ctx context.Context, f file, number int, fields []source.Field, roots []string) (source.Fragment, error) {
	inLake := fields != nil && f.Path != "" && !f.Arrow
	if len(f.Constants) > 0 && (inLake || f.Arrow) || f.Deleted != nil && !inLake || f.Arrow && f.Path == "" {
		return nil, damagedPlan(fmt.Errorf("file %q is in none of the forms of a table", f.Path))
	}
	path, err := s.reach(ctx, f, number, roots)
	switch {
	case err != nil:
		return nil, err
	case inLake:
		deleted, err := inflate(f.Deleted, f.Rows)
		return source.LakeFile{Path: path, Fields: fields, Deleted: deleted}, err
	case !f.Arrow:
		constants, err := decodeConstants(f.Constants)
		return source.ParquetFile{Path: path, Constants: constants, BinaryAsString: f.BinaryAsString}, err
	case !storage.IsRemote(path):
		return source.OpenArrow(ctx, path)
	}
	data := make([]byte, f.Size)
	if err := s.Store().ReadAt(ctx, f.object(), data, 0); err != nil {
		return nil, err
	}
	return source.ReadArrow(ctx, path, data)
}

// reach returns the path by which to read a file. It is local, unless the file is remote Arrow.
func (s *session) reach(ctx context.Context, f file, number int, roots []string) (path string, err error) {
	if f.Path == "" {
		path = filepath.Join(s.db.TempDir(), fmt.Sprintf("carried-%d.parquet", number))
		return path, os.WriteFile(path, f.Data, 0o600)
	}
	if path, err = admit(f.Path, roots); err == nil {
		err = f.check(ctx, s.Store(), path)
	}
	if err != nil || f.Arrow || !storage.IsRemote(path) {
		return path, err
	}
	return s.db.RemoteCache().Proxy(ctx, f.object())
}
