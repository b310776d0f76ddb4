package trickle

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/trickle/internal/derive"
	"github.com/ducksplit/ducksplit/trickle/internal/exact"
)

// plans keeps the parses and plans of definitions, which take longer to make than a small refresh takes to run.
type plans struct {
	mu sync.Mutex
	// known is by a definition's text.
	known map[string]definition
	// function is empty until it has been registered.
	function exact.Function
}

type definition struct {
	query *derive.Query
	// plan, if not nil, is for sources of which shape has all that matters.
	plan  *derive.Plan
	shape string
}

func (p *plans) get(sql string) definition {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.known[sql]
}

func (p *plans) put(sql string, d definition) {
	const mostKept = 1024
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known == nil || len(p.known) >= mostKept {
		p.known = map[string]definition{}
	}
	p.known[sql] = d
}

func (p *plans) parse(ctx context.Context, db *catalog.DB, sql string) (*derive.Query, error) {
	if d := p.get(sql); d.query != nil {
		return d.query, nil
	}
	q, err := derive.Parse(ctx, db, sql)
	if err == nil {
		p.put(sql, definition{query: q})
	}
	return q, err
}

// plan returns the plan of a query over its sources, which are described. other is as from sourcesOf.
func (p *plans) plan(ctx context.Context, n *names, q *derive.Query, sources []*lake.Table, other string) (*derive.Plan, error) {
	var shape strings.Builder
	for _, t := range sources {
		fmt.Fprintf(&shape, "%d %q %q %v;", t.ID, t.Name, t.Policy.Kind, schema.IDs(t.Key()))
		for _, c := range t.Columns {
			fmt.Fprintf(&shape, "%d %q %q;", c.ID, c.Name, c.Type.SQL())
		}
	}
	if d := p.get(q.SQL); d.plan != nil && d.shape == shape.String() && other == "" {
		return d.plan, nil
	}
	scope := n.lake.NewScope()
	defer scope.Close()
	query, err := n.bind(ctx, scope, q.SQL)
	if err != nil {
		return nil, err
	}
	fields, err := scope.Describe(ctx, query)
	if err != nil {
		return nil, err
	}
	find := func(path []string) *lake.Table { return lake.Lookup(n.txn.Tables, strings.Join(path, ".")) }
	plan, err := q.Plan(ctx, derive.Catalog{DB: n.db, Scope: scope, Find: find}, fields)
	if err == nil && q.Unstable == "" {
		p.put(q.SQL, definition{q, plan, shape.String()})
	}
	return plan, err
}

// exactFunction returns the name by which a database's SQL calls the package exact.
func (p *plans) exactFunction(ctx context.Context, db *catalog.DB) (exact.Function, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.function == "" {
		name := "ducksplit_" + rand.Text()[:10]
		if err := db.RegisterTextFunction(ctx, name, exact.Evaluate); err != nil {
			return "", err
		}
		p.function = exact.Function(name)
	}
	return p.function, nil
}
