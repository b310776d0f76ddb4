package lake

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
)

// commit is a snapshot in the making, under the catalog's write lock.
type commit struct {
	Tx
	txn  *Txn
	next Snapshot
	// version is the schema version that the snapshot has if it defines anything.
	version int64
	// redefined has the ids of the tables that it does define.
	redefined []int64
	changes   []string
	// unbroken is set unless a snapshot since the transaction's has expired, which may have done anything.
	unbroken bool
}

// begin starts the snapshot that follows the latest. It returns those since the transaction's own.
func (x *Txn) begin(ctx context.Context, t Tx) (c *commit, later []Snapshot) {
	later, head := t.SnapshotsAfter(x.Snapshot.ID), x.Snapshot
	if len(later) > 0 {
		head = later[len(later)-1]
	}
	c = &commit{Tx: t, txn: x, next: head, version: head.schemaVersion + 1, unbroken: int64(len(later)) == head.ID-x.Snapshot.ID}
	c.next.ID, c.next.Author, c.next.Message, c.next.Extra = head.ID+1, x.Author, x.Message, x.Extra
	// Reading by time needs times that rise, whatever the clock does.
	if c.next.Time = time.Now().UTC().Truncate(time.Microsecond); !c.next.Time.After(head.Time) {
		c.next.Time = head.Time.Add(time.Microsecond)
	}
	x.lake.recordLocation(t)
	x.claimFiles(ctx, t)
	return c, later
}

// end adds the snapshot and returns it, or if it has no changes returns the transaction's own.
func (c *commit) end() Snapshot {
	if len(c.changes) == 0 {
		return c.txn.Snapshot
	}
	c.next.Changes = strings.Join(c.changes, ",")
	c.addSnapshot(c.next)
	return c.next
}

// record puts staged drafts into the catalog, and returns the snapshot that holds them.
func (x *Txn) record(ctx context.Context, t Tx, all []*staged) Snapshot {
	c, later := x.begin(ctx, t)
	for _, s := range all {
		if !c.unbroken || c.conflicts(s, later) {
			t.Fail(fmt.Errorf("table %s: %w", s.Name, catalogdb.ErrConflict))
		}
	}
	for _, table := range x.Dropped {
		if !c.unbroken || slices.ContainsFunc(later, func(s Snapshot) bool { return s.Modifies(table) }) {
			t.Fail(fmt.Errorf("table %s: %w", table.Name, catalogdb.ErrConflict))
		}
		c.drop(table)
	}
	for _, s := range all {
		if t.Err == nil {
			c.apply(ctx, s)
		}
	}
	if len(c.changes) > 0 {
		t.checkMessage(c.next)
	}
	made := c.end()
	for _, m := range x.MovedSteps {
		t.moveStep(m)
	}
	if x.Step != nil {
		step := *x.Step
		if len(c.changes) > 0 {
			step.Attempts = append(slices.Clip(step.Attempts), made.ID)
		}
		t.saveStep(step)
	}
	return made
}

// note lists a change to a table in the snapshot, once.
func (c *commit) note(kind string, table *Table) {
	if change := fmt.Sprint(kind, ":", table.ID); !slices.Contains(c.changes, change) {
		c.changes = append(c.changes, change)
	}
}

// fileID gives out the next id of a data file or a delete file.
func (c *commit) fileID() int64 {
	c.next.nextFileID++
	return c.next.nextFileID - 1
}

// catalogID gives out the next id of a table or a partitioning.
func (c *commit) catalogID() int64 {
	c.next.nextCatalogID++
	return c.next.nextCatalogID - 1
}

// raiseVersion gives the snapshot a new version of a table's definition, once. Clients that are attached
// see no change to that until the version rises.
func (c *commit) raiseVersion(table *Table) {
	if c.next.schemaVersion = c.version; !slices.Contains(c.redefined, table.ID) {
		c.redefined = append(c.redefined, table.ID)
		c.Exec("INSERT INTO ducklake_schema_versions VALUES (?, ?, ?)", c.next.ID, c.version, table.ID)
	}
}

// apply records one draft: its columns, the rows that go and come, and then our own tables.
func (c *commit) apply(ctx context.Context, s *staged) {
	inlined := c.define(s)
	if s.cleared {
		c.endFiles(ctx, s.Table, "true")
		c.note("deleted_from_table", s.Table)
		c.endInlined(s.Table, "true")
	}
	if len(s.removed.inlined) > 0 {
		c.endInlined(s.Table, "row_id IN ("+FormatIDs(slices.Collect(maps.Keys(s.removed.inlined)))+")")
	}
	c.removeFromFiles(ctx, s)
	first, end := c.add(s, inlined, c.partitioningOf(s.Table, s.repartitioned()))

	policy := s.Policy
	if s.Rebase {
		if policy.Base = c.txn.Snapshot.ID; s.Changed() {
			policy.Base = c.next.ID
		}
	}
	if s.Republish && s.Changed() {
		policy.Horizon = c.next.ID
	}
	if s.Stored == nil || !policy.equal(s.Stored.Policy) {
		c.savePolicy(s.ID, policy)
	}
	if c.account(s); s.Refill && s.Changed() {
		c.moveBase(s.ID, c.next.ID)
	}
	if !s.expired.IsZero() {
		c.Exec("DELETE FROM ducksplit_write WHERE table_id = ? AND freshness < ?", s.ID, s.expired.UnixMicro())
	}
	if !s.Convert && (s.Added() > 0 || s.Removed() > 0 && !s.trimmed) {
		c.Exec("INSERT INTO ducksplit_write VALUES (?, ?, ?, ?, ?)", s.ID, c.next.ID, c.txn.Freshness.UnixMicro(), first, end)
	}
}

// endFiles ends a table's data files that meet a condition, and their delete files. Other clients take
// that to delete every row that is not in those, so no deletes are left inlined.
func (c *commit) endFiles(ctx context.Context, table *Table, condition string) {
	files := fmt.Sprintf("table_id = %d AND end_snapshot IS NULL AND %s", table.ID, condition)
	c.fileInlinedDeletes(ctx, table, files)
	c.Exec("UPDATE ducklake_delete_file SET end_snapshot = ? WHERE end_snapshot IS NULL AND data_file_id IN (SELECT data_file_id FROM ducklake_data_file WHERE "+files+")", c.next.ID)
	c.Exec("UPDATE ducklake_data_file SET end_snapshot = ? WHERE "+files, c.next.ID)
}

// endInlined ends a table's inlined rows that meet a condition.
func (c *commit) endInlined(table *Table, condition string) {
	for _, in := range c.inlinedTables(table.ID) {
		c.Exec("UPDATE "+in.quoted()+c.Inlined(" SET end_snapshot = ? WHERE end_snapshot IS NULL AND "+condition), c.next.ID)
	}
	c.note("inlined_delete", table)
}

func (c *commit) removeFromFiles(ctx context.Context, s *staged) {
	ids := s.removed.files()
	if len(ids) == 0 {
		return
	}
	if !s.inlineDeletes {
		for _, f := range c.Files(s.Table, "f.data_file_id IN ("+FormatIDs(ids)+")") {
			c.replaceDeletes(ctx, s.Table, f, s.removed.bitmaps[f.ID])
		}
		return
	}
	name := InlinedDeletesTable(s.ID)
	c.Exec("CREATE TABLE IF NOT EXISTS " + name + "(file_id BIGINT, row_id BIGINT, begin_snapshot BIGINT)")
	c.Index(name, "file", "(file_id)")
	c.Index(name, "begun", "(begin_snapshot)")
	for _, id := range ids {
		for position := range s.removed.bitmaps[id].All() {
			c.Exec("INSERT INTO "+name+" VALUES (?, ?, ?)", id, position, c.next.ID)
		}
	}
	c.note("inlined_delete", s.Table)
}

// replaceDeletes adds positions to a data file's delete file, or ends it if none would be left.
func (c *commit) replaceDeletes(ctx context.Context, table *Table, f *StoredFile, removed datafile.Bitmap) {
	deletions, err := c.txn.lake.filedDeletions(ctx, f)
	if c.Fail(err) {
		return
	}
	if c.note("deleted_from_table", table); int64(len(deletions)+len(f.InlinedDeletes))+removed.Count() == f.Rows {
		c.endFiles(ctx, table, fmt.Sprint("data_file_id = ", f.ID))
		return
	}
	for position := range removed.All() {
		deletions = append(deletions, datafile.Deletion{Position: position, Snapshot: c.next.ID})
	}
	c.saveDeletes(ctx, table, f, deletions)
}

// totals is a table's row of ducklake_table_stats. Its records are all that were ever written.
type totals struct {
	records, nextRowID, bytes int64
	found                     bool
}

func (t Tx) tableStats(table int64) (s totals) {
	s.found = t.One("SELECT record_count, next_row_id, file_size_bytes FROM ducklake_table_stats WHERE table_id = ?", []any{table}, &s.records, &s.nextRowID, &s.bytes)
	return s
}

// NextRowID returns the id that a table gives its next new row.
func (t Tx) NextRowID(table int64) int64 { return t.tableStats(table).nextRowID }

// add records the added rows, and returns the range of the ids that it gave out.
func (c *commit) add(s *staged, inlined string, partitioning int64) (first, end int64) {
	old := c.tableStats(s.ID)
	if first, end = old.nextRowID, old.nextRowID; s.Added() == 0 {
		return first, end
	}
	if s.files == nil {
		c.fileID() // which is how attached clients learn of new statistics
		c.insertInlined(inlined, s.Table, s.inlined, c.next.ID, &end)
		c.note("inlined_insert", s.Table)
	} else if s.firstRowID >= 0 && s.firstRowID != first {
		c.Fail(fmt.Errorf("table %s: %w", s.Name, catalogdb.ErrConflict))
	}
	bytes := old.bytes
	for _, f := range s.files {
		f.begin, f.firstRowID = c.next.ID, sql.NullInt64{Int64: end, Valid: true}
		c.addFile(s.Table, partitioning, f, Latest)
		c.note("inserted_into_table", s.Table)
		// Every row counts, so that the ranges of files never overlap.
		end, bytes = end+f.rows, bytes+f.size
	}
	c.widenTableStats(s.Table, s.stats, first == 0 && old.records == 0)
	save := "UPDATE ducklake_table_stats SET record_count = ?, next_row_id = ?, file_size_bytes = ? WHERE table_id = ?"
	if !old.found {
		save = "INSERT INTO ducklake_table_stats(record_count, next_row_id, file_size_bytes, table_id) VALUES (?, ?, ?, ?)"
	}
	c.Exec(save, old.records+s.Added(), end, bytes, s.ID)
	return first, end
}
