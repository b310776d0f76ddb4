// Package check finds where a lake contradicts itself. It changes nothing.
package check

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// contradictions are queries for the ids of what no catalog may hold.
var contradictions = []struct{ problem, query string }{
	{"snapshot %d has no record of its changes",
		"SELECT snapshot_id FROM ducklake_snapshot WHERE snapshot_id NOT IN (SELECT snapshot_id FROM ducklake_snapshot_changes)"},
	{"file %d has an id that the next commit may give out again",
		`SELECT id FROM (SELECT data_file_id AS id FROM ducklake_data_file UNION ALL SELECT delete_file_id FROM ducklake_delete_file) f
		WHERE id >= (SELECT max(next_file_id) FROM ducklake_snapshot)`},
	{"table %d has an id that the next commit may give out again",
		"SELECT DISTINCT table_id FROM ducklake_table WHERE table_id >= (SELECT max(next_catalog_id) FROM ducklake_snapshot)"},
	{"data file %d belongs to no table",
		"SELECT data_file_id FROM ducklake_data_file WHERE table_id NOT IN (SELECT table_id FROM ducklake_table)"},
	{"delete file %d belongs to no data file",
		"SELECT delete_file_id FROM ducklake_delete_file WHERE data_file_id NOT IN (SELECT data_file_id FROM ducklake_data_file)"},
	{"data file %d has two delete files at once",
		`SELECT DISTINCT a.data_file_id FROM ducklake_delete_file a JOIN ducklake_delete_file b ON a.data_file_id = b.data_file_id
		WHERE a.delete_file_id < b.delete_file_id AND (a.end_snapshot IS NULL OR a.end_snapshot > b.begin_snapshot)
		AND (b.end_snapshot IS NULL OR b.end_snapshot > a.begin_snapshot)`},
}

// Catalog returns what is wrong within the catalog, and with the files of tables that only past
// snapshots have.
func Catalog(ctx context.Context, l *lake.Lake) (problems []error, err error) {
	var past []lake.FileRef
	err = l.Read(ctx, func(t lake.Tx) {
		var id int64
		problems = nil
		for _, c := range contradictions {
			t.Each(c.query, nil, []any{&id}, func() { problems = append(problems, fmt.Errorf(c.problem, id)) })
		}
		named := t.FileNames(lake.DataFiles, lake.DeleteFiles)
		for name := range t.FileNames(lake.ScheduledFiles) {
			if named[name] {
				problems = append(problems, fmt.Errorf("%s is in use, and scheduled for deletion", name))
			}
		}
		const dropped = "f.table_id NOT IN (SELECT table_id FROM ducklake_table WHERE end_snapshot IS NULL)"
		past = slices.Concat(l.FileRefs(t, "data", dropped), l.FileRefs(t, "delete", dropped))
	})
	for _, f := range past {
		if _, err := l.Store.Stat(ctx, f.Path); err != nil && (!errors.Is(err, fs.ErrNotExist) || !l.Reclaimed(ctx, f.Path)) {
			problems = append(problems, err)
		}
	}
	return problems, err
}

// wholeTable stands for a file's id in the statistics of a table.
const wholeTable = -1

// measures is what the catalog says of a file's size. It may leave out the bytes.
type measures struct {
	rows         int64
	size, footer sql.NullInt64
}

// audit is what the catalog says of a table, and what has been found wrong with that.
type audit struct {
	*lake.Lake
	table *lake.Table
	scope *duck.Scope
	files []*lake.StoredFile
	// measures are by the id of a data or delete file, and the others by that of a data file.
	measures map[int64]measures
	columns  map[int64][]schema.Column
	// stats are then by column. Those of the whole table are under wholeTable.
	stats     map[int64]map[int64]schema.Stats
	nextRowID int64
	problems  []error
}

// Table reads every file that any snapshot has of a table, and its rows at its own. It returns
// where they disagree with the catalog, and the number of files. It tells progress of rows.
// Maintenance that overtakes it causes problems too, which lake.Retry can tell from the rest.
func Table(ctx context.Context, l *lake.Lake, table *lake.Table, progress func(done, total int64)) (problems []error, files int, err error) {
	a := &audit{Lake: l, table: table, scope: l.NewScope()}
	defer a.scope.Close()
	if err := l.Read(ctx, a.load); err != nil {
		return nil, 0, err
	}
	var done, total int64
	for _, f := range a.files {
		total += f.Rows
	}
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0) + 1) // one more, for the time that each waits for its file
	batches := a.batches()
	found := make([][]error, len(batches))
	progress(done, total)
	for i, batch := range batches {
		workers.Go(func() error {
			read := a.describeTogether(ctx, batch)
			for _, f := range batch {
				if ctx.Err() != nil {
					break
				}
				found[i] = append(found[i], a.checkFile(ctx, f, read[f.ID])...)
				mu.Lock()
				done += f.Rows
				progress(done, total)
				mu.Unlock()
			}
			return ctx.Err()
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, 0, err
	}
	a.problems = slices.Concat(found...)
	if len(a.problems) == 0 { // otherwise it would only repeat one
		a.note(a.checkRows(ctx))
	}
	return a.problems, len(a.measures), ctx.Err()
}

// checkFile returns the problems of a data file and its deletes. It leaves the audit as it is.
func (a *audit) checkFile(ctx context.Context, f *lake.StoredFile, read *description) (problems []error) {
	note := func(path string, err error) {
		if err != nil && !strings.Contains(err.Error(), path) {
			err = fmt.Errorf("%s: %w", path, err)
		}
		if err != nil {
			problems = append(problems, err)
		}
	}
	if a.table.Bucketed() && f.End == lake.Latest && a.Stray(a.table, f) {
		note(f.Path, errors.New("it is in no bucket of the table's partitioning, so DuckDB's filters miss its rows; run a checkpoint"))
	}
	note(f.Path, a.checkData(ctx, f, read))
	var deleted datafile.Bitmap
	for _, d := range f.DeleteFiles {
		note(d.Path, a.checkDeletes(ctx, f, d, &deleted))
	}
	note(f.Path, checkInlinedDeletes(f, deleted))
	return problems
}

// note records any error as a problem.
func (a *audit) note(err error) {
	if err != nil {
		a.problems = append(a.problems, err)
	}
}

func (a *audit) load(t lake.Tx) {
	a.files, a.nextRowID = t.Files(a.table, "true"), t.NextRowID(a.table.ID)
	a.measures, a.columns, a.stats = map[int64]measures{}, map[int64][]schema.Column{}, map[int64]map[int64]schema.Stats{}
	var id, column int64
	var m measures
	t.Each(`SELECT data_file_id, record_count, file_size_bytes, footer_size FROM ducklake_data_file WHERE table_id = ?
		UNION ALL SELECT delete_file_id, delete_count, file_size_bytes, footer_size FROM ducklake_delete_file WHERE table_id = ?`,
		[]any{a.table.ID, a.table.ID}, []any{&id, &m.rows, &m.size, &m.footer}, func() { a.measures[id] = m })
	var s schema.Stats
	t.Each(fmt.Sprintf(`SELECT data_file_id, column_id, CASE WHEN coalesce(null_count, 1) > 0 THEN 1 ELSE 0 END, coalesce(contains_nan, true), min_value, max_value
		FROM ducklake_file_column_stats WHERE table_id = ? UNION ALL
		SELECT %d, column_id, CASE WHEN coalesce(contains_null, true) THEN 1 ELSE 0 END, coalesce(contains_nan, true), min_value, max_value FROM ducklake_table_column_stats WHERE table_id = ?`,
		wholeTable), []any{a.table.ID, a.table.ID}, []any{&id, &column, &s.Nulls, &s.NaN, &s.Min, &s.Max}, func() {
		if a.stats[id] == nil {
			a.stats[id] = map[int64]schema.Stats{}
		}
		a.stats[id][column] = s
	})
	at := map[int64][]schema.Column{}
	for _, f := range a.files {
		if at[f.Begin] == nil {
			at[f.Begin], _ = t.Columns(a.table.ID, f.Begin)
		}
		a.columns[f.ID] = at[f.Begin]
	}
}

// checkSize compares a file's bytes with the catalog's, and returns where it can be read.
func (a *audit) checkSize(ctx context.Context, path string, m measures) (local string, err error) {
	var entry storage.Object
	if local, err = a.Local(ctx, path); err == nil {
		entry, err = a.Store.Stat(ctx, path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	case err != nil:
		return "", err
	case m.size.Valid && m.size.Int64 != entry.Size:
		return "", fmt.Errorf("it has %d bytes, and the catalog says %d", entry.Size, m.size.Int64)
	}
	if !m.footer.Valid {
		return local, nil
	}
	footer, err := a.footerSize(ctx, path, local)
	if err == nil && m.footer.Int64 != footer {
		err = fmt.Errorf("its footer has %d bytes, and the catalog says %d", footer, m.footer.Int64)
	}
	return local, err
}

// footerSize asks DuckDB only about a remote file, which it alone can read from the cache.
func (a *audit) footerSize(ctx context.Context, path, local string) (size int64, err error) {
	if !storage.IsRemote(path) {
		_, size, err = datafile.Measure(local)
		return size, err
	}
	err = a.scope.Pairs(ctx, "SELECT CAST(footer_size AS BIGINT), 0::BIGINT FROM parquet_file_metadata("+sqltext.Text(sqltext.ExactPath(local))+")", func(footer, _ int64) { size = footer })
	return size, err
}

// checkData reads a data file, unless it has been read with others.
func (a *audit) checkData(ctx context.Context, f *lake.StoredFile, read *description) error {
	local, err := a.checkSize(ctx, f.Path, a.measures[f.ID])
	if err != nil {
		return err
	}
	if read == nil {
		if read, err = a.describe(ctx, f, local); err != nil {
			return err
		}
	}
	columns, rows, found := a.columnsOf(f), read.rows, read.stats
	if rows != f.Rows {
		return fmt.Errorf("it has %d rows, and the catalog says %d", rows, f.Rows)
	}
	if s := found[len(found)-1]; f.PartialMax > f.Begin && s.Nulls > 0 || s.Values > 0 && schema.ParseInt(s.Max) > max(f.Begin, f.PartialMax) {
		return errors.New("its rows are not from the snapshots that the catalog says")
	}
	return covers(a.stats[f.ID], columns, found)
}

// covers fails on statistics by which a reader would skip rows that it needs.
func covers(claimed map[int64]schema.Stats, columns []schema.Column, found []schema.Stats) error {
	for i, c := range columns {
		want, stated := claimed[c.ID]
		got := found[i]
		beyond := func(value, bound sql.NullString, side int) bool {
			order, ok := c.Type.Compare(value.String, bound.String)
			return value.Valid && bound.Valid && ok && order*side > 0
		}
		switch {
		case !stated || len(c.Type.Fields) > 0:
		case got.Nulls > 0 && want.Nulls == 0:
			return fmt.Errorf("column %s has NULLs, and the catalog says that it has none", c.Name)
		case got.NaN && !want.NaN:
			return fmt.Errorf("column %s has NaNs, and the catalog says that it has none", c.Name)
		case beyond(got.Min, want.Min, -1) || beyond(got.Max, want.Max, 1):
			return fmt.Errorf("column %s runs from %s to %s, and the catalog says from %s to %s", c.Name, got.Min.String, got.Max.String, want.Min.String, want.Max.String)
		}
	}
	return nil
}

// checkDeletes reads a delete file of a data file, and adds its positions to filed.
func (a *audit) checkDeletes(ctx context.Context, f *lake.StoredFile, d lake.DeleteFile, filed *datafile.Bitmap) error {
	m := a.measures[d.ID]
	m.footer.Valid = m.footer.Valid && !d.Vectors
	local, err := a.checkSize(ctx, d.Path, m)
	if err == nil && !d.Vectors { // other clients read the column of paths too
		err = a.scope.Exec(ctx, "SELECT max(hash(*COLUMNS(*))) FROM "+duck.ReadParquet([]string{local}))
	}
	if err != nil {
		return err
	}
	count, last := int64(0), int64(-1)
	err = a.VisitDeletes(ctx, d, func(some []datafile.Deletion) error {
		for _, row := range some {
			if err := f.Admits(row); err != nil {
				return err
			}
			if row.Position <= last {
				return fmt.Errorf("position %d follows %d", row.Position, last)
			}
			count, last = count+1, row.Position
			filed.Add(last)
		}
		return nil
	})
	if err == nil && count != m.rows {
		err = fmt.Errorf("it has %d positions, and the catalog says %d", count, m.rows)
	}
	return err
}

func checkInlinedDeletes(f *lake.StoredFile, deleted datafile.Bitmap) error {
	for _, d := range f.InlinedDeletes {
		if err := f.Admits(d); err != nil {
			return err
		}
		if deleted.Has(d.Position) {
			return fmt.Errorf("row %d is deleted twice", d.Position)
		}
		deleted.Add(d.Position)
	}
	return nil
}

// checkRows holds the table's rows to its statistics, and sees that their ids and keys are their own.
func (a *audit) checkRows(ctx context.Context) error {
	rows, count, err := a.Rows(ctx, a.scope, a.table)
	if err != nil {
		return err
	}
	// Other clients start a column's bounds afresh when they change it.
	columns := a.table.Columns
	for _, c := range columns {
		if !c.Original {
			delete(a.stats[wholeTable], c.ID)
		}
	}
	unborn, found, err := schema.DescribeRows(ctx, a.scope, rows, fmt.Sprintf("CASE WHEN row_id >= %d THEN 1 END", a.nextRowID), count, columns)
	if err != nil {
		return err
	}
	if a.note(covers(a.stats[wholeTable], columns, found)); unborn > 0 {
		a.note(fmt.Errorf("%d rows have ids that the next commit may give out again", unborn))
	}
	unique := [][2]string{{"id", "row_id"}}
	if key := a.table.Key(); key != nil && a.table.Policy.Base > 0 { // an append may have skipped its check
		unique = append(unique, [2]string{"key", schema.Refs(key)})
	}
	for _, u := range unique {
		twice, err := a.scope.Texts(ctx, fmt.Sprintf("SELECT concat_ws(', ', %s) FROM %s GROUP BY %[1]s HAVING count(*) > 1 ORDER BY 1 LIMIT 1", u[1], rows))
		if err != nil {
			return err
		}
		if len(twice) > 0 {
			a.note(fmt.Errorf("several rows have the %s %s", u[0], twice[0][0].String))
		}
	}
	return nil
}
