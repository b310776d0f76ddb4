package trickle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// suffixes make the names of a table's other relations.
var suffixes = append([]string{lake.BaseSuffix, lake.StampedSuffix}, deltaSuffixes...)

// names gives SQL the tables of a transaction. Each that a statement may name becomes one of its
// common table expressions, so the database holds no state, and is free for other lakes and runs.
type names struct {
	lake *lake.Lake
	db   *catalog.DB
	txn  *lake.Txn
	// draft returns a table as the statement should see it.
	draft    func(context.Context, string) (*lake.Draft, error)
	deltas   map[*lake.Table]*Delta
	pipes    pipes
	splitter *splitter
	// views are those of the snapshot, once listed is set. within has those whose queries are being bound.
	views, within []*lake.View
	listed        bool
}

func newNames(l *Lake, txn *lake.Txn) names {
	return names{lake: l.lake, db: l.db, txn: txn, draft: txn.Draft, deltas: map[*lake.Table]*Delta{}, splitter: l.splitter}
}

// stored returns a table as the snapshot has it.
func (n *names) stored(ctx context.Context, name string) (*lake.Table, error) {
	d, err := n.txn.Draft(ctx, name)
	if err != nil {
		return nil, err
	}
	if d.Stored == nil {
		return nil, fmt.Errorf("table %s was %w before this run", name, ErrNotFound)
	}
	return d.Stored, nil
}

func (n *names) query(ctx context.Context, sql string) (*Rows, error) {
	scope := n.lake.NewScope()
	defer scope.Close()
	query, err := n.compute(ctx, scope, sql)
	if err != nil {
		return nil, err
	}
	return read(ctx, scope, query)
}

func read(ctx context.Context, scope *duck.Scope, query string) (*Rows, error) {
	rows, err := scope.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	return transfer.NewReader(rows)
}

// bind returns a caller's query with the tables that it names.
func (n *names) bind(ctx context.Context, scope *duck.Scope, sql string) (string, error) {
	statements, _ := sqlparse.Statements(sql)
	if len(statements) != 1 {
		return "", fmt.Errorf("expected one SELECT, and found %d statements", len(statements))
	}
	query, err := n.qualify(ctx, statements[0])
	if err != nil {
		return "", err
	}
	with, err := n.with(ctx, scope, query)
	if err != nil {
		return "", err
	}
	query, err = n.travel(ctx, scope, query)
	// On a line of its own, the caller's text is all that DuckDB's errors quote.
	return with + "SELECT * FROM (\n" + query + "\n)", err
}

// qualify has a piece of a caller's SQL read each table of a schema by one word. It lists the lake's views if it may read one.
func (n *names) qualify(ctx context.Context, sql string) (_ string, err error) {
	sql = sqlparse.RenameTables(sql, func(t sqlparse.TableName) string {
		name := strings.Join(t.Path, ".")
		if table, _ := n.find(name); table == nil && err == nil {
			err = n.listViews(ctx)
		}
		if len(t.Path) > 1 && (t.Past || n.knows(name)) { // an earlier snapshot may have other tables
			return name
		}
		return ""
	})
	return sql, err
}

func (n *names) listViews(ctx context.Context) (err error) {
	if !n.listed {
		n.views, err = n.lake.Views(ctx, n.txn.Snapshot.ID)
		n.listed = err == nil
	}
	return err
}

// knows reports whether a word refers to a table or a view.
func (n *names) knows(word string) bool {
	table, _ := n.find(word)
	return table != nil || lake.LookupView(n.views, word) != nil
}

// defineView returns a view's query with the tables that it names.
func (n *names) defineView(ctx context.Context, scope *duck.Scope, view *lake.View) (string, error) {
	if slices.Contains(n.within, view) {
		return "", lake.ErrViewCycle
	}
	n.within = append(n.within, view)
	defer func() { n.within = n.within[:len(n.within)-1] }()
	query, err := view.Query(func(name string) string {
		if !n.knows(name) {
			return ""
		}
		return name
	})
	if err != nil {
		return "", err
	}
	return n.bind(ctx, scope, query)
}

// with returns the WITH clause for a piece of a caller's SQL.
func (n *names) with(ctx context.Context, scope *duck.Scope, sql string) (string, error) {
	if strings.ContainsRune(sql, 0) {
		return "", errors.New("the SQL holds a NUL character")
	}
	var definitions []string
	defined := map[string]bool{}
	words, paths := catalog.Names(sql)
	read := sqlparse.TableNames(sql)
	for _, word := range words {
		var query string
		var err error
		view := lake.LookupView(n.views, word)
		switch table, suffix := n.find(word); {
		case defined[sqltext.Fold(word)], table != nil && table.ID < 0 && table.Columns == nil: // which is about to be derived
			continue
		case table != nil:
			query, err = n.define(ctx, scope, table, suffix, filtersOf(sql, read, word))
		case view != nil && !sqlparse.DefinesCTE(sql, word) && slices.ContainsFunc(read, func(t sqlparse.TableName) bool { return t.Path[0] == word && !t.Past }):
			query, err = n.defineView(ctx, scope, view)
		case !slices.Contains(paths, word):
			continue
		default:
			var f file
			if f, err = n.pipes.file(word); err == nil {
				query, err = f.open(ctx, n.db, scope, nil)
			}
			if errors.Is(err, os.ErrNotExist) {
				continue // it may be no path at all, and otherwise DuckDB reports it
			}
		}
		if err != nil {
			return "", fmt.Errorf("table %s: %w", word, err)
		}
		defined[sqltext.Fold(word)] = true
		definitions = append(definitions, sqltext.Name(word)+" AS NOT MATERIALIZED ("+query+")")
	}
	if definitions == nil {
		return "", nil
	}
	return "WITH " + sqltext.Commas(definitions) + " ", nil
}

// filtersOf returns the filters on a word, if SQL that reads some tables has it only as one of those, and as a qualifier.
func filtersOf(sql string, read []sqlparse.TableName, word string) []sqlparse.Filter {
	at := slices.IndexFunc(read, func(t sqlparse.TableName) bool { return len(t.Path) == 1 && sqltext.SameName(t.Path[0], word) })
	if at < 0 {
		return nil
	}
	for c := sqlparse.NewCursor(sql); c.More(); {
		t := c.Next()
		if t.Is("query", "query_table") || t.IsName() && t != read[at].First && sqltext.SameName(t.Unquoted(), word) && !c.Peek().Is(".") {
			return nil
		}
	}
	return read[at].Filters()
}

// find returns the table that a word refers to, if any, and the suffix that follows its name.
func (n *names) find(word string) (*lake.Table, string) {
	name, suffix := cutSuffix(word)
	if table := lake.Lookup(n.txn.Tables, word); table != nil || suffix == "" {
		return table, ""
	}
	return lake.Lookup(n.txn.Tables, name), suffix
}

func cutSuffix(word string) (name, suffix string) {
	for _, suffix := range suffixes {
		if at := len(word) - len(suffix); at > 0 && sqltext.SameName(word[at:], suffix) {
			return word[:at], suffix
		}
	}
	return word, ""
}

// define returns the query for a table, or for its relation that has a suffix. It may leave out rows that fail a filter.
func (n *names) define(ctx context.Context, scope *duck.Scope, table *lake.Table, suffix string, filters []sqlparse.Filter) (string, error) {
	if relation := slices.Index(deltaSuffixes, suffix); relation >= 0 {
		if n.deltas[table] == nil {
			return "", errors.New("ask for the table's Delta first, which says whether it is full")
		}
		return n.deltas[table].sql(ctx, scope, Relation(relation))
	}
	d, err := n.draft(ctx, table.Name)
	if err != nil {
		return "", err
	}
	d.Blind = false // what the run writes to the table may depend on what it reads
	if suffix == lake.BaseSuffix && d.Stored != nil && d.Stored.Policy.Base > 0 {
		rows, _, err := n.lake.Rows(ctx, scope, d.Stored.Base())
		return "SELECT " + lake.Named(d.Stored.Columns) + " FROM " + rows, err
	}
	var probe *lake.Probe
	if !d.Altered() {
		if probe, err = n.lake.Prune(ctx, d.Stored, filters); err != nil {
			return "", err
		}
	}
	rows, _, err := d.Rows(ctx, scope, probe)
	if err != nil || suffix != lake.StampedSuffix {
		return "SELECT " + lake.Named(d.Columns) + " FROM " + rows, err
	}
	if Kind(d.Policy.Kind) != Append {
		return "", fmt.Errorf("%w: only the rows of an append table carry a freshness", ErrKind)
	}
	writes, err := n.lake.Writes(ctx, d.Table)
	return lake.Stamped(scope, rows, d.Columns, writes, n.txn.Freshness), err
}
