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

	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
)

// Input is a column as a row program reads it.
type Input struct {
	// Column indexes the query's Columns.
	Column int
	// Coded text is an integer column: each value's number in a dictionary of the caller's, which
	// lasts for the whole query. Text is grouped by these codes.
	Coded bool
}

// Inputs returns what the query's row program reads.
func Inputs(q *plan.Query) []Input {
	exprs := q.RowExprs()
	for i, key := range q.Keys {
		exprs[len(q.Filter)+i], _ = codeKey(key, len(q.Columns))
	}
	var inputs []Input
	for _, e := range exprs {
		e.Walk(func(part *plan.Expr) bool {
			if part.Op == plan.ColumnRef && !slices.Contains(inputs, inputOf(q, part)) {
				inputs = append(inputs, inputOf(q, part))
			}
			return true
		})
	}
	return inputs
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

	args   []argument
	faults []string
}

// Column holds the addresses of a chunk's parts for one input.
type Column struct{ Data, Valid, Offsets, Bytes uint64 }

// Chunk is where a launch finds its rows.
type Chunk struct {
	// First is the position in the table of the chunk's row 0.
	First   int64
	Pool    uint64
	Columns []Column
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
func Generate(q *plan.Query, spec Spec) (*Program, error) {
	g := newGenerator(q, spec)
	kept := g.junction(plan.And, each(q.Filter, g.test))
	var skeletons []string
	if q.Aggregated {
		skeletons = g.aggregate()
	} else {
		skeletons = g.rank()
	}
	g.finishRow(kept)
	p := g.program
	if len(p.args) > maxArguments || p.Layout != nil && p.Layout.stateWords > maxStateWords {
		return nil, fmt.Errorf("the query is too large for a kernel, which takes %d columns and constants and keeps %d words for each group",
			maxArguments, maxStateWords)
	}
	p.Source = prelude(spec.Target) + join(spec.Target, "numbers.h", "values.h", "row.h") + join(spec.Target, g.headers...) +
		"#line 1 \"row program\"\n" + g.text() + join(spec.Target, skeletons...)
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

// Fault describes the check whose number a kernel has reported.
func (p *Program) Fault(number uint64) string {
	if number-1 >= uint64(len(p.faults)) {
		return fmt.Sprintf("unknown check %d", number)
	}
	return p.faults[number-1]
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
