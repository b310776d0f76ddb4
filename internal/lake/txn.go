package lake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/host"
)

// Txn is a transaction on one snapshot of a lake. One goroutine uses it at a time.
type Txn struct {
	// Snapshot is what it reads.
	Snapshot Snapshot
	// Tables are those of the snapshot, and then those that it creates.
	Tables []*Table
	// Scope holds the rows of its drafts.
	Scope *host.Scope
	// Author, Message and Extra go into its snapshot, and Freshness into the records of its writes.
	Author, Message, Extra string
	Freshness              time.Time
	// Step, if not nil, is saved with the commit, and has any new snapshot added to its attempts.
	Step *Step

	lake   *Lake
	drafts []*Draft
	// written holds the files that must go if the commit fails.
	written []string
}

// Begin starts a transaction on a snapshot, or the Latest. The caller closes it.
func (l *Lake) Begin(ctx context.Context, snapshot int64) (*Txn, error) {
	x := &Txn{lake: l, Scope: l.NewScope()}
	return x, l.catalog.read(ctx, func(t *tx) {
		x.Snapshot = t.snapshot(snapshot)
		x.Tables = l.tables(t, x.Snapshot.ID)
	})
}

// Close releases the transaction, committed or not.
func (x *Txn) Close() { x.Scope.Close() }

// Drafts returns the drafts that Draft and Create have made.
func (x *Txn) Drafts() []*Draft { return x.drafts }

// Draft returns the draft of the table that has a name, in any case.
func (x *Txn) Draft(ctx context.Context, name string) (*Draft, error) {
	for _, d := range x.drafts {
		if SameName(d.Name, name) {
			return d, nil
		}
	}
	stored := Lookup(x.Tables, name)
	if stored == nil {
		return nil, NoTable(x.Tables, name)
	}
	if err := x.lake.Describe(ctx, stored); err != nil {
		return nil, err
	}
	d := &Draft{Table: new(*stored), Stored: stored, Blind: true, txn: x}
	d.Reset()
	x.drafts = append(x.drafts, d)
	return d, nil
}

// Create returns the draft of a new table without columns, in the schema main.
func (x *Txn) Create(ctx context.Context, name string) (*Draft, error) {
	if strings.Trim(name, ". ") == "" || !utf8.ValidString(name) || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, fmt.Errorf("a table cannot be called %q: use a name that is not a path", name)
	}
	table := &Table{ID: -1, Name: name, Snapshot: x.Snapshot.ID, name: name, schema: schema{name: "main"}}
	var relative bool
	err := x.lake.catalog.read(ctx, func(t *tx) {
		if !t.one("SELECT schema_id, coalesce(path, ''), coalesce(path_is_relative, true) FROM ducklake_schema s WHERE schema_name = 'main' AND "+
			live("s", x.Snapshot.ID), nil, &table.schema.id, &table.schema.path, &relative) {
			t.fail(fmt.Errorf("the schema main was %w", ErrNotFound))
		}
	})
	if err != nil {
		return nil, err
	}
	table.schema.path = resolve(x.lake.dataPath, table.schema.path, relative)
	if table.path = table.schema.path + name + "/"; !plainName.MatchString(name) {
		table.path = table.schema.path + uuid.NewString() + "/"
	}
	d := &Draft{Table: table, txn: x}
	x.drafts, x.Tables = append(x.drafts, d), append(x.Tables, table)
	return d, nil
}

// plainName matches the names that serve as a folder's on any file system.
var plainName = regexp.MustCompile(`^[\w-]{1,128}$`)

// staged is a draft whose rows are ready for the catalog transaction.
type staged struct {
	*Draft
	// The added rows are either in file or in inlined.
	file    *newFile
	inlined [][]sql.NullString
	stats   []stats
	// firstRowID is the id that the file's new rows start at, if it has a column of ids. Otherwise
	// it is negative, and they get theirs at the commit.
	firstRowID    int64
	inlineDeletes bool
}

// Commit makes the drafts and the step durable together. It returns the new snapshot, or the one
// that the transaction read if no draft needs one. After a failure the lake is as it was, unless
// the catalog failed at the very commit, which may then have happened.
func (x *Txn) Commit(ctx context.Context) (Snapshot, error) {
	snapshot, err := x.commit(ctx)
	if err != nil && !errors.Is(err, errUncertain) {
		for _, path := range x.written {
			err = errors.Join(err, x.lake.store.Remove(context.WithoutCancel(ctx), path))
		}
	}
	return snapshot, err
}

func (x *Txn) commit(ctx context.Context) (snapshot Snapshot, err error) {
	var all []*staged
	for _, d := range x.drafts {
		if !d.Changed() && d.Policy.equal(d.Stored.Policy) && d.expired.IsZero() {
			continue
		}
		s, err := x.stage(ctx, d)
		if err != nil {
			return snapshot, fmt.Errorf("table %s: %w", d.Name, err)
		}
		all = append(all, s)
	}
	if len(all) == 0 && x.Step == nil {
		return x.Snapshot, nil
	}
	if err := x.lake.catalog.extend(ctx); err != nil {
		return snapshot, err
	}
	err = x.lake.catalog.write(ctx, func(t *tx) { snapshot = x.record(ctx, t, all) })
	return snapshot, err
}

func (x *Txn) stage(ctx context.Context, d *Draft) (*staged, error) {
	s := &staged{Draft: d, firstRowID: -1}
	setting, err := x.lake.Setting(ctx, d.Table, InliningLimit)
	if err != nil {
		return nil, err
	}
	limit, err := strconv.ParseInt(setting, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("the setting %s: %w", InliningLimit, err)
	}
	inFiles, _ := d.removed.stored()
	s.inlineDeletes = inFiles < limit
	if d.Added() == 0 {
		return s, nil
	}
	if d.Added() >= limit || !inlinable(d.Columns) {
		return s, s.writeFile(ctx, union(d.addedBranches(x.Scope), d.Columns))
	}
	if p := d.parts[0]; len(d.parts) == 1 && p.texts != nil && p.rows == d.Added() && sameColumns(p.columns, d.Columns) {
		s.inlined = p.texts
	} else {
		s.inlined, err = x.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(row_id AS VARCHAR), %s FROM %s",
			commas(each(d.Columns, func(c Column) string { return c.Type.text(c.Ref()) })), union(d.addedBranches(x.Scope), d.Columns)))
	}
	for i, c := range d.Columns {
		s.stats = append(s.stats, statsOfTexts(c.Type, s.inlined, 1+i))
	}
	return s, err
}

// defaultRowGroupRows is DuckDB's own.
const defaultRowGroupRows = 122880

// writeFile writes the added rows as one data file.
func (s *staged) writeFile(ctx context.Context, rows string) error {
	x, count := s.txn, s.Added()
	aggregates, err := x.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(count(row_id) AS VARCHAR), %s FROM %s", commas(each(s.Columns, statsSQL)), rows))
	if err != nil {
		return err
	}
	for four := range slices.Chunk(aggregates[0][1:], 4) {
		s.stats = append(s.stats, parseStats(four, count))
	}
	columns := s.Columns
	values := each(columns, func(c Column) string {
		if c.Type.scalar().bits > 64 {
			return fmt.Sprintf("CAST(%s AS %s) AS %s", c.Ref(), wideInteger, host.QuoteName(c.Name))
		}
		return c.Ref() + " AS " + host.QuoteName(c.Name)
	})
	if s.Order != nil {
		rows = fmt.Sprintf("(FROM %s ORDER BY %s)", rows, Refs(s.Order))
	}
	if aggregates[0][0].String != "0" {
		// Such a draft is not blind, so the commit fails if another takes these ids first.
		if err := x.lake.catalog.read(ctx, func(t *tx) { s.firstRowID = t.tableStats(s.ID).nextRowID }); err != nil {
			return err
		}
		s.Blind, columns = false, append(slices.Clip(columns), rowIDColumn)
		values = append(values, fmt.Sprintf("coalesce(row_id, %d + count(CASE WHEN row_id IS NULL THEN 1 END) OVER (ROWS UNBOUNDED PRECEDING)) AS %s",
			s.firstRowID-1, rowIDColumn.Name))
	}
	s.file, err = x.put(ctx, s.Table, "", func(local string) error {
		return x.Scope.Exec(ctx, fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (FORMAT parquet, FIELD_IDS {%s}, ROW_GROUP_SIZE %d)",
			commas(values), rows, host.QuoteText(local), fieldIDs(columns), cmp.Or(s.RowGroupRows, defaultRowGroupRows)))
	})
	return err
}

func fieldIDs(columns []Column) string {
	return commas(each(columns, func(c Column) string {
		if len(c.Type.Fields) == 0 {
			return fmt.Sprintf("%s: %d", host.QuoteName(c.Name), c.ID)
		}
		return fmt.Sprintf("%s: {__duckdb_field_id: %d, %s}", host.QuoteName(c.Name), c.ID, fieldIDs(c.Type.Fields))
	}))
}

// put writes a new file of a table, durably.
func (x *Txn) put(ctx context.Context, table *Table, suffix string, write func(local string) error) (*newFile, error) {
	id, err := uuid.NewV7()
	if err != nil {
		return nil, err
	}
	f := &newFile{name: "ducklake-" + id.String() + suffix + ".parquet"}
	x.written = append(x.written, table.path+f.name)
	return f, x.lake.store.Put(ctx, table.path+f.name, func(local string) error {
		if err := write(local); err != nil {
			return err
		}
		return f.measure(local)
	})
}
