package resident

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// unitRows and columnBytes are the sizes in a rig's table, which has four units.
const (
	unitRows    = 256
	columnBytes = 4 * unitRows * 8
)

// ledger is a back end that only counts its allocations.
type ledger struct {
	backend.Backend
	live int
}

func (l *ledger) Alloc(int) (backend.Address, error) { l.live++; return backend.Alignment, nil }
func (l *ledger) Free(backend.Address) error         { l.live--; return nil }

type idleQueue struct{ backend.Queue }

func (idleQueue) Copy(_, _ backend.Address, _ int) error { return nil }

type rig struct {
	*testing.T
	cache  *Cache
	table  *Table
	ledger ledger
}

// newRig returns a table of the columns a, b and c, and a cache with a budget of so many bytes.
func newRig(t *testing.T, budget int64) *rig {
	r := &rig{T: t}
	double := arrow.PrimitiveTypes.Float64
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "a", Type: double}, {Name: "b", Type: double}, {Name: "c", Type: double}}, nil))
	parts := make([]source.Fragment, 4)
	for i := range parts {
		for _, field := range builder.Fields() {
			field.AppendEmptyValues(unitRows)
		}
		batches, err := source.NewBatches("t", builder.Schema(), []arrow.RecordBatch{builder.NewRecordBatch()})
		r.must(err)
		parts[i] = batches
	}
	table, err := source.Open(t.Context(), parts)
	r.must(err)
	allocator := alloc.New(&r.ledger)
	allocator.SetLimit(budget/3*4, 0)
	r.table, r.cache = NewTable(table), NewCache(&r.ledger, allocator, Portion{})
	t.Cleanup(func() {
		if r.must(r.cache.DropAll()); r.ledger.live != 0 {
			t.Errorf("%d allocations are left", r.ledger.live)
		}
	})
	return r
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

// read does what a run does with some units of a column, and leaves the feed open.
func (r *rig) read(name string, units ...int) *Feed {
	facts, err := r.table.Facts([]string{name})
	r.must(err)
	feed, err := r.cache.NewFeed(r.table)
	r.must(err)
	feed.Add(facts[0].Shape)
	c := feed.Columns[0]
	c.Plain = true
	r.must(feed.Open(true))
	for _, unit := range units {
		if feed.Wants(c, unit) {
			_, err := feed.Store(idleQueue{}, c, r.table.Units[unit].Range, c.Shape.Width, kernels.Column{})
			r.must(err)
			c.Stored(unit)
		}
	}
	return feed
}

func (r *rig) keep(names ...string) {
	for _, name := range names {
		r.must(r.read(name, 0, 1, 2, 3).Close(true))
	}
}

// want checks the residency of a, b and c.
func (r *rig) want(residencies ...Residency) {
	r.Helper()
	for i, name := range []string{"a", "b", "c"} {
		if got := r.cache.Residency(r.table, []string{name}, make([]bool, 4)); got != residencies[i] {
			r.Errorf("the residency of %s is %d, not %d", name, got, residencies[i])
		}
	}
}

func TestTheLeastRecentlyUsedColumnIsEvicted(t *testing.T) {
	r := newRig(t, columnBytes*5/2)
	r.keep("a", "b", "a", "c")
	r.want(Wholly, Absent, Wholly)
}

func TestAPinnedColumnStaysUntilItsTableGoes(t *testing.T) {
	r := newRig(t, columnBytes*5/2)
	feed := r.read("a", 0, 1, 2, 3)
	r.must(feed.Close(true))
	feed.Pin()
	r.keep("b", "c")
	r.want(Wholly, Absent, Wholly)
	r.must(r.cache.DropUnpinned())
	r.want(Wholly, Absent, Absent)
	r.table.Retire()
	r.must(r.cache.Tidy())
	r.want(Absent, Absent, Absent)
}

func TestAColumnThatDoesNotFitKeepsItsLeadingUnits(t *testing.T) {
	r := newRig(t, columnBytes*5/8)
	r.keep("a")
	if got := r.read("a").Resident; !slices.Equal(got, []bool{true, true, false, false}) {
		t.Errorf("the resident units are %v", got)
	}
	r.want(Absent, Absent, Absent)
	if r.cache.Residency(r.table, []string{"a"}, []bool{false, false, true, true}) != Wholly {
		t.Error("row groups that are skipped count as missing")
	}
}

func TestAFailedRunKeepsNothing(t *testing.T) {
	r := newRig(t, 9*columnBytes)
	r.must(r.read("a", 0, 2).Close(true))
	r.must(r.read("a", 1, 3).Close(false))
	r.must(r.read("b", 0, 1, 2, 3).Close(false))
	if r.want(Partly, Absent, Absent); r.cache.Bytes() != columnBytes {
		t.Errorf("the cache holds %d bytes", r.cache.Bytes())
	}
}
