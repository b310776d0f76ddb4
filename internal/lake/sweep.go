package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// names returns the names of the files that some tables of the catalog hold.
func (t *tx) names(tables ...string) map[string]bool {
	names := map[string]bool{}
	var file string
	for _, table := range tables {
		t.each("SELECT path FROM "+table, nil, list(&file), func() { names[path.Base(file)] = true })
	}
	return names
}

const (
	dataFiles      = "ducklake_data_file"
	deleteFiles    = "ducklake_delete_file"
	scheduledFiles = "ducklake_files_scheduled_for_deletion"
)

// DeleteReleased deletes the files that were released by a time, and counts them.
func (l *Lake) DeleteReleased(ctx context.Context, cutoff time.Time) (deleted int, err error) {
	type released struct {
		path     string
		relative bool
	}
	var due []released
	var needed map[string]bool
	err = l.catalog.read(ctx, func(t *tx) {
		var f released
		var since string
		due = nil
		l.checkLocation(t)
		t.each("SELECT path, path_is_relative, "+t.text("schedule_start", timeType)+" FROM "+scheduledFiles, nil, list(&f.path, &f.relative, &since), func() {
			if at, err := parseTime(since); !t.fail(err) && !at.After(cutoff) {
				due = append(due, f)
			}
		})
		if len(due) > 0 {
			needed = t.names(dataFiles, deleteFiles)
		}
	})
	if err != nil {
		return 0, err
	}
	// A file goes before its row does, so that a crash between them leaves nothing behind for good.
	for batch := range slices.Chunk(due, 500) {
		for _, f := range batch {
			if needed[path.Base(f.path)] {
				continue
			}
			if err := errors.Join(ctx.Err(), l.store.Remove(ctx, resolve(l.dataPath, f.path, f.relative))); err != nil {
				return deleted, err
			}
			deleted++
		}
		err := l.catalog.write(ctx, func(t *tx) {
			t.exec("DELETE FROM "+scheduledFiles+" WHERE path IN ("+sqltext.Commas(slices.Repeat([]string{"?"}, len(batch)))+")",
				each.Of(batch, func(f released) any { return f.path })...)
		})
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

// Orphans returns the files that we wrote for this catalog and that it does not name: those of
// commits that crashed, and of any that are under way. Those of another catalog that shares the
// folder, and of other clients, lack its mark.
func (l *Lake) Orphans(ctx context.Context) ([]storage.Object, error) {
	entries, err := l.store.List(ctx, l.dataPath)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e storage.Object) bool { return !l.wrote(e.Path) })
	err = l.catalog.read(ctx, func(t *tx) { entries = t.unnamed(entries) })
	return entries, err
}

func (t *tx) unnamed(entries []storage.Object) []storage.Object {
	named := t.names(dataFiles, deleteFiles, scheduledFiles)
	return slices.DeleteFunc(slices.Clone(entries), func(e storage.Object) bool { return named[path.Base(e.Path)] })
}

// DeleteOrphans deletes those that were last written by a time, and counts them. However slow a
// writer is, it cannot commit one: under the lock they are first condemned, and they stay so until
// they are gone, while a commit makes sure that its files are there and not condemned.
func (l *Lake) DeleteOrphans(ctx context.Context, cutoff time.Time) (deleted int, err error) {
	orphans, err := l.Orphans(ctx)
	if orphans = slices.DeleteFunc(orphans, func(e storage.Object) bool { return e.Modified.After(cutoff) }); err != nil || len(orphans) == 0 {
		return 0, err
	}
	err = l.catalog.writeExtended(ctx, func(t *tx) {
		l.checkLocation(t)
		orphans = t.unnamed(orphans)
		for _, e := range orphans {
			t.exec("INSERT INTO ducksplit_orphan VALUES (?) ON CONFLICT DO NOTHING", path.Base(e.Path))
		}
	})
	if err != nil {
		return 0, err
	}
	for _, e := range orphans {
		if err := l.store.Remove(ctx, e.Path); err != nil {
			return deleted, err
		}
		deleted++
	}
	return deleted, l.catalog.write(ctx, func(t *tx) {
		for _, e := range orphans {
			t.exec("DELETE FROM ducksplit_orphan WHERE name = ?", path.Base(e.Path))
		}
	})
}

// claimFiles fails a commit whose files have been taken for orphans.
func (x *Txn) claimFiles(ctx context.Context, t *tx) {
	for _, file := range x.written {
		var err error
		if t.finds("SELECT 1 FROM ducksplit_orphan WHERE name = ?", path.Base(file)) {
			err = fs.ErrNotExist
		} else if t.err == nil {
			_, err = x.lake.store.Stat(ctx, file)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s was deleted before its commit: %w", file, ErrConflict)
		}
		t.fail(err)
	}
}
