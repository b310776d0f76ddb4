package trickle

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// writerVariable makes the test binary a writer to the lake in a folder.
const writerVariable = "DUCKSPLIT_TEST_WRITER"

const commitsPerWriter = 12

// count adds one to a counter, and logs that it has, in one run. Every third log goes to a file.
func count(l *Lake, writer string, turn int) error {
	_, err := l.Run(ctx, RunOptions{Step: "writer " + writer}, func(run *Run) error {
		_, err := run.Upsert(ctx, "counter", SQL("SELECT 1 AS id, 0 AS n WHERE false"), WriteOptions{Key: []string{"id"}})
		if err == nil {
			_, err = run.Upsert(ctx, "counter", SQL("SELECT 1 AS id, coalesce(max(n), 0) + 1 AS n FROM counter"), WriteOptions{})
		}
		if err == nil {
			_, err = run.Append(ctx, "log", SQL(fmt.Sprintf("SELECT '%s' AS writer, n FROM counter, range(%d)", writer, 1+turn%3/2*10)), WriteOptions{})
		}
		return err
	})
	return err
}

func writerProcess(folder string) int {
	l, _, err := openAtSite(folder, Options{}, lake.Options{})
	for turn := 0; turn < commitsPerWriter && err == nil; turn++ {
		err = count(l, os.Args[1], turn)
	}
	if err == nil {
		err = l.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (r *rig) lostNoCount(writers int) {
	total := writers * commitsPerWriter
	r.holds("SELECT n FROM counter", fmt.Sprint(total))
	r.holds("SELECT count(DISTINCT n), count(DISTINCT (writer, n)), count(*) FROM log", fmt.Sprint(total, total, total+total/3*10))
	equal(r.t, "snapshots", r.head(), int64(total))
	equal(r.t, "files, with none left by a conflict", len(r.parquetFiles()), total/3)
}

// The writers also race to make the lake and its tables.
func TestWriterProcessesLoseNothing(t *testing.T) {
	const writers = 3
	folder := filepath.Join(t.TempDir(), "new")
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			writer := exec.Command(os.Args[0], fmt.Sprint(i))
			writer.Env = append(os.Environ(), writerVariable+"="+folder)
			if output, err := writer.CombinedOutput(); err != nil {
				return fmt.Errorf("writer %d: %w: %s", i, err, bytes.TrimSpace(output))
			}
			return nil
		})
	}
	check(t, group.Wait())
	r := openRig(t, folder, Options{}, nil)
	r.lostNoCount(writers)
	r.checkFormat(0)
}

func TestWriterGoroutinesShareADuckDBCatalog(t *testing.T) {
	const writers = 2
	folder := t.TempDir()
	opts := Options{Catalog: "duckdb:" + filepath.Join(folder, "catalog.duckdb")}
	r := openRig(t, folder, opts, nil)
	var group errgroup.Group
	for i := range writers {
		group.Go(func() (err error) {
			for turn := 0; turn < commitsPerWriter && err == nil; turn++ {
				err = count(r.Lake, fmt.Sprint(i), turn)
			}
			return err
		})
	}
	check(t, group.Wait())
	check(t, r.Close())
	openRig(t, folder, opts, nil).lostNoCount(writers)
}

func TestConflicts(t *testing.T) {
	type change struct {
		verb       verb
		table, sql string
		key        []string
	}
	appendOne, id := change{(*Run).Append, "log", "SELECT 5 AS id", nil}, []string{"id"}
	for name, c := range map[string]struct {
		first, second change
		conflict      bool
	}{
		"blind appends":            {appendOne, change{(*Run).Append, "log", "FROM range(20) r(id)", nil}, false},
		"different tables":         {appendOne, change{(*Run).Delete, "state", "SELECT 1 AS id", nil}, false},
		"an append that read":      {appendOne, change{(*Run).Append, "log", "SELECT max(id) + 1 AS id FROM log", nil}, true},
		"an append and a column":   {change{(*Run).Append, "log", "SELECT 1 AS id, 2 AS more", nil}, appendOne, true},
		"an append and a new key":  {change{(*Run).Append, "log", "SELECT 5 AS id", id}, appendOne, true},
		"one key appended twice":   {change{(*Run).Append, "keyed", "SELECT 5 AS id", nil}, change{(*Run).Append, "keyed", "SELECT 5 AS id", nil}, true},
		"one key inserted twice":   {change{(*Run).Upsert, "state", "SELECT 5 AS id", nil}, change{(*Run).Upsert, "state", "SELECT 5 AS id", nil}, true},
		"one row deleted twice":    {change{(*Run).Delete, "state", "SELECT 1 AS id", nil}, change{(*Run).Merge, "state", "SELECT 2 AS id", nil}, true},
		"one table created twice":  {change{(*Run).Replace, "new", "SELECT 1", nil}, change{(*Run).Replace, "NEW", "SELECT 1", nil}, true},
		"two tables made together": {change{(*Run).Replace, "a", "SELECT 1", nil}, change{(*Run).Replace, "b", "SELECT 1", nil}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write((*Run).Append, "log", "SELECT 1 AS id")
			r.write((*Run).Append, "keyed", "SELECT 1 AS id", "id")
			r.write((*Run).Merge, "state", "SELECT 1 AS id", "id")
			late, err := r.Begin(ctx, RunOptions{})
			check(t, err)
			_, err = c.second.verb(late, ctx, c.second.table, SQL(c.second.sql), WriteOptions{Key: c.second.key})
			check(t, err)
			r.write(c.first.verb, c.first.table, c.first.sql, c.first.key...)
			if _, err = late.Commit(ctx); c.conflict {
				refused(t, err, ErrConflict, c.second.table)
				equal(t, "snapshot", r.head(), 4)
				return
			}
			check(t, err)
			equal(t, "snapshot", r.head(), 5)
			r.checkFormat(0)
		})
	}
}

func TestOneStepCannotRunTwiceAtOnce(t *testing.T) {
	r := newRig(t)
	late, err := r.Begin(ctx, RunOptions{Step: "s"})
	check(t, err)
	_, err = r.Run(ctx, RunOptions{Step: "s"}, func(*Run) error { return nil })
	check(t, err)
	_, err = late.Commit(ctx)
	refused(t, err, ErrConflict, "step s")
}
