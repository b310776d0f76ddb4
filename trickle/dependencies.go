package trickle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
)

// graph says what the derived tables of a transaction read.
type graph struct {
	tables, derived []*lake.Table
	sources         map[*lake.Table][]*lake.Table
}

func (l *Lake) latestGraph(ctx context.Context) (*graph, error) {
	v, err := l.At(ctx, Latest)
	if err != nil {
		return nil, err
	}
	return l.graph(ctx, &v.names)
}

func (l *Lake) graph(ctx context.Context, n *names) (*graph, error) {
	derivations, err := l.lake.Derivations(ctx)
	if err != nil {
		return nil, err
	}
	g := &graph{tables: n.txn.Tables, sources: map[*lake.Table][]*lake.Table{}}
	for _, table := range g.tables {
		d, isDerived := derivations[table.ID]
		if !isDerived {
			continue
		}
		q, err := l.plans.parse(ctx, l.db, d.Query)
		if err == nil {
			g.sources[table], _, err = n.sourcesOf(ctx, q.Reads)
		}
		if err != nil {
			return nil, fmt.Errorf("the definition of %s: %w", table.Name, err)
		}
		g.derived = append(g.derived, table)
	}
	return g, nil
}

// sourcesOf returns the tables behind some names, which may be those of views. It also returns one of the
// names that is not simply a table's, if there is any.
func (n *names) sourcesOf(ctx context.Context, paths [][]string) (tables []*lake.Table, other string, err error) {
	var views []*lake.View
	var visit func(name string) string
	visit = func(name string) string {
		table, _ := n.find(name)
		if table == nil && err == nil {
			err = n.listViews(ctx)
		}
		view := lake.LookupView(n.views, name)
		switch {
		case table == nil && view == nil:
			return ""
		case table != nil && !slices.Contains(tables, table):
			tables = append(tables, table)
		case table == nil && !slices.Contains(views, view):
			views = append(views, view)
			_, _ = view.Query(visit) // one that cannot be read fails when it is bound
		}
		return name
	}
	for _, path := range paths {
		name := strings.Join(path, ".")
		if visit(name); lake.Lookup(n.txn.Tables, name) == nil {
			other = name
		}
	}
	return tables, other, err
}

// order returns the derived tables that are named, or all, with those that they read before them.
func (g *graph) order(names []string) (order []*lake.Table, err error) {
	wanted := g.derived
	if len(names) > 0 {
		wanted = nil
	}
	for _, name := range names {
		table, err := lake.Require(g.tables, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(g.derived, table) {
			return nil, fmt.Errorf("%w: %s is not derived, and so has nothing to refresh", ErrKind, table.Name)
		}
		wanted = append(wanted, table)
	}
	for _, table := range wanted {
		if order, err = g.visit(order, nil, table); err != nil {
			return nil, err
		}
	}
	return order, nil
}

// visit adds to an order a table that a path of readers has led to.
func (g *graph) visit(order, path []*lake.Table, table *lake.Table) (_ []*lake.Table, err error) {
	if at := slices.Index(path, table); at >= 0 {
		circle := each.Of(append(path[at:], table), func(t *lake.Table) string { return t.Name })
		return nil, fmt.Errorf("a %w cannot depend on itself: %s", ErrDerived, strings.Join(circle, " reads "))
	}
	if slices.Contains(order, table) || !slices.Contains(g.derived, table) {
		return order, nil
	}
	for _, source := range g.sources[table] {
		if order, err = g.visit(order, append(path, table), source); err != nil {
			return nil, err
		}
	}
	return append(order, table), nil
}
