package lake

import "context"

// Backlog says when all of a table's rows were last written together, and how much our commits have
// changed since. It only steers maintenance, so other clients' commits do not make it wrong.
type Backlog struct {
	// Snapshot wrote Rows rows in a Layout, whose text is empty if they are in none.
	Snapshot, Rows int64
	Layout         string
	// ChangedRows counts the rows added and those removed, and NewFiles the commits that added data files.
	ChangedRows, NewFiles int64
}

func (t Tx) backlog(table int64) (b Backlog) {
	if t.IsExtended() {
		t.One("SELECT snapshot_id, row_count, layout, changed_rows, new_files FROM ducksplit_backlog WHERE table_id = ?", []any{table},
			&b.Snapshot, &b.Rows, &b.Layout, &b.ChangedRows, &b.NewFiles)
	}
	return b
}

func (t Tx) saveBacklog(table int64, b Backlog) {
	t.Exec(`INSERT INTO ducksplit_backlog VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (table_id) DO UPDATE SET snapshot_id = excluded.snapshot_id,
		row_count = excluded.row_count, layout = excluded.layout, changed_rows = excluded.changed_rows, new_files = excluded.new_files`,
		table, b.Snapshot, b.Rows, b.Layout, b.ChangedRows, b.NewFiles)
}

// account brings a table's backlog up to date with a commit.
func (c *commit) account(s *staged) {
	var b Backlog
	switch {
	case s.Stored == nil || s.cleared:
		if b = (Backlog{Snapshot: c.next.ID, Rows: s.Added()}); s.files != nil {
			b.Layout = s.LayoutText(s.Order)
		}
	case s.Rebase:
		b = Backlog{Rows: c.tableStats(s.ID).records}
	case s.Policy.Base > 0 && s.Changed():
		b = c.backlog(s.ID)
		if b.ChangedRows += s.Added() + s.Removed(); s.files != nil {
			b.NewFiles++
		}
	default:
		return
	}
	c.saveBacklog(s.ID, b)
	s.Backlog, s.Filed = b, s.files != nil
}

// rebase makes a snapshot the one that wrote a table whole.
func (t Tx) rebase(table *Table, b Backlog) {
	t.saveBacklog(table.ID, b)
	t.moveBase(table.ID, b.Snapshot)
}

func (t Tx) moveBase(table, snapshot int64) {
	t.Exec("UPDATE ducksplit_table SET base_snapshot = ? WHERE table_id = ? AND base_snapshot > 0 AND base_snapshot < ?", snapshot, table, snapshot)
}

// Rebase records that a table's rows at its snapshot are in its layout already.
func (l *Lake) Rebase(ctx context.Context, table *Table, rows int64) error {
	return l.Write(ctx, func(t Tx) {
		if t.IsExtended() && t.backlog(table.ID).Snapshot < table.Snapshot {
			t.rebase(table, Backlog{Snapshot: table.Snapshot, Rows: rows, Layout: table.LayoutText(table.Layout())})
		}
	})
}
