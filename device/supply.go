package device

import (
	"context"
	"errors"
	"slices"

	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/split"
)

// Clock is what a job must know of the session in which DuckDB evaluates functions for it.
type Clock struct {
	// Settings differs between sessions in which a function may have different values.
	Settings string
	// Zone is plan.Table.Zone. It may be nil.
	Zone func(name string, within plan.Bounds) *plan.Zone
}

// Computer is a source.Supplier for a job's table. It is called concurrently.
type Computer func(ctx context.Context, columns []plan.Computed, rows split.Range) ([]source.Column, error)

// tableFacts is plan.Table.
type tableFacts struct {
	table *resident.Table
	clock Clock
	// facts has nothing for a column that a device cannot read by itself, and unread says why.
	facts  []*resident.Facts
	unread []error
	zones  map[zoneKey]*plan.Zone
	// whole names the computed columns as they would be for all rows.
	whole []string
}

type zoneKey struct{ name, least, greatest string }

func newTableFacts(table *resident.Table, columns []plan.Column, clock Clock) (*tableFacts, error) {
	t := &tableFacts{table: table, clock: clock, zones: map[zoneKey]*plan.Zone{}}
	for _, c := range columns {
		facts, err := table.Facts([]string{c.Name})
		if err == nil && facts[0].Shape.Type != c.Type {
			err = errors.Join(source.ErrUnsupported, errors.New("DuckDB reads it as "+c.Type.String()))
		}
		if err != nil {
			if facts = []*resident.Facts{nil}; !errors.Is(err, source.ErrUnsupported) || !table.Has(c.Name) {
				return nil, err
			}
		}
		t.facts, t.unread = append(t.facts, facts[0]), append(t.unread, err)
	}
	return t, nil
}

func (t *tableFacts) Stored(column int) bool        { return t.facts[column] != nil }
func (t *tableFacts) Bounds(column int) plan.Bounds { return t.facts[column].Shape.Bounds() }

func (t *tableFacts) Add(part plan.Column) bool {
	facts, err := t.table.Facts([]string{part.Name})
	if err != nil || facts[0].Shape.Type != part.Type {
		return false
	}
	t.facts = append(t.facts, facts[0])
	return true
}

func (t *tableFacts) Repetitive(column int) bool {
	return t.table.Rows() <= smallTableRows || t.table.Repetitive(t.facts[column].Shape.Name)
}

// MostKeys is where evaluating a function for a whole range costs as much as finding the values that occur,
// which takes a probe of a dictionary for each row.
func (t *tableFacts) MostKeys() int64 { return min(max(t.table.Rows()/64, 1<<12), 1<<20) }

func (t *tableFacts) Zone(name string, within plan.Bounds) *plan.Zone {
	key := zoneKey{name, within.Min.String(), within.Max.String()}
	if _, known := t.zones[key]; !known && t.clock.Zone != nil {
		t.zones[key] = t.clock.Zone(name, within)
	}
	return t.zones[key]
}

// Choose computes a column only where the filter needs it, until queries have wanted it under several filters.
func (t *tableFacts) Choose(whole, filtered plan.Computed) plan.Computed {
	whole, filtered = whole.Named(t.clock.Settings), filtered.Named(t.clock.Settings)
	t.whole = append(t.whole, whole.Name)
	if history := &t.table.History; history.Used([]string{whole.Name}) && !history.Used([]string{filtered.Name}) {
		return whole
	}
	return filtered
}

// of returns the facts of all of a tabulated query's columns.
func (t *tableFacts) of(q *plan.Query) []*resident.Facts {
	facts := slices.Clone(t.facts)
	for i := range facts {
		if facts[i] == nil {
			facts[i] = t.table.Computed(plan.Copied(q.Scan.Columns[i]))
		}
	}
	return append(facts, each.Of(q.Computed, t.table.Computed)...)
}

// Supplied describes the columns that DuckDB must give the device, if that does not hold them.
func (j *Job) Supplied() (descriptions []string) {
	if s, err := j.analysed(); err == nil {
		for _, input := range s.inputs {
			if c := s.facts[input.Column].Shape.Computed; c != nil && !slices.Contains(descriptions, c.Description) {
				descriptions = append(descriptions, c.Description)
			}
		}
	}
	return descriptions
}

// Tabulated returns the query as the kernels see it.
func (j *Job) Tabulated() *plan.Query {
	if s, err := j.analysed(); err == nil {
		return s.tabulated
	}
	return j.query
}

// supplier returns the run's, which is nil if it has no Computer.
func (r *run) supplier() source.Supplier {
	if r.opts.Compute == nil {
		return nil
	}
	return func(columns []plan.Computed, rows split.Range) ([]source.Column, error) {
		return r.opts.Compute(r.running, columns, rows)
	}
}
