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

// Input is a column as a row program reads it.
type Input struct {
	// Column indexes the query's Columns.
	Column int
	// Coded text is an integer column: each value's number in a dictionary of the caller's, which
	// lasts for the whole query. Text is grouped by these codes.
	Coded bool
}

// Inputs returns the columns that the query's row program reads. Those of look-ups are coded where
// coded, which has an element for each of the table's own Columns, says so.
func Inputs(q plan.Tabulated, coded []bool) []Input {
	var inputs []Input
	for _, e := range rowExprs(q.Query) {
		e.Walk(func(node *plan.Expr) bool {
			if node.Op != plan.ColumnRef {
				return true
			}
			input := inputOf(q.Query, node)
			if i, looked := q.Lookup(input.Column); looked {
				input = Input{q.Lookups[i].Source, coded[q.Lookups[i].Source]}
			}
			if !slices.Contains(inputs, input) {
				inputs = append(inputs, input)
			}
			return true
		})
	}
	return inputs
}

// rowExprs returns what the row program evaluates, in which text keys are codes.
func rowExprs(q *plan.Query) []*plan.Expr {
	if !q.Aggregated {
		return q.RowExprs()
	}
	partial := q.Partial()
	exprs := slices.Clone(q.Filter)
	for _, key := range partial.Keys {
		coded, _ := codeKey(key, len(q.Columns))
		exprs = append(exprs, coded)
	}
	for _, state := range partial.States {
		if exprs = append(exprs, state.Args...); state.Where != nil {
			exprs = append(exprs, state.Where)
		}
	}
	return exprs
}

// inputOf resolves a reference. The coded form of each column is numbered after all the columns.
func inputOf(q *plan.Query, ref *plan.Expr) Input {
	return Input{Column: ref.Index % len(q.Columns), Coded: ref.Index >= len(q.Columns)}
}

// Spec says what a program is for.
type Spec struct {
	Target Target
	// Shapes holds the shape of each of the query's Inputs. That of text has the Width of its
	// entry numbers, and that of coded text is a narrow BIGINT's.
	Shapes []source.Shape
	// Coded is as for Inputs, and LookupCodes holds for each look-up of text the number of codes that
	// a key has room for.
	Coded       []bool
	LookupCodes []int64
	// Deletes says that chunks come with a bitmap of deleted rows.
	Deletes bool
	// Compensated, which only CUDA takes, gives floating-point moments twice the precision. Such a
	// program is slower, and never meets ErrImprecise.
	Compensated bool
	// Rows is the most rows that one state absorbs.
	Rows int64
	// DirectBytes is the most memory that a table indexed directly by the key may take.
	DirectBytes int64
}

// Program is a translation unit, and the means to call it.
type Program struct {
	Source string
	// Kernels names the entry points.
	Kernels []string
	// Pool holds the literals that are too long to be arguments. It goes with each launch.
	Pool []byte
	// Layout is that of the groups, or nil if the query ranks rows.
	Layout *Layout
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
type Column struct{ Data, Valid, Offsets, Bytes uint64 }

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
}

// argument is a word of the kernels' first parameter.
type argument struct {
	declaration string
	word        func(*Chunk) uint64
}

// The limits that a GPU sets: 4 KiB of parameters, and a state that fits in shared memory.
const (
	maxArguments  = 480
	maxStateWords = 256
)

// Generate writes the program for a query that has passed its check. It fails only for one that is
// too large.
func Generate(q plan.Tabulated, spec Spec) (*Program, error) {
	g := newGenerator(q, spec)
	kept := g.junction(plan.And, each.Of(q.Filter, g.test))
	var skeletons []string
	switch {
	case q.Aggregated:
		skeletons = g.aggregate()
	case q.Sorts():
		skeletons = g.sort()
	default:
		skeletons = g.rank()
	}
	g.finishRow(kept)
	fmt.Fprintf(&g.declarations, "constexpr bool kDeletes = %t;\n", spec.Deletes)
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
	if chunk == nil {
		return append(words, make([]uint64, len(p.args))...)
	}
	for _, arg := range p.args {
		words = append(words, arg.word(chunk))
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
