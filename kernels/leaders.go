package kernels

import (
	"bytes"
	"cmp"
	"math"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// groupRanks is the number of leading terms of their order by which kernels rank groups. The host compares the rest.
const groupRanks = 2

// GroupRank mirrors Rank in values.h. Its zero value ranks all groups alike.
type GroupRank struct{ Word, Shift, Mask, Floating, Add, Flip uint64 }

// Standing holds a group's ranks. A group with a lesser one comes first, and those with the same may
// come in any order.
type Standing [groupRanks]uint64

// Standing returns that of an exported record.
func (l *Layout) Standing(record []uint64) (standing Standing) {
	for i, rank := range l.Ranks {
		standing[i] = rank.of(record)
	}
	return standing
}

func (r *GroupRank) field(record []uint64) uint64 { return record[r.Word] >> r.Shift & r.Mask }

func (r *GroupRank) of(record []uint64) uint64 {
	bits := r.field(record)
	if r.Floating != 0 {
		bits = ordinalBits(math.Float64frombits(bits)) ^ signBit
	}
	return (bits + r.Add) ^ r.Flip
}

// orderTerm is a term of the groups' order. The rank of a text key only puts NULL in its place.
type orderTerm struct {
	rank GroupRank
	fieldOrder
	descending bool
}

// Comparison returns the function that orders exported records by as many leading terms of their order as
// they show. It is safe for concurrent use, and holds for the texts that the dictionaries have now.
func (l *Layout) Comparison(dictionary Dictionaries) func(a, b []uint64) int {
	texts := each.Of(l.order, func(t orderTerm) keyTexts { return textsOf(t.sources, dictionary) })
	return func(a, b []uint64) int {
		for i := range l.order {
			t := &l.order[i]
			if (a[t.rank.Word]^b[t.rank.Word])>>(t.rank.Shift%64)&t.rank.Mask == 0 {
				continue
			}
			order := cmp.Compare(t.rank.of(a), t.rank.of(b))
			if order == 0 {
				continue
			}
			if x, y := t.rank.field(a), t.rank.field(b); t.sources != nil && (!t.nullable || x != 0 && y != 0) {
				if order = bytes.Compare(texts[i].of(x+t.base), texts[i].of(y+t.base)); t.descending {
					order = -order
				}
			}
			return order
		}
		return 0
	}
}

// fieldOrder says how a field of a record orders one of the partial's columns.
type fieldOrder struct {
	field
	// flip has the bits to change for the field to ascend with the column.
	flip     uint64
	floating bool
	// nullable says that zero is NULL.
	nullable bool
	// sources are those of a text key, whose code is the field plus the base.
	sources []*plan.Expr
	base    uint64
}

// orderBy notes that a field orders the column that is being laid out.
func (a *aggregation) orderBy(order fieldOrder) { a.orders[a.laying] = order }

// orderByState is orderBy for a field of the state, which holds a value's aggregate.
func (a *aggregation) orderByState(v value, order fieldOrder) {
	if order.word += a.layout.keyWords; v.null == "" {
		a.orderBy(order)
	}
}

// rankGroups notes as many leading terms of the groups' order as it can, for a layout whose
// records are whole groups.
func (a *aggregation) rankGroups(l *Layout, q *plan.Query) {
	leaders, _ := q.Leaders()
	ranked := true
	for i, key := range leaders.Order {
		order, known := a.orders[key.Expr.Ref]
		if !known || key.Expr.Type.Textual() != (order.sources != nil) || l.presence || l.Repeats {
			return
		}
		rank := GroupRank{Word: uint64(order.word), Shift: uint64(order.shift), Mask: math.MaxUint64 >> (64 - order.bits), Flip: order.flip}
		if order.floating {
			rank.Floating = 1
		}
		if order.nullable && key.Descending == key.NullsFirst { // NULL wraps round to be the greatest
			rank.Add = math.MaxUint64
		}
		if key.Descending {
			rank.Flip = ^rank.Flip
		}
		if ranked = ranked && i < groupRanks && order.sources == nil; ranked {
			l.Ranks[i] = rank
		} else if l.Unmerged { // whose records are compared while dictionaries still grow
			return
		}
		l.order, l.Leaders = append(l.order, orderTerm{rank, order, key.Descending}), leaders.Count
		l.Ordered = i == len(leaders.Order)-1
	}
}
