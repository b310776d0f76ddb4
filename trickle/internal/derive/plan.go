package derive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Plan is how a query is kept up to date, while its tables have the columns that they had. It never changes, and
// so can be shared.
type Plan struct {
	// Fields are the query's columns, and Key has the positions of some that no two rows share, or is nil.
	Fields []duck.Field
	Key    []int
	// Obstacle, if not empty, says why the query must be computed in full.
	Obstacle string
	// Signature changes whenever stored rows or states may have come from another computation.
	Signature string

	root    operator
	outputs []string
	scans   []*scan
	// states are the operators that have one, each after those that it reads.
	states []*grouped
}

// States returns the number of state tables that the plan needs.
func (p *Plan) States() int { return len(p.states) }

// Obstacle is why a table cannot be brought up to date from the changes.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

func unsupported(what string) error { return Obstacle("the query has " + what) }

// Catalog is what planning needs of a lake.
type Catalog struct {
	DB    *catalog.DB
	Scope *duck.Scope
	// Find returns the table that one of a query's Reads names, described, or nil.
	Find func(path []string) *lake.Table
}

// Plan plans a query that DuckDB has bound, and found to have these fields. A query that cannot be kept
// incrementally still has a plan, with an Obstacle.
func (q *Query) Plan(ctx context.Context, c Catalog, fields []duck.Field) (*Plan, error) {
	p := &Plan{Fields: fields}
	b := &builder{ctx: ctx, Catalog: c, plan: p}
	err := b.build(q)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if obstacle, known := errors.AsType[Obstacle](err); known {
		p.Obstacle = string(obstacle)
	} else if err != nil {
		p.Obstacle = "the query cannot be taken apart: " + duck.Headline(err)
	}
	if q.Unstable != "" {
		p.Obstacle = q.Unstable
	}
	if p.Obstacle != "" {
		p = &Plan{Fields: fields, Key: p.Key, Obstacle: p.Obstacle}
		b.signed = nil
	}
	// The time zone and DuckDB's version decide what some expressions give.
	zone, err := c.DB.Texts(ctx, "SELECT CAST(current_setting('TimeZone') AS VARCHAR)")
	p.Signature = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, q.SQL, fields, p.Key, b.signed, zone, duck.Version())))
	return p, err
}

// builder makes a plan.
type builder struct {
	ctx context.Context
	Catalog
	plan *Plan
	// ids and tables count those that have been made.
	ids, tables int
	exprs       []*expr
	// signed has the SQL that goes into the signature.
	signed []string
}

func (b *builder) build(q *Query) error {
	if q.root == nil {
		return Obstacle(q.Unstable)
	}
	if q.root.Has(sqlparse.OfClass("COLLATE")) {
		return unsupported("a collation")
	}
	// A limit leaves the key as it is.
	root, modifiers := q.root.Clone(), q.root.List("modifiers")
	isLimit := func(m sqlparse.Node) bool { return strings.HasPrefix(m.Kind(), "LIMIT") }
	root.SetList("modifiers", slices.DeleteFunc(slices.Clone(modifiers), func(m sqlparse.Node) bool {
		return isLimit(m) || m.Kind() == "ORDER_MODIFIER" && (!m.Has(sqlparse.IsAggregate) || aggregates(root))
	})...)
	top, err := b.query(root, nil)
	if err != nil {
		return err
	}
	p := b.plan
	if p.root, p.outputs = top.op, top.ids(); len(p.outputs) != len(p.Fields) {
		return unsupported("an expression that makes several columns")
	}
	if key := top.op.key(); within(key, p.outputs) {
		p.Key = each.Of(key, func(id string) int { return slices.Index(p.outputs, id) })
	}
	if slices.ContainsFunc(modifiers, isLimit) {
		return unsupported("LIMIT or OFFSET")
	}
	p.root.keep(p.outputs)
	if err := b.spellExprs(); err != nil {
		return err
	}
	if err := b.prepare(p.root); err != nil {
		return err
	}
	sql := selectFrom(p.outputs, p.root.rows(standIn))
	b.signed = append(b.signed, sql)
	fields, err := b.Scope.Describe(b.ctx, sql)
	if err == nil && !slices.EqualFunc(fields, p.Fields, sameType) {
		err = errors.New("its parts have other types than the whole")
	}
	return err
}

func sameType(a, b duck.Field) bool {
	return a.Type == b.Type && slices.EqualFunc(a.Children, b.Children, func(a, b duck.Field) bool { return a.Name == b.Name && sameType(a, b) })
}

// prepare gives the operators their types, and lists the leaves.
func (b *builder) prepare(op operator) error {
	for _, input := range op.inputs() {
		if err := b.prepare(input); err != nil {
			return err
		}
	}
	switch op := op.(type) {
	case *scan:
		b.plan.scans = append(b.plan.scans, op)
		b.signed = append(b.signed, fmt.Sprint(op.table, schema.IDs(op.stored)))
	case *union:
		return op.prepare(b)
	case *grouped:
		op.state.number, b.plan.states = len(b.plan.states), append(b.plan.states, op)
		return op.prepare(b)
	}
	return nil
}

// standIn reads a leaf as a row of NULLs, which is enough to find types.
func standIn(l leaf) string {
	var items []string
	for i, id := range l.columns() {
		items = append(items, "CAST(NULL AS "+l.types()[i]+") AS "+id)
	}
	return "(SELECT " + list(items) + ")"
}

// typeOf returns the SQL for a field's type, if values can be cast back to it exactly.
func typeOf(f duck.Field, nested bool) (string, error) {
	for _, child := range f.Children {
		if _, err := typeOf(child, true); err != nil {
			return "", err
		}
	}
	if !nested && sqlparse.Among(f.Type, "HUGEINT", "UHUGEINT", "INTERVAL") {
		return f.Type, nil
	}
	t, err := schema.TypeOf(f)
	if err != nil || f.Children == nil && (t.SQL() != f.Type || f.Type == "INTERVAL") {
		return "", unsupported("a value of a type that cannot be stored between refreshes (" + sqltext.Fold(f.Type) + "); cast it")
	}
	return t.SQL(), nil
}

func (b *builder) newID() string {
	b.ids++
	return fmt.Sprint(idPrefix, b.ids)
}

// spellExprs gives every expression its SQL.
func (b *builder) spellExprs() error {
	if len(b.exprs) == 0 {
		return nil
	}
	nodes := each.Of(b.exprs, func(e *expr) sqlparse.Node { return e.node })
	texts, err := printAll(b.ctx, b.DB, each.Of(nodes, func(n sqlparse.Node) sqlparse.Node { return selecting(n) }))
	if err != nil {
		return err
	}
	for i, e := range b.exprs {
		e.sql = "(" + strings.TrimPrefix(texts[i], "SELECT ") + ")"
	}
	again, err := parse(b.ctx, b.DB, "SELECT "+sqltext.Commas(each.Of(b.exprs, (*expr).String)))
	if err == nil && !slices.EqualFunc(nodes, again.List("select_list"), sqlparse.Node.Matches) {
		err = errors.New("DuckDB does not print an expression as it was written")
	}
	return err
}
