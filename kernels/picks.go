package kernels

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// The candidates by which groups.h knows a row: the earliest is the greatest, or else the latest.
const (
	earlyCandidate = "u64(~u32(i))"
	lateCandidate  = "i + 1"
)

// extremeChoice gives the Choice in row.h, by whether the greatest value is wanted.
var extremeChoice = map[bool]string{false: "kLeast", true: "kGreatest"}

func (a *aggregation) positional(state plan.State, how plan.Accumulator) (column, positions reader) {
	v, null := a.output(state.Args[0]), a.excluded(state)
	if how.SkipsNull {
		null = a.excluded(state, state.Args...)
	}
	if how.Greatest {
		return a.pick(state.Type, v, "kLast", a.candidate("kMax", lateCandidate, null), false)
	}
	return a.pick(state.Type, v, "kFirst", a.candidate("kMax", earlyCandidate, null), false)
}

// argExtreme is a pick that follows another, of the extreme. If that and a row's number fit one
// word together, the best row is simply the greatest word.
func (a *aggregation) argExtreme(state plan.State, greatest bool) (column, positions reader) {
	v, by, null := a.output(state.Args[0]), a.output(state.Args[1]), a.excluded(state)
	fold, candidate := "kPick", earlyCandidate
	if by.bounds.Min != nil && by.bounds.Width().BitLen() <= 32 {
		worst, format := by.bounds.Min, "u64(u32(%s) - u32(%s)) << 32 | %s"
		if !greatest {
			worst, format = by.bounds.Max, "u64(u32(%[2]s) - u32(%[1]s)) << 32 | %[3]s"
		}
		low, _ := words(worst)
		fold, candidate = "kMax", fmt.Sprintf(format, by.code, a.parameter("u64", "base", low), candidate)
	}
	if state.Args[1].Type.Floating() {
		by.code, by.ctype = "ordered_bits(canonical_bits("+by.as("f64")+"))", "u64"
	}
	word := a.candidate(fold, candidate, null)
	column, positions = a.pick(state.Type, v, extremeChoice[greatest], word, true)
	a.pick(state.Args[1].Type, by, extremeChoice[greatest], word, false)
	return column, positions
}

// candidate adds the word in which a scan agrees on a pick's row. Rows for which null holds are none.
func (a *aggregation) candidate(fold, code, null string) int {
	// Materialising a pick clears its word, so the comment keeps it from being shared.
	return a.word(fold, fmt.Sprintf("%s /* pick %d */", code, len(a.picks)), null)
}

// pick lays out a state that is one row's value, as groups.h describes.
func (a *aggregation) pick(t plan.Type, v value, choice string, word int, follows bool) (column, positions reader) {
	index := len(a.picks)
	a.picks = append(a.picks, fmt.Sprintf("{Choice::%s, %t, %d, %t}", choice, t.Textual(), word, follows))
	fmt.Fprintf(&a.pickCases, "    case %d: {\n%s      return %s;\n    }\n", index, a.statementsFor(v.cell(), "      "), v.cell())
	held := func(d *Decoder, word int) []uint64 {
		return a.layout.state(d, a.layout.stateWords+1+index*heldWords+word)
	}
	column = func(d *Decoder, c *source.Column) error {
		cells := values{held(d, 1), held(d, 2), held(d, 0)}
		for i := range cells.valid {
			cells.valid[i] &= 1
		}
		if t.Textual() {
			d.storeText(t, c, cells.valid, func(i int) []byte { return d.arena[cells.low[i]:][:cells.high[i]] })
		} else {
			cells.store(t, c)
		}
		return nil
	}
	return column, func(d *Decoder, c *source.Column) error {
		rows := values{low: d.vector(), valid: held(d, 0)}
		for i, rank := range rows.valid {
			rows.low[i] = rank/2 - 1
		}
		rows.store(plan.Type{Kind: plan.Int64}, c)
		return nil
	}
}
