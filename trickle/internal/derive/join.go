package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
)

// joinKind is the word before JOIN. A right join is built as a left one.
type joinKind string

const (
	innerJoin joinKind = "INNER"
	leftJoin  joinKind = "LEFT"
	fullJoin  joinKind = "FULL"
	semiJoin  joinKind = "SEMI"
	antiJoin  joinKind = "ANTI"
)

type join struct {
	kind        joinKind
	left, right operator
	conditions  []*expr
}

func (j *join) inputs() []operator { return []operator{j.left, j.right} }

func (j *join) columns() []string {
	if j.kind == semiJoin || j.kind == antiJoin {
		return j.left.columns()
	}
	return plus(j.left.columns(), j.right.columns()...)
}

// equalities returns the columns of one side that the conditions equate with one of the other side, and those others.
func (j *join) equalities(side, other operator) (own, others []string) {
	for _, c := range j.conditions {
		a, b := idOf(c.node.Child("left")), idOf(c.node.Child("right"))
		if slices.Contains(other.columns(), a) {
			a, b = b, a
		}
		if c.node.Kind() == "COMPARE_EQUAL" && slices.Contains(side.columns(), a) && slices.Contains(other.columns(), b) {
			own, others = append(own, a), append(others, b)
		}
	}
	return own, others
}

func (j *join) key() []string {
	left, right := j.left.key(), j.right.key()
	ofLeft, ofRight := j.equalities(j.left, j.right)
	switch {
	case j.kind == fullJoin:
		return nil
	case j.kind == semiJoin || j.kind == antiJoin || right != nil && within(right, ofRight):
		return left
	case j.kind == innerJoin && left != nil && within(left, ofLeft):
		return right
	case left != nil && right != nil:
		return plus(left, right...)
	}
	return nil
}

func (j *join) keep(needed []string) {
	for _, c := range j.conditions {
		needed = merged(needed, c.refs)
	}
	j.left.keep(needed)
	j.right.keep(needed)
}

func (j *join) between(left string, kind joinKind, right string) string {
	condition := "true"
	if len(j.conditions) > 0 {
		condition = strings.Join(each.Of(j.conditions, (*expr).String), " AND ")
	}
	return fmt.Sprintf("%s %s JOIN %s ON %s", left, kind, right, condition)
}

func (j *join) rows(read reader) string {
	return selectFrom(j.columns(), j.between(j.left.rows(read), j.kind, j.right.rows(read)))
}

// crosses reports whether an operator's rows come from a cross product, which a later join may yet narrow.
func crosses(op operator) bool {
	if j, isJoin := op.(*join); isJoin && j.kind == innerJoin && j.conditions == nil {
		return true
	}
	_, isLeaf := op.(leaf)
	return !isLeaf && slices.ContainsFunc(op.inputs(), crosses)
}

// gathered makes one Z-set of the terms of an operator's change, unless DuckDB must be free to reorder their joins.
func gathered(op operator, terms []string) []string {
	if len(terms) == 0 || crosses(op) {
		return terms
	}
	return []string{unionAll(terms)}
}

// change uses that a join is linear in its left side: the change is that of the left joined with the new right, plus
// what the change of the right does to the old left. A full join is a left join, plus the right's rows without a match.
func (j *join) change(e *evaluation) (terms []string) {
	left, right := gathered(j.left, j.left.change(e)), gathered(j.right, j.right.change(e))
	switch j.kind {
	case innerJoin:
		for _, term := range left {
			terms = append(terms, j.probe(e, j.left, term, innerJoin, j.right, e.after))
		}
		for _, term := range right {
			terms = append(terms, j.probe(e, j.right, term, innerJoin, j.left, e.before))
		}
		return each.Of(terms, func(from string) string { return selectFrom(plus(j.columns(), weight), from) })
	case fullJoin:
		left, right = e.held(j.left, left), e.held(j.right, right) // each is read twice
		nulls := each.Of(j.left.columns(), func(id string) string { return "NULL AS " + id })
		terms = j.outerChange(e, j.left, left, leftJoin, j.right, right, j.columns())
		unmatched := j.outerChange(e, j.right, right, antiJoin, j.left, left, plus(nulls, j.right.columns()...))
		if terms == nil {
			return nil
		}
		return []string{unionAll(append(terms, unmatched...))} // which gives the NULLs their types
	}
	return j.outerChange(e, j.left, left, j.kind, j.right, right, j.columns())
}

// outerChange is change for a left, semi or anti join of kept with other. The old rows of kept that match
// a changed row of other are joined with it as it was, and as it is.
func (j *join) outerChange(e *evaluation, kept operator, ofKept []string, kind joinKind, other operator, ofOther, outputs []string) (terms []string) {
	for _, term := range ofKept {
		terms = append(terms, selectFrom(plus(outputs, weight), j.probe(e, kept, term, kind, other, e.after)))
	}
	if len(ofOther) == 0 {
		return terms
	}
	changed, candidates := j.narrowed(e, other, unionAll(ofOther), kept, e.before)
	touched := e.hold(kept.columns(), selectFrom(kept.columns(), j.between(candidates, semiJoin, changed)))
	own, others := j.equalities(kept, other)
	hint := ""
	if e.large(other) {
		hint = e.hint(touched, own, others, false)
	}
	for i, read := range []reader{e.before, e.after} {
		terms = append(terms, weighted(outputs, fmt.Sprint(2*i-1), j.between(touched.from, kind, where(other.rows(read), hint))))
	}
	return terms
}

// probe returns the FROM clause that joins a change of one side with the rows of the other.
func (j *join) probe(e *evaluation, side operator, term string, kind joinKind, other operator, read reader) string {
	term, rows := j.narrowed(e, side, term, other, read)
	return j.between(term, kind, rows)
}

// narrowed returns a change of one side, and rows of the other that include all that match it.
func (j *join) narrowed(e *evaluation, side operator, term string, other operator, read reader) (_, rows string) {
	own, others := j.equalities(side, other)
	if own == nil || crosses(side) || !e.large(other) {
		return term, other.rows(read)
	}
	h := e.hold(plus(side.columns(), weight), term)
	return h.from, where(other.rows(read), e.hint(h, own, others, false))
}
