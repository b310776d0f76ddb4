package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Difference returns the stored rows that a table has at its snapshot and had not at an earlier
// one, and the reverse, both under its present columns. A row that came and went may be in both. It
// reads only what later snapshots have touched.
func (l *Lake) Difference(ctx context.Context, table *Table, from int64) (came, went *Contents, err error) {
	came, went = &Contents{Columns: table.Columns}, &Contents{Columns: table.Columns}
	to := table.Snapshot
	var files []*storedFile
	var spans [][2]int64
	err = l.catalog.read(ctx, func(t *tx) {
		spans = t.spans(table, from)
		// Ids, unlike the snapshots of files, are never backdated.
		touched := fmt.Sprintf(`SELECT data_file_id FROM ducklake_data_file WHERE data_file_id >= %[1]d
			UNION SELECT data_file_id FROM ducklake_delete_file WHERE delete_file_id >= %[1]d
			UNION SELECT data_file_id FROM ducklake_data_file WHERE table_id = %[2]d AND end_snapshot > %[3]d`,
			t.retained(from).nextFileID, table.ID, from)
		if name := inlinedDeletes(table.ID); t.exists(name) {
			touched += fmt.Sprintf(" UNION SELECT file_id FROM %s WHERE begin_snapshot > %d", name, from)
		}
		files = t.files(table, fmt.Sprintf("f.data_file_id IN (%s) AND f.begin_snapshot <= %d", touched, to))
		came.Inlined = t.inlined(table.ID, nil, fmt.Sprintf("begin_snapshot > %d AND begin_snapshot <= %d AND coalesce(end_snapshot, %d) > %[2]d", from, to, Latest))
		went.Inlined = t.inlined(table.ID, nil, fmt.Sprintf("end_snapshot > %d AND end_snapshot <= %d AND begin_snapshot + 0 <= %[1]d", from, to))
	})
	if err == nil {
		err = l.approach(ctx, files, from, to)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		plus, minus, err := l.changes(ctx, f, spans)
		if err := errors.Join(err, l.include(ctx, came, f.File, plus.complement(f.Rows)), l.include(ctx, went, f.File, minus.complement(f.Rows))); err != nil {
			return nil, nil, err
		}
	}
	return came, went, nil
}

// spans divides the snapshots after one, up to a table's, into pairs (from, to] that leave out those
// which only rewrote its files. That needs every snapshot between, and otherwise there is one pair.
func (t *tx) spans(table *Table, from int64) (spans [][2]int64) {
	var between int64
	rewrites := t.snapshots("WHERE s.snapshot_id > ? AND s.snapshot_id <= ? AND changes_made LIKE '%rewrite_delete%' ORDER BY s.snapshot_id", from, table.Snapshot)
	if len(rewrites) > 0 {
		t.one("SELECT count(*) FROM ducklake_snapshot WHERE snapshot_id > ? AND snapshot_id <= ?", list(from, table.Snapshot), &between)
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
func (l *Lake) changes(ctx context.Context, f *storedFile, spans [][2]int64) (came, went Bitmap, err error) {
	for _, span := range spans {
		if span[1] < f.begin || span[0] >= f.end {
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
		came = combine(came, combine(before, after, f.Rows, without), f.Rows, either)
		went = combine(went, combine(after, before, f.Rows, without), f.Rows, either)
	}
	return combine(came, went, f.Rows, without), combine(went, came, f.Rows, without), nil
}
