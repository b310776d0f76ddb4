package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/mergerule"
)

// Partition is the groups whose keys hash to Index, modulo Of, which is a power of two. So it is the
// union of two partitions of twice as many.
type Partition struct {
	Index int `json:"index"`
	Of    int `json:"of"`
}

// partitionedBy returns how many leading columns of a partial choose its partition. They are the
// query's keys or, if it has none, the values of its only DISTINCT argument, whose DISTINCT aggregates then add up.
func partitionedBy(q *plan.Query) int {
	partial := q.Partial()
	if partial.Grouping == 0 && len(partial.Keys) == 1 && !slices.ContainsFunc(partial.States, plan.State.Positional) {
		return 1
	}
	return partial.Grouping
}

// Partitions reports whether the query's partials can be partitioned.
func Partitions(q *plan.Query) bool {
	return !q.Unmerged() && partitionedBy(q) > 0 && q.Groups().Sets == nil
}

// partitionSQL hashes twice, since a table of groups takes its slots from the same bits of the first hash.
func partitionSQL(q *plan.Query, of int) string {
	keys := sqltext.Numbered(partitionedBy(q), sqltext.InputName)
	return fmt.Sprintf("CAST(hash(hash(%s)) %% %d AS BIGINT)", sqltext.Commas(keys), of)
}

// overPartials runs a query on what some partials hold of a partition.
func (arm *Arm) overPartials(ctx context.Context, q *plan.Query, partials []*duck.Rows, only Partition, query func(from string) string) (*duck.Rows, error) {
	from, end := arm.Expose(false, partials...)
	defer end()
	if from += " " + sqltext.Input; only.Of > 1 {
		from = fmt.Sprintf("(FROM %s WHERE %s = %d) %s", from, partitionSQL(q, only.Of), only.Index, sqltext.Input)
	}
	rows, err := arm.Query(ctx, query(from))
	return rows, duck.Unquoted(err)
}

// Refold merges what some partials hold of a partition into one partial, which has each combination
// of keys once, or only the best of ranked rows. The query does not sort all its rows.
func (arm *Arm) Refold(ctx context.Context, q *plan.Query, partials []*duck.Rows, only Partition) (*duck.Rows, error) {
	return arm.overPartials(ctx, q, partials, only, func(from string) string {
		if q.Groups() == nil {
			return partialSQL(q, from)
		}
		partial := q.Partial()
		values, positions := mergeSQL(partial)
		return groupedSQL(sqltext.Numbered(len(partial.Keys), sqltext.InputName), append(values, positions...), from)
	})
}

// Cut returns a partial with the rows of each of some partitions together, in their order, and with
// the partition's index as a further BIGINT column.
func (arm *Arm) Cut(ctx context.Context, q *plan.Query, partial *duck.Rows, partitions int) (*duck.Rows, error) {
	return arm.overPartials(ctx, q, []*duck.Rows{partial}, Partition{}, func(from string) string {
		return fmt.Sprintf("SELECT *, %s AS piece FROM %s ORDER BY piece", partitionSQL(q, partitions), from)
	})
}

// CompleteTypes returns the types of complete groups: the query's keys, the states and the DISTINCT aggregates.
func CompleteTypes(q *plan.Query) []plan.Type {
	partial := q.Partial()
	return slices.Concat(each.Of(partial.Keys[:partial.Grouping], func(key *plan.Expr) plan.Type { return key.Type }),
		each.Of(partial.States, func(s plan.State) plan.Type { return s.Type }), each.Of(partial.Distincts, func(t plan.DistinctAggregate) plan.Type { return t.Type }))
}

// CompleteGroups merges what the partials of all the table's rows hold of a partition, and keeps only the
// groups that HAVING and LIMIT may leave in the result. The query's partials can be partitioned.
func (arm *Arm) CompleteGroups(ctx context.Context, q *plan.Query, partials []*duck.Rows, only Partition) (*duck.Rows, error) {
	partial, pruned := q.Partial(), q.Map(plan.Unchanged, plan.Unchanged)
	groups := pruned.Groups()
	pruned.Outputs, pruned.Offset = nil, 0
	if partial.Grouping == 0 { // whose one group is still spread over the partitions
		groups.Having, pruned.Limit = nil, plan.NoLimit
	}
	if pruned.Limit == plan.NoLimit {
		groups.Order = nil
	} else {
		pruned.Limit += q.Offset
	}
	for i, t := range CompleteTypes(q) {
		pruned.Outputs = append(pruned.Outputs, plan.Output{Expr: plan.FromScan.Ref(i, t)})
	}
	return arm.overPartials(ctx, q, partials, only, func(from string) string {
		return resultSQL(pruned, "("+foldSQL(partial, from, false)+") "+sqltext.Input, aggregatesOf(partial))
	})
}

// FinishComplete computes the query's result from the complete groups of every partition.
func (arm *Arm) FinishComplete(ctx context.Context, q *plan.Query, complete []*duck.Rows) (*duck.Rows, error) {
	partial := q.Partial()
	if partial.Grouping == 0 && countOf(complete) == 1 && len(complete) == 1 && !complete[0].Spilled() && Projects(q) && !choosesRows(q) {
		return project(q, complete[0])
	}
	from, end := arm.Expose(false, complete...)
	defer end()
	if from += " " + sqltext.Input; partial.Grouping == 0 {
		totals := plan.Partial{States: partial.States}
		for _, aggregate := range partial.Distincts {
			totals.States = append(totals.States, plan.State{Kind: mergerule.Sum, Type: aggregate.Type})
		}
		from = "(" + foldSQL(totals, from, false) + ") " + sqltext.Input
	}
	return arm.result(ctx, q, resultSQL(q, from, aggregatesOf(partial)), countOf(complete))
}
