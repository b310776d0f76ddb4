package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake/datafile"
)

// Difference returns the stored rows that a table has at its snapshot and had not at an earlier
// one, and the reverse, both under its present columns. A row that came and went may be in both. It
// reads only what later snapshots have touched.
func (l *Lake) Difference(ctx context.Context, table *Table, from int64) (came, went *Contents, err error) {
	came, went = &Contents{Columns: table.Columns}, &Contents{Columns: table.Columns}
	to := table.Snapshot
	var files []*StoredFile
	var spans [][2]int64
	err = l.Read(ctx, func(t Tx) {
		spans = t.spans(table, from)
		// Ids, unlike the snapshots of files, are never backdated.
		touched := fmt.Sprintf(`SELECT data_file_id FROM ducklake_data_file WHERE data_file_id >= %[1]d
			UNION SELECT data_file_id FROM ducklake_delete_file WHERE delete_file_id >= %[1]d
			UNION SELECT data_file_id FROM ducklake_data_file WHERE table_id = %[2]d AND end_snapshot > %[3]d`,
			t.retained(from).nextFileID, table.ID, from)
		if name := InlinedDeletesTable(table.ID); t.Exists(name) {
			touched += fmt.Sprintf(" UNION SELECT file_id FROM %s WHERE begin_snapshot > %d", name, from)
		}
		files = t.Files(table, fmt.Sprintf("f.data_file_id IN (%s) AND f.begin_snapshot <= %d", touched, to))
		came.Inlined = t.inlined(table.ID, nil, fmt.Sprintf("begin_snapshot > %d AND begin_snapshot <= %d AND coalesce(end_snapshot, %d) > %[2]d", from, to, Latest))
		went.Inlined = t.inlined(table.ID, nil, fmt.Sprintf("end_snapshot > %d AND end_snapshot <= %d AND begin_snapshot + 0 <= %[1]d", from, to))
	})
	if err == nil {
		err = l.prefetch(ctx, files, from, to)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		plus, minus, err := l.changes(ctx, f, spans)
		if err := errors.Join(err, l.include(ctx, came, f.File, plus.Complement(f.Rows)), l.include(ctx, went, f.File, minus.Complement(f.Rows))); err != nil {
			return nil, nil, err
		}
	}
	return came, went, nil
}

// spans divides the snapshots after one, up to a table's, into pairs (from, to] that leave out those
// which only rewrote its files. That needs every snapshot between, and otherwise there is one pair.
func (t Tx) spans(table *Table, from int64) (spans [][2]int64) {
	var between int64
	rewrites := t.snapshots("WHERE s.snapshot_id > ? AND s.snapshot_id <= ? AND changes_made LIKE '%rewrite_delete%' ORDER BY s.snapshot_id", from, table.Snapshot)
	if len(rewrites) > 0 {
		t.One("SELECT count(*) FROM ducklake_snapshot WHERE snapshot_id > ? AND snapshot_id <= ?", []any{from, table.Snapshot}, &between)
	}
	if between == table.Snapshot-from {
		for _, s := range rewrites {
			if s.Touches(table) && !s.Modifies(table) {
				spans, from = append(spans, [2]int64{from, s.ID - 1}), s.ID
			}
		}
	}
	return slices.DeleteFunc(append(spans, [2]int64{from, table.Snapshot}), func(span [2]int64) bool { return span[0] == span[1] })
}

// changes returns the positions of a file that came in some spans, and those that went.
func (l *Lake) changes(ctx context.Context, f *StoredFile, spans [][2]int64) (came, went datafile.Bitmap, err error) {
	for _, span := range spans {
		if span[1] < f.Begin || span[0] >= f.End {
			continue
		}
		before, err := l.hidden(ctx, f, span[0])
		if err != nil {
			return nil, nil, err
		}
		after, err := l.hidden(ctx, f, span[1])
		if err != nil {
			return nil, nil, err
		}
		came = came.Or(before.AndNot(after, f.Rows), f.Rows)
		went = went.Or(after.AndNot(before, f.Rows), f.Rows)
	}
	return came.AndNot(went, f.Rows), went.AndNot(came, f.Rows), nil
}
