package kernels

import (
	"math"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// groupRanks is the number of leading terms of their order by which groups are ranked.
const groupRanks = 2

// GroupRank mirrors Rank in groups.h. Its zero value ranks all groups alike.
type GroupRank struct{ Word, Shift, Mask, Floating, Add, Flip uint64 }

// Standing holds a group's ranks. A group with a lesser one comes first, and those with the same may
// come in any order.
type Standing [groupRanks]uint64

// Standing returns that of an exported record.
func (l *Layout) Standing(record []uint64) (standing Standing) {
	for i, rank := range l.Ranks {
		bits := record[rank.Word] >> rank.Shift & rank.Mask
		if rank.Floating != 0 {
			bits = ordinalBits(math.Float64frombits(bits)) ^ signBit
		}
		standing[i] = (bits + rank.Add) ^ rank.Flip
	}
	return standing
}

// fieldOrder says how a field of a record orders one of the partial's columns.
type fieldOrder struct {
	field
	// flip has the bits to change for the field to ascend with the column.
	flip     uint64
	floating bool
	// nullable says that zero is NULL.
	nullable bool
}

// orderBy notes that a field orders the column that is being laid out.
func (a *aggregation) orderBy(order fieldOrder) { a.orders[a.laying] = order }

// orderByState is orderBy for a field of the state, which holds a value's aggregate.
func (a *aggregation) orderByState(v value, order fieldOrder) {
	if order.word += a.layout.keyWords; v.null == "" {
		a.orderBy(order)
	}
}

// rankGroups turns as many leading terms of the groups' order into ranks as it can, for a layout whose
// records are whole groups.
func (a *aggregation) rankGroups(l *Layout, q *plan.Query) {
	leaders, _ := q.Leaders()
	for i, key := range leaders.Order[:min(len(leaders.Order), groupRanks)] {
		order, known := a.orders[key.Expr.Ref]
		if !known || key.Expr.Type.Textual() || l.presence || l.Repeats {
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
		l.Ranks[i], l.Leaders = rank, leaders.Count
	}
}
