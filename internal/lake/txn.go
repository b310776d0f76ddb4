package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// claimFiles fails a commit whose files have been taken for orphans.
func (x *Txn) claimFiles(ctx context.Context, t Tx) {
	for _, file := range x.written {
		var err error
		if t.Finds("SELECT 1 FROM ducksplit_orphan WHERE name = ?", path.Base(file)) {
			err = fs.ErrNotExist
		} else if t.Err == nil {
			_, err = x.lake.Store.Stat(ctx, file)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s was deleted before its commit: %w", file, catalogdb.ErrConflict)
		}
		t.Fail(err)
	}
}

// Txn is a transaction on one snapshot of a lake. One goroutine uses it at a time.
type Txn struct {
	// Snapshot is what it reads.
	Snapshot Snapshot
	// Tables are those of the snapshot, and then those that it creates.
	Tables []*Table
	// Drafts are those that Draft and Create have made, and Scope holds their rows.
	Drafts []*Draft
	Scope  *duck.Scope
	// Dropped are the tables that it ends.
	Dropped []*Table
	// Author, Message and Extra go into its snapshot, and Freshness into the records of its writes.
	Author, Message, Extra string
	Freshness              time.Time
	// Step, if not nil, is saved with the commit, and has any new snapshot added to its attempts.
	Step *Step
	// MovedSteps are the records of other steps that the commit renames, or forgets.
	MovedSteps []StepMove

	lake *Lake
	// written holds the files that must go if the commit fails.
	written []string
}

// Begin starts a transaction on a snapshot, or the Latest. The caller closes it.
func (l *Lake) Begin(ctx context.Context, snapshot int64) (*Txn, error) {
	x := &Txn{lake: l, Scope: l.NewScope()}
	return x, l.Read(ctx, func(t Tx) {
		x.Snapshot = t.snapshot(snapshot)
		x.Tables = l.tables(t, x.Snapshot.ID)
	})
}

// Close releases the transaction, committed or not.
func (x *Txn) Close() { x.Scope.Close() }

// Draft returns the draft of the table that has a name, in any case.
func (x *Txn) Draft(ctx context.Context, name string) (*Draft, error) {
	stored, err := Require(x.Tables, name)
	if err != nil {
		return nil, err
	}
	for _, d := range x.Drafts {
		if d.Table == stored || d.Stored == stored {
			return d, nil
		}
	}
	if err := x.lake.Describe(ctx, stored); err != nil {
		return nil, err
	}
	d := &Draft{Table: new(*stored), Stored: stored, Blind: true, txn: x}
	d.Reset()
	x.Drafts = append(x.Drafts, d)
	return d, nil
}

// Create returns the draft of a new table without columns. Its name may start with that of a schema, which the
// commit makes if need be.
func (x *Txn) Create(ctx context.Context, name string) (*Draft, error) {
	if err := checkTableName(name); err != nil {
		return nil, err
	}
	table := &Table{ID: -1, Snapshot: x.Snapshot.ID}
	if err := x.lake.Read(ctx, func(t Tx) { table.schema, table.name = x.lake.placeOf(t, x.Snapshot.ID, name) }); err != nil {
		return nil, err
	}
	for _, other := range x.Tables {
		if sqltext.SameName(other.schema.name, table.schema.name) { // which may be new
			table.schema = other.schema
		}
	}
	table.Name, table.path = table.schema.qualify(table.name), table.schema.path+folderFor(table.name)
	d := &Draft{Table: table, txn: x}
	x.Drafts, x.Tables = append(x.Drafts, d), append(x.Tables, table)
	return d, nil
}

func checkTableName(name string) error {
	if strings.Trim(name, ". ") == "" || !utf8.ValidString(name) || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a table cannot be called %q: use a name that is not a path", name)
	}
	return nil
}

// folderFor returns the folder of a new table or schema.
func folderFor(name string) string {
	if !plainName.MatchString(name) {
		name = uuid.NewString()
	}
	return name + "/"
}

// plainName matches the names that serve as a folder's on any file system.
var plainName = regexp.MustCompile(`^[\w-]{1,128}$`)

// Changed reports whether a commit would make a snapshot.
func (x *Txn) Changed() bool {
	return len(x.Dropped) > 0 || slices.ContainsFunc(x.Drafts, (*Draft).Changed)
}

// Rehearse fails as a commit would for what the lake and its tables declare, and writes nothing.
func (x *Txn) Rehearse(ctx context.Context) error {
	for _, d := range x.Drafts {
		if err := d.checkDeclarations(ctx); err != nil {
			return fmt.Errorf("table %s: %w", d.Name, err)
		}
	}
	return nil
}

// Commit makes the drafts and the step durable together. It returns the new snapshot, or the one
// that the transaction read if no draft needs one. After a failure the lake is as it was, unless
// the catalog failed at the very commit, which may then have happened.
func (x *Txn) Commit(ctx context.Context) (snapshot Snapshot, err error) {
	if err := x.Rehearse(ctx); err != nil {
		return snapshot, err
	}
	var all []*staged
	for _, d := range x.Drafts {
		if !d.Changed() && d.Policy.equal(d.Stored.Policy) && d.expired.IsZero() {
			continue
		}
		s, err := x.stage(ctx, d)
		if err != nil {
			return snapshot, x.abandon(ctx, fmt.Errorf("table %s: %w", d.Name, err))
		}
		all = append(all, s)
	}
	if len(all)+len(x.Dropped)+len(x.MovedSteps) == 0 && x.Step == nil {
		return x.Snapshot, nil
	}
	err = x.lake.WriteExtended(ctx, func(t Tx) { snapshot = x.record(ctx, t, all) })
	return snapshot, x.abandon(ctx, err)
}

// abandon removes the files of a commit that has surely failed.
func (x *Txn) abandon(ctx context.Context, err error) error {
	if err != nil && !errors.Is(err, catalogdb.ErrUncertain) {
		for _, path := range x.written {
			err = errors.Join(err, x.lake.Store.Remove(context.WithoutCancel(ctx), path))
		}
	}
	return err
}
