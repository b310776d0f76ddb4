package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// operator is a step of a query. The SQL that it writes is in brackets, and names each column by its id.
type operator interface {
	columns() []string
	inputs() []operator
	// key returns columns that no two rows share, or nil. It is for a tree that keep has not yet pruned.
	key() []string
	// keep drops those of its columns that it can, unless they are needed, and has its inputs do the same.
	keep(needed []string)
	// rows returns its rows, given those of the leaves.
	rows(read reader) string
	// change returns Z-sets, each with the columns and then weight, that add up to its change. It is called
	// once in a refresh, and before the operator's new rows are read.
	change(e *evaluation) []string
}

// leaf is an operator whose rows are stored.
type leaf interface {
	operator
	// types has the SQL type of each column.
	types() []string
}

// reader returns the rows of a leaf, as they are at some time.
type reader func(leaf) string

// weight names the column of a Z-set that says whether a row came or went.
const weight = "ducksplit_weight"

// list joins the outputs of a SELECT, which needs at least one.
func list(items []string) string {
	if len(items) == 0 {
		return "1"
	}
	return sqltext.Commas(items)
}

func selectFrom(items []string, from string) string {
	return "(SELECT " + list(items) + " FROM " + from + ")"
}

func plus(items []string, more ...string) []string { return slices.Concat(items, more) }

func unionAll(queries []string) string {
	if len(queries) == 1 {
		return queries[0]
	}
	return "(" + strings.Join(queries, " UNION ALL ") + ")"
}

// weighted returns some columns of rows as a Z-set.
func weighted(columns []string, value, from string) string {
	return selectFrom(plus(columns, value+" AS "+weight), from)
}

// pick returns the items at whose positions some ids are needed.
func pick[T any](items []T, ids, needed []string) (kept []T) {
	for i, id := range ids {
		if slices.Contains(needed, id) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

// scan reads a table of the lake.
type scan struct {
	table int64
	// ids has one for each of the stored columns.
	stored      []schema.Column
	ids, unique []string
}

func (s *scan) columns() []string       { return s.ids }
func (s *scan) inputs() []operator      { return nil }
func (s *scan) key() []string           { return s.unique }
func (s *scan) rows(read reader) string { return read(s) }

func (s *scan) types() []string {
	return each.Of(s.stored, func(c schema.Column) string { return c.Type.SQL() })
}

func (s *scan) keep(needed []string) {
	if len(common(s.ids, needed)) == 0 {
		needed = s.ids[:1]
	}
	s.stored, s.ids = pick(s.stored, s.ids, needed), common(s.ids, needed)
}

// renamed returns the outputs that give the columns their ids, where name says what they are called.
func (s *scan) renamed(name func(schema.Column) string) []string {
	items := make([]string, len(s.ids))
	for i, c := range s.stored {
		items[i] = name(c) + " AS " + s.ids[i]
	}
	return items
}

func (s *scan) change(e *evaluation) (terms []string) {
	source := e.sources[s.table]
	if source.came != nil && source.came.Count() > 0 {
		terms = append(terms, weighted(s.renamed(schema.Column.Ref), "1", e.columnsOf(source.came, s)))
	}
	if source.went != nil && source.went.Count() > 0 {
		terms = append(terms, weighted(s.renamed(schema.Column.Ref), "-1", e.columnsOf(source.went, s)))
	}
	return terms
}

// constant has rows that never change.
type constant struct {
	sql string
	ids []string
}

func (c *constant) columns() []string           { return c.ids }
func (c *constant) inputs() []operator          { return nil }
func (c *constant) key() []string               { return nil }
func (c *constant) keep([]string)               {}
func (c *constant) change(*evaluation) []string { return nil }

func (c *constant) rows(reader) string {
	if c.ids == nil {
		return "(" + c.sql + ")"
	}
	return selectFrom(c.ids, "("+c.sql+") t("+list(c.ids)+")")
}

// computed is a column that an expression gives.
type computed struct {
	id string
	*expr
}

func idsOf(all []computed) []string { return each.Of(all, func(c computed) string { return c.id }) }

func itemsOf(all []computed) []string {
	return each.Of(all, func(c computed) string { return c.sql + " AS " + c.id })
}

func refsOfAll(all []computed) []string {
	return merged(each.Of(all, func(c computed) []string { return c.refs })...)
}

// project filters rows, passes on some of their columns and computes others.
type project struct {
	input    operator
	filter   *expr
	passed   []string
	computed []computed
}

func (p *project) columns() []string  { return plus(p.passed, idsOf(p.computed)...) }
func (p *project) inputs() []operator { return []operator{p.input} }

func (p *project) key() []string {
	if key := p.input.key(); within(key, p.passed) {
		return key
	}
	return nil
}

func (p *project) keep(needed []string) {
	p.passed, p.computed = common(p.passed, needed), pick(p.computed, idsOf(p.computed), needed)
	needed = merged(p.passed, refsOfAll(p.computed))
	if p.filter != nil {
		needed = merged(needed, p.filter.refs)
	}
	p.input.keep(needed)
}

func (p *project) over(from string, more ...string) string {
	if p.filter != nil {
		from += " WHERE " + p.filter.sql
	} else if len(p.computed) == 0 && slices.Equal(p.passed, p.input.columns()) {
		return from
	}
	return selectFrom(slices.Concat(p.passed, itemsOf(p.computed), more), from)
}

func (p *project) rows(read reader) string { return p.over(p.input.rows(read)) }

func (p *project) change(e *evaluation) []string {
	return each.Of(gathered(p.input, p.input.change(e)), func(term string) string { return p.over(term, weight) })
}

// union is UNION ALL.
type union struct {
	branches []branch
	// casts has the type of each of the ids, which a branch alone may not have.
	ids, casts []string
}

// branch is an input of a union, with the column that it has for each of the union's.
type branch struct {
	op  operator
	ids []string
}

func (u *union) columns() []string { return u.ids }
func (u *union) key() []string     { return nil }

func (u *union) inputs() []operator {
	return each.Of(u.branches, func(b branch) operator { return b.op })
}

func (u *union) keep(needed []string) {
	for i, b := range u.branches {
		u.branches[i].ids = pick(b.ids, u.ids, needed)
		b.op.keep(u.branches[i].ids)
	}
	u.ids = common(u.ids, needed)
}

func (u *union) prepare(b *builder) error {
	fields, err := b.Scope.Describe(b.ctx, u.rows(standIn))
	if err != nil {
		return err
	}
	for _, f := range fields[:len(u.ids)] {
		cast, err := typeOf(f, false)
		if err != nil {
			return err
		}
		u.casts = append(u.casts, cast)
	}
	return nil
}

func (u *union) outputs(b branch) []string {
	items := make([]string, len(u.ids))
	for i, value := range b.ids {
		if u.casts != nil {
			value = fmt.Sprintf("CAST(%s AS %s)", value, u.casts[i])
		}
		items[i] = value + " AS " + u.ids[i]
	}
	return items
}

func (u *union) rows(read reader) string {
	return unionAll(each.Of(u.branches, func(b branch) string { return selectFrom(u.outputs(b), b.op.rows(read)) }))
}

func (u *union) change(e *evaluation) (terms []string) {
	for _, b := range u.branches {
		for _, term := range gathered(b.op, b.op.change(e)) {
			terms = append(terms, selectFrom(plus(u.outputs(b), weight), term))
		}
	}
	return terms
}
