package device

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// Drawback returns why a device on a target is expected to be slower than DuckDB, or is empty.
func (j *Job) Drawback(target kernels.Target) string {
	// On two cores and 10M rows, nine sorted columns took 1.5 times as long as in DuckDB, and several
	// distinct counts of many values twice as long.
	const fewCombinations = 1 << 20
	if j.query.Sorts() && target == kernels.CPU {
		return "the query sorts all its rows, which DuckDB does faster where there is no GPU: add a LIMIT, or name the device to use it all the same"
	}
	s, err := j.analysed()
	partial := j.query.Partial()
	if err != nil || len(partial.Keys) < partial.Grouping+2 {
		return ""
	}
	combinations := big.NewInt(1)
	for _, key := range partial.Keys[partial.Grouping:] {
		values := big.NewInt(fewCombinations)
		if key.Type.Exact() && key.Native() && key.JoinsBefore() == 0 {
			values.Add(key.Bounds(s.tableBounds).Width(), big.NewInt(1))
		}
		combinations.Mul(combinations, values)
	}
	if combinations.Cmp(big.NewInt(fewCombinations)) > 0 {
		return "the query has several DISTINCT aggregates over many values, which DuckDB computes faster: put each in a query of its own"
	}
	return ""
}

// InFooters reports whether the query only asks for counts of rows and extremes that a Parquet table's statistics give.
// DuckDB then reads no page.
func (j *Job) InFooters() bool {
	q, groups := j.query, j.query.Groups()
	s, err := j.analysed()
	if err != nil || groups == nil || len(groups.Keys)+len(q.Joins) > 0 || j.table.HasDeleted() {
		return false
	}
	mayDrop := func(condition *plan.Expr) bool {
		return !condition.Native() || condition.Bounds(s.tableBounds).Nullable || !plan.Test(plan.Not, condition).Rejects(s.tableBounds)
	}
	if slices.ContainsFunc(q.Filter, mayDrop) {
		return false
	}
	isStated := func(e *plan.Expr) bool {
		if e.Op != plan.ColumnRef || e.Ref.From != plan.FromScan || s.facts[e.Ref.Column].Shape.Computed != nil {
			return false
		}
		name, whole := q.Scan.Columns[e.Ref.Column].Name, e.Type.Bounds()
		for group := range j.table.RowGroups() {
			bounds := s.groupBounds(group)(e.Ref)
			known := e.Type.Textual() && j.table.GroupText(group, name, s.trusted).Known || e.Type.Exact() && !whole.Within(bounds.Min, bounds.Max)
			if !known || j.table.ExpandedBytes(group, name) == 0 {
				return false
			}
		}
		return true
	}
	return !slices.ContainsFunc(groups.Aggregates, func(a plan.Aggregate) bool {
		switch a.Function {
		case "count":
			return a.Where != nil || a.Distinct || !isStated(a.Args[0]) || s.tableBounds(a.Args[0].Ref).Nullable
		case "min", "max":
			return a.Where != nil || !isStated(a.Args[0])
		}
		return a.Where != nil || a.Function != "count_star"
	})
}

// Values measures the job's work: the rows that statistics do not rule out, times the columns read. A long text
// counts as several values.
func (j *Job) Values() int64 { return j.values() }

func (j *Job) countValues() (values int64) {
	s, err := j.analysed()
	if err != nil {
		return 0
	}
	for _, group := range j.Candidates(split.Range{Rows: j.table.Rows()}) {
		for _, input := range s.inputs {
			const valueBytes = 128
			values += max(j.table.RowGroups()[group].Rows, j.table.ExpandedBytes(group, s.facts[input.Column].Shape.Name)/valueBytes)
		}
	}
	return values
}

// Chunks returns about how many column chunks the table's footers describe.
func (j *Job) Chunks() int { return len(j.table.RowGroups()) * len(j.table.Files()[0].Columns) }

// Use notes that a query has read the job's columns.
func (j *Job) Use() {
	if s, err := j.analysed(); err == nil {
		j.table.History.Use(s.wanted)
	}
}

// Used reports whether earlier queries have read all the job's columns.
func (j *Job) Used() bool {
	s, err := j.analysed()
	return err == nil && j.table.History.Used(s.needed)
}

// Record notes how long a run over the whole table has taken.
func (j *Job) Record(way resident.Way, elapsed time.Duration) {
	j.table.History.Record(j.shape, way, elapsed.Seconds()/float64(max(j.Values(), 1)))
}

// Speeds returns what the queries of the job's shape have taken on its table.
func (j *Job) Speeds() resident.Speeds { return j.table.History.Speeds(j.shape) }

// findShape returns what is the same for queries that differ only in their literals, which are the kernels' arguments.
func (j *Job) findShape() string {
	q, digest := j.Tabulated(), sha256.New()
	fmt.Fprintf(digest, "%T %v %v %v", q.Sink, j.query.Scan.Columns, j.Supplied(), each.Of(q.Lookups, func(l plan.Lookup) int { return l.Column }))
	for _, state := range q.Partial().States {
		fmt.Fprint(digest, state.Kind)
	}
	for _, key := range q.Sink.OrderBy() {
		fmt.Fprint(digest, key.Descending)
	}
	for _, e := range q.RowExprs() {
		e.Walk(func(node *plan.Expr) bool {
			if node.Op != plan.Constant {
				fmt.Fprint(digest, node.Op, node.Name, node.Ref, ";")
			}
			return true
		})
	}
	return string(digest.Sum(nil))
}

// Busy reports whether a query has the device now.
func (d *Device) Busy() bool { return len(d.turn) > 0 }
