package expire

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// released is a file that is scheduled for deletion.
type released struct {
	path     string
	relative bool
}

// releasedBy returns the files that were released by a time, and if there are any, the names of those in use.
func releasedBy(ctx context.Context, l *lake.Lake, cutoff time.Time) (due []released, needed map[string]bool, err error) {
	err = l.Read(ctx, func(t lake.Tx) {
		var f released
		var since string
		due = nil
		l.CheckLocation(t)
		t.Each("SELECT path, path_is_relative, "+t.Text("schedule_start", catalogdb.TimeType)+" FROM "+lake.ScheduledFiles, nil, []any{&f.path, &f.relative, &since}, func() {
			if at, err := schema.ParseTime(since); !t.Fail(err) && !at.After(cutoff) {
				due = append(due, f)
			}
		})
		if len(due) > 0 {
			needed = t.FileNames(lake.DataFiles, lake.DeleteFiles)
		}
	})
	return due, needed, err
}

// Deletable returns the counts that DeleteReleased and DeleteOrphans would for their times, and changes nothing.
func Deletable(ctx context.Context, l *lake.Lake, releasedCutoff, orphanCutoff time.Time) (files, orphans int, err error) {
	due, needed, err := releasedBy(ctx, l, releasedCutoff)
	if err != nil {
		return 0, 0, err
	}
	old, err := orphanedBy(ctx, l, orphanCutoff)
	return len(slices.DeleteFunc(due, func(f released) bool { return needed[path.Base(f.path)] })), len(old), err
}

// DeleteReleased deletes the files that were released by a time, and counts them.
func DeleteReleased(ctx context.Context, l *lake.Lake, cutoff time.Time) (deleted int, err error) {
	due, needed, err := releasedBy(ctx, l, cutoff)
	if err != nil {
		return 0, err
	}
	// A file goes before its row does, so that a crash between them leaves nothing behind for good.
	for batch := range slices.Chunk(due, 500) {
		for _, f := range batch {
			if needed[path.Base(f.path)] {
				continue
			}
			if err := errors.Join(ctx.Err(), l.Store.Remove(ctx, l.Resolve(l.DataPath, f.path, f.relative))); err != nil {
				return deleted, err
			}
			deleted++
		}
		err := l.Write(ctx, func(t lake.Tx) {
			t.Exec("DELETE FROM "+lake.ScheduledFiles+" WHERE path IN ("+sqltext.Commas(slices.Repeat([]string{"?"}, len(batch)))+")",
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
func Orphans(ctx context.Context, l *lake.Lake) ([]storage.Object, error) {
	entries, err := l.Store.List(ctx, l.DataPath)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e storage.Object) bool { return !l.Wrote(e.Path) })
	err = l.Read(ctx, func(t lake.Tx) { entries = unnamed(t, entries) })
	return entries, err
}

func orphanedBy(ctx context.Context, l *lake.Lake, cutoff time.Time) ([]storage.Object, error) {
	orphans, err := Orphans(ctx, l)
	return slices.DeleteFunc(orphans, func(e storage.Object) bool { return e.Modified.After(cutoff) }), err
}

func unnamed(t lake.Tx, entries []storage.Object) []storage.Object {
	named := t.FileNames(lake.DataFiles, lake.DeleteFiles, lake.ScheduledFiles)
	return slices.DeleteFunc(slices.Clone(entries), func(e storage.Object) bool { return named[path.Base(e.Path)] })
}

// DeleteOrphans deletes those that were last written by a time, and counts them. However slow a
// writer is, it cannot commit one: under the lock they are first condemned, and they stay so until
// they are gone, while a commit makes sure that its files are there and not condemned.
func DeleteOrphans(ctx context.Context, l *lake.Lake, cutoff time.Time) (deleted int, err error) {
	orphans, err := orphanedBy(ctx, l, cutoff)
	if err != nil || len(orphans) == 0 {
		return 0, err
	}
	err = l.WriteExtended(ctx, func(t lake.Tx) {
		l.CheckLocation(t)
		orphans = unnamed(t, orphans)
		for _, e := range orphans {
			t.Exec("INSERT INTO ducksplit_orphan VALUES (?) ON CONFLICT DO NOTHING", path.Base(e.Path))
		}
	})
	if err != nil {
		return 0, err
	}
	for _, e := range orphans {
		if err := l.Store.Remove(ctx, e.Path); err != nil {
			return deleted, err
		}
		deleted++
	}
	return deleted, l.Write(ctx, func(t lake.Tx) {
		for _, e := range orphans {
			t.Exec("DELETE FROM ducksplit_orphan WHERE name = ?", path.Base(e.Path))
		}
	})
}
