// Package kernels holds the kernels' source, and generates the row program that fits them to a
// query. The row program loads a row, filters it, and computes its key and its contribution to the
// state; fixed skeletons for each target call it. The package also reads the state back.
//
// Only the structure of a query becomes source text. Its literals, and the offsets and shifts that
// depend on the data, are arguments.
package kernels

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Inputs returns the scan's columns that the query's row program reads. Text is grouped by its codes,
// which are each value's number in a dictionary of the caller's that lasts for the whole query.
func Inputs(q *plan.Query) []plan.Ref {
	keys := each.Of(q.Lookups, func(l plan.Lookup) *plan.Expr { return l.Key })
	refs := plan.Refs(each.Of(rowExprs(q), func(e *plan.Expr) *plan.Expr { return e.Inline(plan.FromLookups, keys) })...)
	return slices.DeleteFunc(refs, func(ref plan.Ref) bool { return ref.Joined() || isPosition(q, ref) })
}

// isPosition reports whether a column is the row's position, which a kernel knows without a load.
func isPosition(q *plan.Query, ref plan.Ref) bool {
	return ref.From == plan.FromScan && !ref.Coded && q.Scan.Columns[ref.Column].Name == plan.PositionColumn
}

// rowExprs returns what the row program evaluates, in which text keys are codes.
func rowExprs(q *plan.Query) []*plan.Expr {
	if q.Groups() == nil {
		return q.RowExprs()
	}
	partial := q.Partial()
	exprs := slices.Clone(q.Filter)
	for _, join := range q.Joins {
		exprs = append(exprs, join.Exprs()...)
	}
	for _, key := range partial.Keys {
		coded, _ := codeKey(key)
		exprs = append(exprs, coded)
	}
	for _, state := range partial.States {
		if exprs = append(exprs, state.Args...); state.Where != nil {
			exprs = append(exprs, state.Where)
		}
	}
	return exprs
}

// Spec says what a program is for.
type Spec struct {
	Target Target
	// Shapes holds the shape of each of the query's Inputs. That of text has the Width of its
	// entry numbers, and that of coded text is a narrow BIGINT's.
	Shapes []source.Shape
	// LookupCodes holds for each look-up of text the number of codes that a key has room for.
	LookupCodes []int64
	// Joins describes the index of each join's build side.
	Joins []IndexShape
	// Deletes says that chunks come with a bitmap of deleted rows.
	Deletes bool
	// Compensated, which only CUDA takes, gives floating-point moments twice the precision. Such a
	// program is slower, and never meets ErrImprecise.
	Compensated bool
	// Rows is the size of the table.
	Rows int64
	// Unique says that no two entries of a text input are the same, as in a resident column.
	Unique bool
	// Lists has Match apply the filter even without joins, so that the caller learns which rows pass before they are grouped.
	Lists bool
	// Skipped is how many of the rows statistics rule out.
	Skipped int64
	// DirectBytes is the most memory that a table indexed directly by the key may take.
	DirectBytes int64
	// Tables is the number of tables that share the rows.
	Tables int
}

func (s *Spec) scanned() int64 { return s.Rows - s.Skipped }

// Program is a translation unit, and the means to call it.
type Program struct {
	Source string
	// Kernels names the entry points.
	Kernels []string
	// Pool holds the literals that are too long to be arguments. It goes with each launch.
	Pool []byte
	// ListWords is the size of a tuple in the list that Match makes, in 32-bit words. If it is not 0, the other kernels
	// take such tuples for their rows.
	ListWords int
	// MostRows bounds the rows that one state absorbs, which joins may have multiplied.
	MostRows int64
	// Layout is that of the groups, or nil if the query ranks rows.
	Layout *Layout
	// EntryFunctions must be tabulated for a chunk's entries before its rows are scanned.
	EntryFunctions []EntryFunction
	// ShortKeys says that every sort key is two words.
	ShortKeys bool
	// SortWords is the number of words in a record of a sorted run.
	SortWords int

	args   []argument
	faults []string
	// lookupFaults maps the number of each check that is a look-up's to the look-up.
	lookupFaults map[uint64]int
}

// Column holds the addresses of a chunk's arrays for one input.
type Column struct {
	Data, Valid, Offsets, Bytes uint64
	// Empty is the number of the empty text's entry, or one that no entry has. It is for Spec.Unique.
	Empty uint64
}

// Chunk is where a launch finds its rows.
type Chunk struct {
	// First is the position in the table of the chunk's row 0.
	First int64
	Pool  uint64
	// Deleted is the address of the whole table's bitmap, padded for a block beyond the last row.
	Deleted uint64
	Columns []Column
	// Lookups holds the tables of results. Their Valid arrays hold outcomes.
	Lookups []Column
	// Indexes holds that of each join. Word w of tuple i is at List, at w × ListRoom + i.
	Indexes        []Index
	List, ListRoom uint64
	// EntryResults holds the address of the results of each of the EntryFunctions.
	EntryResults []uint64
	// Cutoff is for Layout.Cuts.
	Cutoff Cutoff
}

// argument is a word of the kernels' first parameter.
type argument struct {
	declaration string
	// word gives the value for a chunk. If it is nil, that is always constant.
	word     func(*Chunk) uint64
	constant uint64
}

// The limits that a GPU sets: 4 KiB of parameters, and a state that fits in shared memory.
const (
	maxArguments  = 480
	maxStateWords = 256
)

// Generate writes the program for a tabulated query that has passed its check. It fails only for one
// that is too large.
func Generate(q *plan.Query, spec Spec) (*Program, error) {
	g := newGenerator(q, spec)
	if err := g.boundRows(); err != nil {
		return nil, err
	}
	filter, deletes, matching := q.Filter, spec.Deletes, []string(nil)
	if g.lists {
		filter, deletes, matching = nil, false, g.match(q)
	}
	tests := each.Of(filter, g.test)
	var skeletons []string
	switch sink := q.Sink.(type) {
	case *plan.Groups:
		skeletons = g.aggregate(q)
	case *plan.TopK:
		skeletons = g.rank(sink.Order)
	case *plan.Sort:
		skeletons = g.sort(sink.Order)
	}
	g.finishRow(tests)
	skeletons = slices.Concat(skeletons, matching, g.declareEntryFunctions())
	fmt.Fprintf(&g.declarations, "constexpr bool kDeletes = %t, kFilters = %t;\n", deletes, len(filter) > 0 || g.cut != "")
	if spec.Target == CPU {
		skeletons = slices.Insert(skeletons, 0, "*/block")
	}
	p := g.program
	if len(p.args) > maxArguments || p.Layout != nil && p.Layout.stateWords > maxStateWords {
		return nil, fmt.Errorf("the query is too large for a kernel, which takes %d columns and constants and keeps %d words for each group: divide its aggregates among several queries",
			maxArguments, maxStateWords)
	}
	p.Source = prelude(spec.Target) + join(spec.Target, "numbers.h", "values.h", "row.h") + join(spec.Target, g.headers...) +
		"#line 1 \"row program\"\n" + g.text() + join(spec.Target, "deletes.h") + join(spec.Target, skeletons...)
	return p, nil
}

// RowProgram returns the generated part of the source.
func (p *Program) RowProgram() string {
	_, text, _ := strings.Cut(p.Source, "\"row program\"\n")
	text, _, _ = strings.Cut(text, "#line")
	return text
}

// Args appends the words of the kernels' first parameter. A kernel that reads no row takes nil.
func (p *Program) Args(words []uint64, chunk *Chunk) []uint64 {
	for _, arg := range p.args {
		if arg.word != nil && chunk != nil {
			arg.constant = arg.word(chunk)
		}
		words = append(words, arg.constant)
	}
	return words
}

// Fault describes the check whose number a kernel has reported. If a look-up has failed, it names
// that and gives its index, which is otherwise negative.
func (p *Program) Fault(number uint64) (message string, lookup int) {
	if number-1 >= uint64(len(p.faults)) {
		return fmt.Sprintf("unknown check %d", number), -1
	}
	if lookup, failed := p.lookupFaults[number]; failed {
		return p.faults[number-1], lookup
	}
	return p.faults[number-1], -1
}
