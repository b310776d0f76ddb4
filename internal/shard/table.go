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
			if part.Batches != nil {
				part.Batches.Release()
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
	for _, part := range parts {
		if part.Batches == nil {
			s.readable = append(s.readable, part.Path)
		}
	}
	table, err := source.Open(ctx, parts)
	for i := 0; i < len(files) && err == nil; i++ {
		if filepath.IsAbs(files[i].Path) { // from here on, the table notices a change
			err = files[i].check(ctx, s.Store(), parts[i].Path)
		}
	}
	if err == nil && !slices.EqualFunc(table.Files(), files, func(a source.File, b file) bool { return a.Rows == b.Rows }) {
		err = damagedPlan(errors.New("its files have other numbers of rows"))
	}
	return table, offset, s.db.Unmask(err)
}

func (s *session) openFile(ctx context.Context, f file, number int, fields []source.Field, roots []string) (part source.Fragment, err error) {
	if f.Path == "" {
		part.Path = filepath.Join(s.db.TempDir(), fmt.Sprintf("carried-%d.parquet", number))
		err = os.WriteFile(part.Path, f.Data, 0o600)
	} else if part, err = s.reach(ctx, f, roots); !f.Arrow {
		part.Fields = fields
	}
	if err == nil {
		part.Constants, err = decodeConstants(f.Constants)
	}
	if err == nil {
		part.Deleted, err = inflate(f.Deleted, f.Rows)
	}
	return part, err
}

// reach returns a file of the plan's version as both arms read it.
func (s *session) reach(ctx context.Context, f file, roots []string) (part source.Fragment, err error) {
	if part.Path, err = admit(f.Path, roots); err == nil {
		err = f.check(ctx, s.Store(), part.Path)
	}
	switch object, remote := (storage.Object{Path: f.Path, Size: f.Size, Version: f.Version}), storage.IsRemote(f.Path); {
	case err != nil:
	case remote && f.Arrow:
		data := make([]byte, f.Size)
		if err = s.Store().ReadAt(ctx, object, data, 0); err == nil {
			part.Batches, err = source.ReadArrow(ctx, f.Path, data)
		}
	case remote:
		part.Path, err = s.db.RemoteCache().Proxy(ctx, object)
	case f.Arrow:
		part.Batches, err = source.OpenArrow(ctx, part.Path)
	}
	return part, err
}
