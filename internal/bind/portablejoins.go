package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
)

// Leaf is all that the planner has been told of a marked relation, so that another process comes to the same steps.
type Leaf struct {
	// Columns are those of files. For any other relation, Computed says whether DuckDB is to compute it.
	Columns  []LeafColumn `json:"columns,omitempty"`
	Computed bool         `json:"computed,omitempty"`
	Subquery bool         `json:"subquery,omitempty"`
	Rows     int64        `json:"rows,omitempty"`
	// Files is the same for leaves that have the same files, and 0 if those have no footers.
	Files int `json:"files,omitempty"`
}

// LeafColumn has a column's statistics.
type LeafColumn struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Min        *big.Int `json:"min,omitempty"`
	Max        *big.Int `json:"max,omitempty"`
	Nullable   bool     `json:"nullable,omitempty"`
	Distinct   int64    `json:"distinct,omitempty"`
	Repetitive bool     `json:"repetitive,omitempty"`
}

// portable returns the leaves, once the planner has been through them.
func (l *leaves) portable() []Leaf {
	return each.Of(l.all, func(own *leaf) Leaf {
		if own.table == nil {
			return Leaf{Computed: own.computed, Subquery: own.subquery}
		}
		table := own.table
		described := Leaf{Rows: table.Rows}
		if table.Statistics != nil {
			described.Files = 1 + slices.IndexFunc(l.all, func(other *leaf) bool { return other.table != nil && other.table.Identity == table.Identity })
		}
		for _, c := range table.Columns {
			column := LeafColumn{Name: c.Name, Type: c.Type.String()}
			if s := table.Statistics; s != nil {
				b := s.Bounds(c.Name)
				column.Min, column.Max, column.Nullable, column.Distinct, column.Repetitive = b.Min, b.Max, b.Nullable, s.Distinct(c.Name), s.Repetitive(c.Name)
			}
			described.Columns = append(described.Columns, column)
		}
		return described
	})
}

// Steps is Plan for a query with joins.
func Steps(ctx context.Context, db *catalog.DB, p Portable) ([]*planner.Step, error) {
	impossible := func(c LeafColumn) bool {
		return (c.Min == nil) != (c.Max == nil) || c.Min != nil && c.Min.Cmp(c.Max) > 0
	}
	if slices.ContainsFunc(p.Leaves, func(l Leaf) bool { return l.Rows < 0 || slices.ContainsFunc(l.Columns, impossible) }) {
		return nil, errors.New("its tables' statistics are impossible")
	}
	return withBinder(ctx, db, func(s binder) ([]*planner.Step, error) {
		if err := s.checkClosed(ctx, p.SQL); err != nil {
			return nil, err
		}
		steps, _, err := s.stepsOf(ctx, p.SQL, &portableLeaves{all: p.Leaves, tables: map[int]*planner.Table{}}, planner.ForShards)
		for _, step := range steps {
			err = cmp.Or(err, checkAge(step.Query))
		}
		return steps, err
	})
}

// portableLeaves is bound.Leaves.
type portableLeaves struct {
	all    []Leaf
	tables map[int]*planner.Table
}

func (l *portableLeaves) Table(number int, types []plan.Type, unreadable bool) *planner.Table {
	if number >= len(l.all) {
		return nil
	}
	leaf := l.all[number]
	if leaf.Computed && (unreadable || !leaf.Subquery) {
		return computedTable("a relation", types)
	}
	columns := each.Of(leaf.Columns, func(c LeafColumn) plan.Column { return plan.Column{Name: c.Name, Type: duck.ParseType(c.Type)} })
	if !slices.EqualFunc(columns, types, func(c plan.Column, t plan.Type) bool { return c.Type == t || !t.Portable() && !c.Type.Portable() }) {
		return nil
	}
	if l.tables[number] == nil {
		l.tables[number] = &planner.Table{Name: "a table", Columns: columns, Rows: leaf.Rows}
		if leaf.Files != 0 {
			l.tables[number].Identity, l.tables[number].Statistics = fmt.Sprint(leaf.Files), leafStatistics(leaf.Columns)
		}
	}
	return l.tables[number]
}

func (*portableLeaves) Empty(types []plan.Type) *planner.Table { return emptyTable(types) }

// leafStatistics is planner.Statistics.
type leafStatistics []LeafColumn

func (s leafStatistics) of(name string) LeafColumn {
	return s[slices.IndexFunc(s, func(c LeafColumn) bool { return c.Name == name })]
}

func (s leafStatistics) Bounds(name string) plan.Bounds {
	c := s.of(name)
	return plan.Bounds{Min: c.Min, Max: c.Max, Nullable: c.Nullable}
}

func (s leafStatistics) Distinct(name string) int64  { return s.of(name).Distinct }
func (s leafStatistics) Repetitive(name string) bool { return s.of(name).Repetitive }
