package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Draft is a table as a transaction sees it: the rows of its snapshot, less some, plus some that
// DuckDB holds. The embedded Table has the columns and the policy that the commit will give it.
type Draft struct {
	*Table
	// Stored is the table at the transaction's snapshot, or nil for a new one.
	Stored *Table
	// Blind is set while the draft relies on none of the table's rows, so that it does not conflict
	// with other changes to them.
	Blind bool
	// Order is the layout of a new file.
	Order Layout
	// Rebase makes the commit the table's base, and Republish its horizon.
	Rebase, Republish bool
	// Redefine makes the commit an alteration of the table, even if its columns stay as they are.
	Redefine bool
	// Refill says that it gives new columns values in old rows, which the table's base must have too. Convert says
	// that this is all it does to the rows, and so is no write for the table's retention to count.
	Refill, Convert bool
	// After a commit that has changed a merge table, Backlog is the table's, and Filed says that the
	// commit added a data file.
	Backlog Backlog
	Filed   bool

	txn     *Txn
	removed addresses
	// cleared removes every stored row.
	cleared bool
	batches []batch
	// expired is the freshness before which the records of writes go.
	expired time.Time
	// trimmed is set if their rows go too, which is no write of its own.
	trimmed bool
}

// batch is added rows. Its relation has row_id, which is NULL for a new row, and the columns.
type batch struct {
	sql     string
	columns []schema.Column
	rows    int64
	// texts, if not nil, is the same rows as the catalog would hold them.
	texts [][]sql.NullString
}

// Added returns the number of rows that the commit will write.
func (d *Draft) Added() (count int64) {
	for i, p := range d.batches {
		count += p.rows - d.removed.bitmaps[int64(firstBatch-i)].Count()
	}
	return count
}

// Removed returns the number of stored rows that Remove has taken out.
func (d *Draft) Removed() int64 { return d.removed.inFiles() + int64(len(d.removed.inlined)) }

// Altered reports whether the commit will create the table or change its definition.
func (d *Draft) Altered() bool {
	return d.Stored == nil || d.Redefine || d.renamed() || d.repartitioned() || !sameColumns(d.Columns, d.Stored.Columns)
}

// Changed reports whether the draft needs a snapshot.
func (d *Draft) Changed() bool { return d.Altered() || d.cleared || d.Added() > 0 || d.Removed() > 0 }

// Reset forgets all changes to the table's rows and columns.
func (d *Draft) Reset() {
	d.removed, d.cleared, d.batches, d.Columns, d.Republish = addresses{}, false, nil, nil, false
	if d.Stored != nil {
		d.Columns = slices.Clone(d.Stored.Columns)
	}
}

// Clear removes every row, without reading any.
func (d *Draft) Clear() {
	d.removed, d.cleared, d.batches, d.Blind = addresses{}, d.Stored != nil, nil, false
}

// Add adds the rows of a query, which must give the same ones until the transaction ends. It has a
// row id, or NULL for a new row, and then the draft's columns. texts, if not nil, is the same rows
// from duck.Held.Spell. If they are then inlined, the commit runs no statement on DuckDB.
func (d *Draft) Add(query string, rows int64, texts [][]sql.NullString) {
	if rows > 0 {
		d.batches = append(d.batches, batch{fmt.Sprintf("(%s) p(row_id, %s)", query, schema.Refs(d.Columns)), slices.Clone(d.Columns), rows, texts})
	}
}

// RemoveRow removes the row at an address.
func (d *Draft) RemoveRow(source, position int64) {
	d.Blind = false
	d.removed.add(source, position)
}

// Remove removes the rows whose addresses a query gives, and returns how many it gave. The query may
// read the draft's Rows, which later removals do not change.
func (d *Draft) Remove(ctx context.Context, query string) (count int64, err error) {
	d.Blind = false
	err = d.txn.Scope.Pairs(ctx, query, func(source, position int64) { d.removed.add(source, position); count++ })
	return count, err
}

// stored returns the rows of the snapshot that the draft has removed, or those that it has not.
func (d *Draft) stored(ctx context.Context, probe *Probe, removed bool) (*Contents, error) {
	c := &Contents{Columns: d.Columns}
	if d.Stored == nil || d.cleared {
		return c, nil
	}
	all, err := d.txn.lake.contents(ctx, d.Stored, probe)
	if err == nil {
		err = d.checkAddresses(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range all.Files {
		if gone := d.removed.bitmaps[f.ID]; removed {
			f.Deleted = gone.Complement(f.Rows)
		} else if gone != nil {
			f.Deleted = f.Deleted.Or(gone, f.Rows)
		}
		if f.Live() > 0 {
			c.Files = append(c.Files, f)
		}
	}
	for _, in := range all.Inlined {
		in.Rows = slices.DeleteFunc(in.Rows, func(row []sql.NullString) bool { return d.removed.inlined[schema.ParseInt(row[0])] != removed })
		c.Inlined = append(c.Inlined, in)
	}
	return c, nil
}

// Rows returns a relation of the draft's rows, in the form of Contents.SQL, and their number. A probe
// may be nil.
func (d *Draft) Rows(ctx context.Context, scope *duck.Scope, probe *Probe) (string, int64, error) {
	c, err := d.stored(ctx, probe, false)
	if err != nil {
		return "", 0, err
	}
	return union(append(c.branches(scope), d.addedBranches(scope)...), d.Columns), c.Count() + d.Added(), nil
}

func (d *Draft) addedBranches(scope *duck.Scope) (branches []string) {
	for i, p := range d.batches {
		source := int64(firstBatch - i)
		branch := selectRows(strconv.FormatInt(source, 10), "row_number() OVER () - 1", "row_id", d.Columns, func(c schema.Column) string {
			at := schema.FindID(p.columns, c.ID)
			if at < 0 {
				return c.InitialSQL()
			}
			return c.Type.From(p.columns[at].Type, c.Ref())
		}) + " FROM " + p.sql
		if gone := slices.Clone(d.removed.bitmaps[source]); gone != nil {
			branch = fmt.Sprintf("SELECT * FROM (%s) WHERE %s", branch, scope.Ask(func(_, positions []int64, kept []bool) {
				for i, position := range positions {
					kept[i] = !gone.Has(position)
				}
			}, "0", "pos"))
		}
		branches = append(branches, branch)
	}
	return branches
}

// Consolidate pairs the rows that the draft adds with those that it removes, by key or else by value.
// An equal pair is no change, and in any other the new row takes the old one's id. It returns the
// number of added rows that take the place of a removed one.
func (d *Draft) Consolidate(ctx context.Context, key []schema.Column) (updated int64, err error) {
	if d.Added() == 0 || d.Removed() == 0 {
		return 0, nil
	}
	scope := d.txn.lake.NewScope()
	defer scope.Close()
	removed, err := d.stored(ctx, nil, true)
	if err != nil {
		return 0, err
	}
	if key == nil {
		key = d.Columns
	}
	numbered := func(relation string) string {
		return fmt.Sprintf("SELECT *, row_number() OVER (PARTITION BY %s ORDER BY row_id, pos) AS nth FROM %s", schema.Refs(key), relation)
	}
	// c0 and c1 are the address of an equal row, c2 the id, and c3 whether that id was removed.
	pairs, err := d.txn.Scope.Hold(ctx, fmt.Sprintf(`WITH gone AS (%s),
		paired AS (SELECT n.*, o.source AS old_source, o.pos AS old_pos, o.row_id AS old_id, o.nth IS NOT NULL AND %s AS equal
			FROM (%s) n LEFT JOIN gone o ON n.nth = o.nth AND %s),
		identified AS (SELECT *, coalesce(old_id, CASE WHEN row_id NOT IN (SELECT old_id FROM paired WHERE old_id IS NOT NULL) THEN row_id END) AS id FROM paired)
		SELECT CASE WHEN equal THEN old_source END, old_pos, id, coalesce(id IN (SELECT row_id FROM gone), false), %s FROM identified ORDER BY source DESC, pos`,
		numbered(removed.SQL(scope)), schema.Same("n", "o", d.Columns), numbered(union(d.addedBranches(scope), d.Columns)), schema.Same("n", "o", key), schema.Refs(d.Columns)))
	if err != nil {
		return 0, err
	}
	left := pairs.Count
	err = scope.Pairs(ctx, fmt.Sprintf("SELECT coalesce(c0, 0), CASE WHEN c0 IS NULL THEN -1 ELSE c1 END FROM %s WHERE c3", pairs.From), func(source, position int64) {
		if position < 0 {
			updated++
			return
		}
		d.removed.remove(source, position)
		left--
	})
	for i := range d.batches {
		delete(d.removed.bitmaps, int64(firstBatch-i))
	}
	d.batches = nil
	d.Add("SELECT * EXCLUDE (c0, c1, c3) FROM "+pairs.From+" WHERE c0 IS NULL", left, nil)
	return updated, err
}
