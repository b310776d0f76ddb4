package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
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
	// Author, Message and Extra go into its snapshot, and Freshness into the records of its writes.
	Author, Message, Extra string
	Freshness              time.Time
	// Step, if not nil, is saved with the commit, and has any new snapshot added to its attempts.
	Step *Step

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
	for _, d := range x.Drafts {
		if sqltext.SameName(d.Name, name) {
			return d, nil
		}
	}
	stored, err := Require(x.Tables, name)
	if err != nil {
		return nil, err
	}
	if err := x.lake.Describe(ctx, stored); err != nil {
		return nil, err
	}
	d := &Draft{Table: new(*stored), Stored: stored, Blind: true, txn: x}
	d.Reset()
	x.Drafts = append(x.Drafts, d)
	return d, nil
}

// Create returns the draft of a new table without columns, in the schema main.
func (x *Txn) Create(ctx context.Context, name string) (*Draft, error) {
	if strings.Trim(name, ". ") == "" || !utf8.ValidString(name) || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, fmt.Errorf("a table cannot be called %q: use a name that is not a path", name)
	}
	table := &Table{ID: -1, Name: name, Snapshot: x.Snapshot.ID, name: name, schema: namespace{name: "main"}}
	var relative bool
	err := x.lake.Read(ctx, func(t Tx) {
		if !t.One("SELECT schema_id, coalesce(path, ''), coalesce(path_is_relative, true) FROM ducklake_schema s WHERE schema_name = 'main' AND "+
			live("s", x.Snapshot.ID), nil, &table.schema.id, &table.schema.path, &relative) {
			t.Fail(fmt.Errorf("the schema main was %w", catalogdb.ErrNotFound))
		}
	})
	if err != nil {
		return nil, err
	}
	table.schema.path = Resolve(x.lake.DataPath, table.schema.path, relative)
	if table.path = table.schema.path + name + "/"; !plainName.MatchString(name) {
		table.path = table.schema.path + uuid.NewString() + "/"
	}
	d := &Draft{Table: table, txn: x}
	x.Drafts, x.Tables = append(x.Drafts, d), append(x.Tables, table)
	return d, nil
}

// plainName matches the names that serve as a folder's on any file system.
var plainName = regexp.MustCompile(`^[\w-]{1,128}$`)

// Commit makes the drafts and the step durable together. It returns the new snapshot, or the one
// that the transaction read if no draft needs one. After a failure the lake is as it was, unless
// the catalog failed at the very commit, which may then have happened.
func (x *Txn) Commit(ctx context.Context) (snapshot Snapshot, err error) {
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
	if len(all) == 0 && x.Step == nil {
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
