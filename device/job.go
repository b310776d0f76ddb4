package device

import (
	"fmt"
	"math/big"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// Job is a query over one version of a table. It holds what is worked out before any row is read,
// so running it again costs less. It is safe for concurrent use.
type Job struct {
	query     *plan.Query
	table     *resident.Table
	clock     Clock
	sortedKey int
	shape     func() string
	values    func() int64
	// unjoined is the job that this has come of, given the indexes of its joins.
	unjoined *Job
	indexes  []*join.Index
	// imprecise is set once a GPU has found that the job's moments need compensated sums.
	imprecise atomic.Bool

	mu       sync.Mutex
	analysis *analysis
	programs map[string]*kernels.Program // by signature
}

// NewJob prepares a checked query, or returns why no device can run it on this table.
func NewJob(q *plan.Query, table *resident.Table, clock Clock) (*Job, error) {
	j := &Job{query: q, table: table, clock: clock}
	j.shape, j.values = sync.OnceValue(j.findShape), sync.OnceValue(j.countValues)
	if _, err := j.analysed(); err != nil {
		return nil, err
	}
	partial := q.Partial()
	j.sortedKey = slices.IndexFunc(partial.Keys[:partial.Grouping], func(key *plan.Expr) bool {
		return key.Ref.From == plan.FromScan && !partial.Unmerged && partial.Sets == nil && table.Sorted(q.Scan.Columns[key.Ref.Column].Name)
	})
	if !isSmall(j.Tabulated()) { // only its program can show whether it is too large
		if _, err := j.Program(kernels.CPU); err != nil {
			return nil, err
		}
	}
	return j, nil
}

// isSmall reports whether a query is far within a kernel's limits. DuckDB may yet get all its rows, and a program takes a millisecond to write.
func isSmall(q *plan.Query) bool {
	const fewNodes, fewStates = 64, 8
	nodes := 0
	for _, e := range q.RowExprs() {
		e.Walk(func(*plan.Expr) bool { nodes++; return true })
	}
	return nodes <= fewNodes && len(q.Partial().States) <= fewStates
}

// Program returns the program with which a run on a target would start if all its text had few
// distinct values.
func (j *Job) Program(target kernels.Target) (*kernels.Program, error) {
	s, err := j.analysed()
	if err != nil {
		return nil, err
	}
	forms := slices.Repeat([]textForm{{width: 1, codes: 4}}, len(s.inputs)+len(s.tabulated.Lookups))
	for i, input := range s.inputs {
		if !s.shapeOf(input).Type.Textual() {
			forms[i] = textForm{}
		}
	}
	return j.program(s, kernels.Spec{Target: target, DirectBytes: 1 << 30}, forms)
}

// Candidates returns the row groups that hold some of the rows, and that statistics do not show the
// filter to reject.
func (j *Job) Candidates(rows split.Range) []int {
	s, err := j.analysed()
	var groups []int
	for i, group := range j.table.RowGroups() {
		if group.First < rows.End() && rows.First < group.First+group.Rows && (err != nil || !s.rejected[i]) {
			groups = append(groups, i)
		}
	}
	return groups
}

// SortedKey returns the index of a key by which the table is known to be sorted, or false.
func (j *Job) SortedKey() (int, bool) { return j.sortedKey, j.sortedKey >= 0 }

func (j *Job) analysed() (s *analysis, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.analysis == nil || j.analysis.trusted == j.table.Doubtful() {
		j.programs = map[string]*kernels.Program{}
		if j.unjoined == nil {
			j.analysis, err = newAnalysis(j.query, j.table, j.clock)
		} else if j.analysis, err = j.unjoined.analysed(); err == nil {
			j.analysis = j.analysis.withoutPartners(j)
		}
	}
	return j.analysis, err
}

// textForm is what a program must know of a text input beyond its shape.
type textForm struct {
	// width is that of the chunk's entry numbers or codes.
	width int
	// codes is the number of codes that a key has room for.
	codes int64
}

// program returns the program for the forms of the inputs and then of the look-ups, filling in the rest of the spec.
func (j *Job) program(s *analysis, spec kernels.Spec, forms []textForm) (*kernels.Program, error) {
	if len(j.query.Partial().Keys) == 0 { // so no table is chosen
		spec.DirectBytes, spec.Tables = 0, 0
	}
	signature := fmt.Sprint(s.trusted, spec.Target, spec.DirectBytes, spec.Tables, spec.Compensated, spec.Unique, spec.Lists, forms)
	j.mu.Lock()
	defer j.mu.Unlock()
	if p := j.programs[signature]; p != nil {
		return p, nil
	}
	spec.Rows, spec.Deletes, spec.Skipped = j.table.Rows(), j.table.HasDeleted(), s.skipped
	spec.LookupCodes = each.Of(forms[len(s.inputs):], func(form textForm) int64 { return form.codes })
	if spec.Joins = each.Of(j.indexes, func(x *join.Index) kernels.IndexShape { return x.Shape }); j.indexes == nil {
		spec.Joins = each.Of(j.query.Joins, kernels.AnyIndex)
	}
	for i, input := range s.inputs {
		shape := s.shapeOf(input)
		if shape.Type.Textual() {
			shape.Width = forms[i].width
		}
		if input.Coded {
			shape.Type, shape.Narrow = plan.Type{Kind: plan.Int64}, true
			shape.Min, shape.Max = new(big.Int), big.NewInt(forms[i].codes-1)
		}
		spec.Shapes = append(spec.Shapes, shape)
	}
	p, err := kernels.Generate(s.tabulated, spec)
	if err == nil {
		j.programs[signature] = p
	}
	return p, err
}
