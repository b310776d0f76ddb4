package derive

import (
	"fmt"
	"slices"
)

// grouped is GROUP BY, DISTINCT, or the window functions of one partitioning. A row of its input affects only the
// rows that have the same keys. It keeps all its rows in a state table.
type grouped struct {
	input operator
	keys  []string
	calls []computed
	// A window gives a row for each of its input's, with the columns in passed. They include the keys.
	window bool
	passed []string
	// summands has, by id, what totals needs to know of each aggregate.
	summands map[string]summand
	// totals is nil unless every call can be kept from the change alone.
	totals *totals
	state  state
}

func (g *grouped) inputs() []operator      { return []operator{g.input} }
func (g *grouped) rows(read reader) string { return read(g) }
func (g *grouped) types() []string         { return g.state.types[:len(g.columns())] }
func (g *grouped) columns() []string       { return plus(g.leading(), idsOf(g.calls)...) }

// leading returns the columns that come from the input.
func (g *grouped) leading() []string {
	if g.window {
		return g.passed
	}
	return g.keys
}

func (g *grouped) key() []string {
	if g.window {
		return g.input.key()
	}
	return g.keys
}

func (g *grouped) keep(needed []string) {
	g.passed = common(g.passed, merged(needed, g.keys))
	if calls := pick(g.calls, idsOf(g.calls), needed); calls != nil || g.keys != nil { // one call is what makes it one row
		g.calls = calls
	}
	g.input.keep(merged(g.leading(), refsOfAll(g.calls)))
}

// over returns the operator's rows for those of whole groups.
func (g *grouped) over(from string) string {
	if !g.window {
		from += groupClause(g.keys)
	}
	return selectFrom(plus(g.leading(), itemsOf(g.calls)...), from)
}

func groupClause(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return " GROUP BY " + list(keys)
}

func (g *grouped) prepare(b *builder) error {
	input := g.input.rows(standIn)
	b.signed = append(b.signed, g.over(input))
	fields, err := b.Scope.Describe(b.ctx, g.over(input))
	if err != nil {
		return err
	}
	if len(fields) != len(g.columns()) {
		return unsupported("an expression that makes several columns")
	}
	for i, id := range g.columns() {
		if err := g.state.add(id, fields[i]); err != nil {
			return err
		}
	}
	if g.window {
		return nil
	}
	if g.totals, err = newTotals(b, g, input); g.totals != nil {
		b.signed = append(b.signed, g.totals.partial(input, false))
	}
	return err
}

// recompute returns the rows of the state table, as it stores them, for all of the input.
func (g *grouped) recompute(e *evaluation, input string) heldRows {
	if g.totals != nil {
		return g.totals.recompute(e, input)
	}
	return e.hold(g.state.ids, selectFrom(g.state.storing(g.state.ids), e.split(g.over(input))))
}

// manyRows is the size of an input above which computing many of its groups again is left to a full refresh,
// which runs on the split engine and joins with no list of groups.
const manyRows = 1 << 20

func (g *grouped) change(e *evaluation) []string {
	terms := g.input.change(e)
	if len(terms) == 0 {
		return nil
	}
	if g.totals != nil {
		return g.totals.change(e, unionAll(terms))
	}
	touched := e.hold(g.keys, "SELECT DISTINCT "+list(g.keys)+" FROM "+unionAll(terms))
	if touched.Count == 0 {
		return nil
	}
	s := &g.state
	stale := e.hold(slices.Concat(address, s.ids), e.among(s.stored(e), touched, g.keys, e.large(g)))
	if all := e.size(g); e.size(g.input) > manyRows && muchOf(stale.Count, all) {
		e.fail(Obstacle(fmt.Sprintf("the change touches groups that have %d of %d rows", stale.Count, all)))
	}
	groups := g.over(e.among(g.input.rows(e.after), touched, g.keys, e.large(g.input)))
	fresh := e.hold(s.ids, selectFrom(s.storing(s.ids), groups))
	if e.err != nil {
		return nil
	}
	_, err := e.States[s.number].Remove(e.ctx, "SELECT source, pos FROM "+stale.from)
	e.fail(err)
	e.States[s.number].Add("SELECT NULL, * FROM "+fresh.from, fresh.Count, nil)
	return []string{weighted(s.ids, "-1", stale.from), weighted(s.loading(s.ids), "1", fresh.from)}
}
