package trickle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// WriteOptions configure a write. One that does not apply to it is an error.
type WriteOptions struct {
	// Key names the columns that identify a row. The table remembers it, so later writes may leave it
	// out. Replace and Update take none.
	Key []string
	// SkipKeyCheck has Append trust that its keys are new.
	SkipKeyCheck bool
	// AllowEmpty lets Merge and Replace take a File or a Stream that has no rows, and so empty the table.
	AllowEmpty bool
	// AllowMissingColumns lets Merge take an input that lacks some of the table's columns, which become
	// NULL in every row. It lets Append, and Upsert of a file, take one that also has new columns.
	AllowMissingColumns bool
	// SoftDelete names a BOOLEAN column, which is added if need be. Merge then keeps a row that has
	// vanished, with that column true. The table remembers it, so later merges may leave it out.
	SoftDelete string
	// NoSoftDelete has Merge end soft deletes. The marked rows that its input lacks are deleted.
	NoSoftDelete bool
	// RetainRuns and RetainFor, if not zero, let go of changes beyond the last so many runs that made
	// any, and of those whose freshness is more than so long before this run's. An append table
	// loses their rows. A consumer that had not read them gets a full delta.
	RetainRuns int
	RetainFor  time.Duration
	// ClusterBy names the columns that order a merge table's base from its next compaction on, or the
	// rows that this write gives a plain table. One column is sorted. More are interleaved, the most
	// important first. The table remembers it, with NoInterleave and ClusterBits, until a write gives
	// another or NoCluster.
	ClusterBy []string
	// NoCluster ends the clustering: a base returns to key order, and a plain table keeps its input's.
	NoCluster bool
	// NoInterleave sorts by the columns of ClusterBy, which serves filters on the first alone.
	NoInterleave bool
	// ClusterBits, if not zero, fixes the precision of interleaving, up to 64.
	ClusterBits int
	// RowGroupRows, if not zero, is the size of the row groups in the table's new files. The table
	// remembers it.
	RowGroupRows int
	// PartitionBy gives each partition files of its own. A key is a column, "year(column)", "month(column)",
	// "day(column)", "hour(column)" or "bucket(N, column)". The table remembers them, until a write gives others or
	// NoPartition. If they are new to a table that has rows, it is compacted after the commit.
	PartitionBy []string
	// NoPartition ends the partitioning.
	NoPartition bool
	// MaxDeletes, if not nil, has a write that would remove more rows fail with ErrTooManyDeletes.
	MaxDeletes *DeleteLimit
}

// Result is what a write did. In a retry it is the difference from what the last attempt left.
type Result struct {
	// Changed says that the table's rows or columns differ. If no write's do, there is no snapshot.
	Changed bool
	// Inserted, Updated and Deleted count rows. A soft delete counts as a delete, and the row's
	// return as an insert.
	Inserted, Updated, Deleted int64
}

// write is one change to a table, in progress.
type write struct {
	*lake.Draft
	run        *Run
	verb, name string
	opts       WriteOptions
	// scope holds what is needed only until the write returns.
	scope *duck.Scope
	// columns are the table's before the write, and layered says that its draft had changes then.
	columns []schema.Column
	layered bool
	// mistyped is set when DuckDB is about to refuse a value of the input for its type.
	mistyped atomic.Bool
	// had counts the table's rows before the write, if its limit is a percentage. kept counts those of the
	// deleted rows that it inserts again.
	had, kept int64
	Result
}

// write makes a change, and ends the run if it fails halfway.
func (r *Run) write(ctx context.Context, verb, table string, opts WriteOptions, change func(*write) error) (Result, error) {
	if r.err != nil {
		return Result{}, r.err
	}
	w := &write{run: r, verb: verb, name: table, opts: opts, scope: r.lake.NewScope()}
	defer w.scope.Close()
	err := opts.check(verb)
	if err == nil {
		err = change(w)
	}
	if err == nil && kindsOf[verb] != nil {
		err = w.declare()
	}
	if err == nil {
		err = w.finish(ctx)
	}
	if err == nil {
		err = w.checkDeletes()
	}
	if err != nil {
		if w.mistyped.Load() || errors.Is(err, textfile.ErrMisfit) {
			err = typeError{err}
		}
		r.err = &WriteError{verb, table, err}
		return Result{}, r.err
	}
	return w.Result, nil
}

// The verbs, as errors give them.
const (
	replacing = "replace"
	appending = "append to"
	merging   = "merge into"
	upserting = "upsert into"
	deleting  = "delete from"
	updating  = "update"
	adding    = "add a column to"
	altering  = "alter"
	renaming  = "rename"
	dropping  = "drop"
	restoring = "restore"
)

// kindsOf has the kinds of table that each write of rows is for. The other verbs are for any.
var kindsOf = map[string][]Kind{
	replacing: {Plain}, appending: {Append}, merging: {Merge},
	upserting: {Merge, Plain}, deleting: {Merge, Plain}, updating: {Merge, Plain},
}

func (o WriteOptions) check(verb string) error {
	switch {
	case o.RetainRuns < 0 || o.RetainFor < 0 || o.RowGroupRows < 0:
		return errors.New("the retention and the rows of a row group may not be negative")
	case (o.SoftDelete != "" || o.NoSoftDelete) && verb != merging:
		return errors.New("only a merge starts or ends soft deletes")
	case o.SoftDelete != "" && o.NoSoftDelete:
		return errors.New("a merge cannot both start and end soft deletes")
	case len(o.ClusterBy) > 0 && o.NoCluster:
		return errors.New("a write cannot both start and end clustering")
	case len(o.PartitionBy) > 0 && o.NoPartition:
		return errors.New("a write cannot both start and end partitioning")
	case o.MaxDeletes != nil && !o.MaxDeletes.valid():
		return errors.New("a limit on deletes is a number of rows that is not negative, or a percentage from 0 to 100")
	case o.AllowEmpty && verb != merging && verb != replacing:
		return errors.New("only a merge or a replacement refuses an empty input")
	case o.AllowMissingColumns && verb != merging && verb != appending && verb != upserting:
		return errors.New("only a merge, an append or an upsert refuses an input for a missing column")
	case o.SkipKeyCheck && verb != appending:
		return errors.New("only an append can skip the check of its key")
	case len(o.Key) > 0 && (verb == replacing || verb == updating):
		return errors.New("this write takes no key")
	case len(o.ClusterBy) > 0 && verb == appending:
		return errors.New("an append table keeps the order of its rows, and cannot be clustered")
	case o.NoInterleave && len(o.ClusterBy) == 0:
		return errors.New("there are no columns to sort by; name those to cluster by")
	case o.ClusterBits != 0 && (o.NoInterleave || len(o.ClusterBy) < 2):
		return errors.New("cluster bits are only for interleaving two columns or more")
	}
	return nil
}

// declare gives the table as much of a layout as the write has. It keeps the rest.
func (w *write) declare() error {
	layout := lake.Layout{Sort: w.opts.NoInterleave || len(w.opts.ClusterBy) == 1, Bits: w.opts.ClusterBits}
	if len(w.opts.ClusterBy) == 0 && !w.opts.NoCluster {
		layout = w.Policy.Layout.Carry(w.columns, w.Columns)
	}
	layout.RowGroupRows = cmp.Or(w.opts.RowGroupRows, w.Policy.Layout.RowGroupRows)
	for _, name := range w.opts.ClusterBy {
		at := schema.Find(w.Columns, name)
		if at < 0 || slices.Contains(layout.Cluster, w.Columns[at].ID) {
			return fmt.Errorf("cannot cluster by %q: it is named twice, or is not one of the columns %s", name, sqltext.Commas(schema.Names(w.Columns)))
		}
		layout.Cluster = append(layout.Cluster, w.Columns[at].ID)
	}
	if w.Policy.Layout, w.Order = layout, layout; Kind(w.Policy.Kind) == Merge {
		w.Order = w.KeyOrder() // which is what the next merge reads fastest
	}
	if w.verb == replacing {
		w.run.reordered[w.Draft] = reorders(w.Draft)
	}
	if len(w.opts.PartitionBy) > 0 || w.opts.NoPartition {
		changed, err := w.Partition(w.opts.PartitionBy)
		if err != nil {
			return err
		}
		if w.Result.Changed = w.Result.Changed || changed; changed && w.Stored != nil && w.Partitioned() {
			w.run.reordered[w.Draft] = true
		}
	}
	return w.CheckLayout()
}

// open finds the table, which must be of a kind that the write is for, or of none. A write that brings
// rows makes it if need be.
func (w *write) open(ctx context.Context) (err error) {
	create := slices.Contains([]string{replacing, appending, merging, upserting, restoring}, w.verb)
	if table := lake.Lookup(w.run.txn.Tables, w.name); table != nil || !create {
		if table != nil && w.run.attempted(table) {
			if d, err := w.run.txn.Draft(ctx, w.name); err == nil && w.supersedes(d.Table) {
				w.run.undone[d] = true
			}
		}
		w.Draft, err = w.run.draft(ctx, w.name)
	} else if err = checkSuffix(w.name); err == nil {
		w.Draft, err = w.run.txn.Create(ctx, w.name)
	}
	if err != nil {
		return err
	}
	if err := w.checkByHand(); err != nil {
		return err
	}
	if kind := Kind(w.Policy.Kind); kind != "" && kindsOf[w.verb] != nil && !slices.Contains(kindsOf[w.verb], kind) {
		return &KindError{kind}
	}
	w.columns, w.layered = slices.Clone(w.Columns), w.Draft.Changed()
	return w.countBefore(ctx)
}

func checkSuffix(name string) error {
	if _, suffix := cutSuffix(name); suffix != "" {
		return fmt.Errorf("a table's name may not end in %s; choose another", suffix)
	}
	return nil
}

// target opens the table ahead of an input that depends on it, and returns its columns, or nil if it
// is new. A SELECT has to come first instead, to see the table without an attempt that is superseded.
func (w *write) target(ctx context.Context) ([]schema.Column, error) {
	if lake.Lookup(w.run.txn.Tables, w.name) == nil {
		return nil, nil
	}
	err := w.open(ctx)
	return w.columns, err
}

// supersedes reports whether the write has no need to undo an earlier attempt, since it gives the whole
// table. A merge undoes it if it can, so that rows which return have their ids.
func (w *write) supersedes(table *lake.Table) bool {
	return w.verb == replacing || w.verb == merging && w.run.lapsed != nil && w.opts.SoftDelete == "" && (flagOf(table) == nil || w.opts.NoSoftDelete)
}

// claim gives the table a kind, unless it has one.
func (w *write) claim(kind Kind) {
	if w.Policy.Kind == "" {
		w.Policy.Kind, w.Rebase = string(kind), kind == Merge
	}
}

// finish applies the retention, and completes the result.
func (w *write) finish(ctx context.Context) error {
	kind := Kind(w.Policy.Kind)
	w.Convert = w.Convert && w.Inserted+w.Updated+w.Deleted == 0
	if w.opts.RetainRuns > 0 || w.opts.RetainFor > 0 {
		var before time.Time
		if w.opts.RetainFor > 0 {
			before = w.run.Freshness().Add(-w.opts.RetainFor)
		}
		trimmed, err := w.Expire(ctx, before, w.opts.RetainRuns, kind == Append)
		if err != nil {
			return err
		}
		w.Deleted += trimmed
	}
	if w.run.undone[w.Draft] && !w.Republish {
		updated, err := w.Consolidate(ctx, w.Key())
		w.Result = Result{w.Draft.Changed(), w.Added() - updated, updated, w.Removed() - updated}
		delete(w.run.layered, w.Draft)
		return err
	}
	if w.layered {
		w.run.layered[w.Draft] = true
	}
	w.Result.Changed = w.Result.Changed || w.Inserted+w.Updated+w.Deleted > 0 || len(w.Columns) != len(w.columns)
	return nil
}

// apply adds rows in the place of others, and returns the number of those. Each of the changes has
// the address and the id of the row that it replaces, or NULLs, and then the table's columns.
func (w *write) apply(ctx context.Context, changes duck.Held) (replaced int64, err error) {
	if w.Blind = false; changes.Count == 0 {
		return 0, nil
	}
	texts := changes.Spell()
	if texts == nil {
		replaced, err = w.Remove(ctx, "SELECT c0, c1 FROM "+changes.From+" WHERE c0 IS NOT NULL")
	}
	for i, row := range texts {
		if texts[i] = row[2 : 3+len(w.Columns)]; row[0].Valid {
			w.RemoveRow(schema.ParseInt(row[0]), schema.ParseInt(row[1]))
			replaced++
		}
	}
	w.Add("SELECT "+sqltext.Commas(sqltext.Numbered(3+len(w.Columns), sqltext.ColumnName)[2:])+" FROM "+changes.From, changes.Count, texts)
	return replaced, err
}
