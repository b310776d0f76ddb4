package exec

import (
	"errors"
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// Prepared is a statement that is ready to run, any number of times.
type Prepared struct {
	*bind.Statement
	// Table is nil unless the statement reads one table that the arms can open.
	Table *resident.Table
	// Job is nil if no device can take part, and Refusal then says why.
	Job     *device.Job
	Refusal error
	// Parts are the statement's parts, prepared.
	Parts []*Prepared

	key planKey
}

// planKey is a statement's session, its text, and the values of its parameters.
type planKey struct {
	session   *catalog.DB
	sql, args string
}

// Planned returns the statement's parts, or the statement itself if it has none.
func (p *Prepared) Planned() []*Prepared {
	if len(p.Parts) > 0 {
		return p.Parts
	}
	return []*Prepared{p}
}

// Splittable reports whether a device can take part in the statement, or in a part of it.
func (p *Prepared) Splittable() bool {
	return slices.ContainsFunc(p.Planned(), func(part *Prepared) bool { return part.Job != nil })
}

// Awaits reports whether the statement would have a Job, if its text were stored.
func (p *Prepared) Awaits() bool { return p.Plan != nil && errors.Is(p.Refusal, catalog.ErrUnstored) }

func (p *Prepared) doubtful() bool { return p.Table != nil && p.Table.Doubtful() }

// asTrusted returns the statement in a form that relies on no false statistics.
func (p *Prepared) asTrusted() *bind.Statement {
	if p.doubtful() {
		return p.WithoutStatistics()
	}
	return p.Statement
}

// Rule returns the name of the rule by which the partials of a statement with a Job merge.
func (p *Prepared) Rule() string {
	if _, sorted := p.Job.SortedKey(); sorted && len(p.Plan.Partial().Distincts) == 0 {
		return mergerule.OrderedGroupsRule
	}
	return p.Plan.Rule()
}

// allRows returns the rows of the statement's table, or none if it has no Table.
func (p *Prepared) allRows() split.Range {
	if p.Table == nil {
		return split.Range{}
	}
	return split.Range{Rows: p.Table.Rows()}
}

// groupsIn counts the row groups that hold some of the rows. A whole table's empty ones count too.
func (p *Prepared) groupsIn(rows split.Range) (groups int) {
	if p.Table == nil {
		return 0
	}
	whole := rows == p.allRows()
	for _, group := range p.Table.RowGroups() {
		if whole || group.First < rows.End() && rows.First < group.First+group.Rows {
			groups++
		}
	}
	return groups
}
