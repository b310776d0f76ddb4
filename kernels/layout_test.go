package kernels

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

// grouping returns the layout of a count by all the columns.
func grouping(t *testing.T, columns ...source.Shape) *Layout {
	t.Helper()
	q := plan.Groups{Aggregates: []plan.Aggregate{{Function: "count_star", Type: int64Type}}}
	for i, shape := range columns {
		q.Keys = append(q.Keys, plan.FromScan.Ref(i, shape.Type))
	}
	return generate(t, nil, &q, 1000, columns...).Layout
}

// totalling returns the layout of one aggregate of a column.
func totalling(t *testing.T, function string, result plan.Type, rows int64, column source.Shape) *Layout {
	t.Helper()
	aggregates := []plan.Aggregate{{Function: function, Args: []*plan.Expr{plan.FromScan.Ref(0, column.Type)}, Type: result}}
	return generate(t, nil, &plan.Groups{Aggregates: aggregates}, rows, column).Layout
}

// record packs the fields of a key, and gives it a state.
func record(l *Layout, key []uint64, state ...uint64) []uint64 {
	words := make([]uint64, l.keyWords)
	for i, f := range l.fields {
		words[f.word] |= key[i] << f.shift
	}
	return append(words, state...)
}

// decoded spells the rows of a partial whose columns are 8 or 16 bytes wide.
func decoded(l *Layout, words []uint64) string {
	batch, err := new(Decoder).Decode(l, words, nil)
	if err != nil {
		return err.Error()
	}
	rows := make([]string, batch.Rows)
	for i := range rows {
		rows[i] = strings.Join(each.Of(batch.Columns, func(c source.Column) string {
			switch {
			case c.Valid != nil && c.Valid[i] == 0:
				return "NULL"
			case c.Type.Floating():
				return fmt.Sprint(view.As[float64](c.Data)[i])
			case c.Width == 8:
				return fmt.Sprint(view.As[int64](c.Data)[i])
			}
			wide := view.As[[2]uint64](c.Data)[i]
			n := big.NewInt(int64(wide[1]))
			return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(wide[0])).String()
		}), " ")
	}
	return strings.Join(rows, "; ")
}

func TestKeysTakeTheBitsOfTheirRanges(t *testing.T) {
	small, wide := ranging(int64Type, -2, 1), ranging(int64Type, 0, 1<<40-1)
	for _, test := range []struct {
		columns []source.Shape
		fields  []field
		direct  bool
	}{
		{[]source.Shape{small, ranging(int64Type, 7, 7)}, []field{{0, 0, 2}, {0, 2, 1}}, true},
		{[]source.Shape{nullable(small)}, []field{{0, 0, 3}}, true},
		{[]source.Shape{ranging(int64Type, 0, 4095)}, []field{{0, 0, 12}}, false}, // far more slots than rows
		{[]source.Shape{wide, wide, small}, []field{{0, 0, 40}, {1, 0, 40}, {0, 40, 2}}, false},
		{[]source.Shape{nullable(ranging(int64Type, math.MinInt64, math.MaxInt64))}, []field{{0, 0, 64}, {1, 0, 1}}, false},
	} {
		if l := grouping(t, test.columns...); !slices.Equal(l.fields, test.fields) || l.Direct != test.direct {
			t.Errorf("got the fields %v and direct: %t, want %v and %t", l.fields, l.Direct, test.fields, test.direct)
		}
	}
}

func TestKeysAreDecodedWithNullApartFromTheLeast(t *testing.T) {
	l := grouping(t, nullable(ranging(int64Type, -2, 1)), ranging(int64Type, 100, 107))
	words := slices.Concat(record(l, []uint64{0, 7}, 5), record(l, []uint64{1, 0}, 6), record(l, []uint64{4, 3}, 7))
	if got, want := decoded(l, words), "NULL 107 5; -2 100 6; 1 103 7"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRepackingKeepsEveryGroup(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var narrow, wide []source.Shape
		var sizes []int
		for range 1 + r.IntN(4) {
			size := 1 + r.IntN(30)
			narrow, wide = append(narrow, ranging(int64Type, 0, 1<<size-1)), append(wide, ranging(int64Type, 0, 1<<(size+1+r.IntN(30))-1))
			sizes = append(sizes, size)
		}
		from, to := grouping(t, narrow...), grouping(t, wide...)
		var words []uint64
		var rows []string
		for count := range uint64(5) {
			key := each.Of(sizes, func(size int) uint64 { return r.Uint64N(1 << size) })
			words, rows = append(words, record(from, key, count)...), append(rows, strings.Trim(fmt.Sprint(append(key, count)), "[]"))
		}
		if got, want := decoded(to, to.Repack(words, from)), strings.Join(rows, "; "); got != want {
			t.Fatalf("from %v to %v: got %s, want %s", from.fields, to.fields, got, want)
		}
		if to.Same(from) || !from.Same(grouping(t, narrow...)) {
			t.Fatalf("Same is wrong about %v and %v", from.fields, to.fields)
		}
	}
}

func TestKeysWithoutStatesShareARecord(t *testing.T) {
	l := generate(t, nil, &plan.Groups{Keys: []*plan.Expr{plan.FromScan.Ref(0, int64Type)}}, 1<<20, ranging(int64Type, 1000, 1<<16)).Layout
	if got, want := decoded(l, []uint64{0, 9, 1, 2, 9, 1<<63 | 1<<1}), "1000; 1129; 1191"; got != want || l.GroupsPerRecord() != 64 {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWideSumsCarryBetweenTheirWords(t *testing.T) {
	l := totalling(t, "sum", int128Type, 1000, ranging(int64Type, math.MinInt64, math.MaxInt64))
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var rows, high, low uint64
		want := new(big.Int)
		for ; rows == 0 || r.IntN(20) > 0; rows++ {
			n := []int64{math.MinInt64, math.MaxInt64, -1, int64(r.Uint64())}[r.IntN(4)]
			high, low = high+uint64(n>>32), low+uint64(uint32(n))
			want.Add(want, big.NewInt(n))
		}
		if got := decoded(l, []uint64{rows, high, low}); got != want.String() {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestASumFailsJustBeyondItsType(t *testing.T) {
	column := source.Shape{Type: int128Type, Width: 16}
	column.Min, column.Max = int128Type.Limits()
	l := totalling(t, "sum", int128Type, 1000, column)
	const ones, lowest = math.MaxUint32, math.MaxUint64 - math.MaxInt32
	for _, test := range []struct {
		pieces []uint64
		want   string
	}{
		{[]uint64{math.MaxInt32, ones, ones, ones}, column.Max.String()},
		{[]uint64{math.MaxInt32, ones, ones, ones + 1}, overflow("a sum", int128Type)},
		{[]uint64{lowest, 0, 0, 0}, column.Min.String()},
		{[]uint64{lowest - 1, ones, ones, ones}, overflow("a sum", int128Type)},
	} {
		if got := decoded(l, append([]uint64{2}, test.pieces...)); got != test.want {
			t.Errorf("%x: got %s, want %s", test.pieces, got, test.want)
		}
	}
}

func TestExtremesAreDecodedFromOrderedWords(t *testing.T) {
	integers, doubles := ranging(int64Type, -99, 99), source.Shape{Type: doubleType, Width: 8}
	for _, test := range []struct {
		column source.Shape
		word   uint64 // of a maximum, and the complement of a minimum's
		want   string
	}{
		{integers, signBit + 5, "5"},
		{integers, signBit - 5, "-5"},
		{doubles, signBit | math.Float64bits(2.5), "2.5"},
		{doubles, ^math.Float64bits(math.Inf(-1)), "-Inf"},
	} {
		for function, word := range map[string]uint64{"max": test.word, "min": ^test.word} {
			if got := decoded(totalling(t, function, test.column.Type, 9, test.column), []uint64{1, word}); got != test.want {
				t.Errorf("%s: got %s, want %s", function, got, test.want)
			}
		}
	}
}

func TestASumOfOnlyNullsIsNull(t *testing.T) {
	l := totalling(t, "sum", int128Type, 9, nullable(ranging(int64Type, -9, 9)))
	// A record is the group's rows, the sum, and the rows that are not NULL.
	if got, want := decoded(l, []uint64{3, 0, 0, 3, 0, 2, 3, math.MaxUint64, 1}), "NULL; 0; -1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
