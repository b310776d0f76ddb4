package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
func Partitions(q *plan.Query) bool { return partitionedBy(q) > 0 }

// partitionSQL hashes twice, since a table of groups takes its slots from the same bits of the first hash.
func partitionSQL(q *plan.Query, of int) string {
	keys := numbered(partitionedBy(q), inputName)
	return fmt.Sprintf("CAST(hash(hash(%s)) %% %d AS BIGINT)", sqltext.Commas(keys), of)
}

// overPartials runs a query on what some partials hold of a partition.
func (db *DB) overPartials(ctx context.Context, q *plan.Query, partials []*Rows, only Partition, query func(from string) string) (*Rows, error) {
	from, end := db.loans.lend(false, partials...)
	defer end()
	if from += " " + input; only.Of > 1 {
		from = fmt.Sprintf("(FROM %s WHERE %s = %d) %s", from, partitionSQL(q, only.Of), only.Index, input)
	}
	rows, err := db.onWorker(ctx, query(from))
	return rows, unquoted(err)
}

// Refold merges what some partials hold of a partition into one partial, which has each combination
// of keys once, or only the best of ranked rows. The query does not sort all its rows.
func (db *DB) Refold(ctx context.Context, q *plan.Query, partials []*Rows, only Partition) (*Rows, error) {
	return db.overPartials(ctx, q, partials, only, func(from string) string {
		if !q.Aggregated {
			return partialSQL(q, from)
		}
		partial := q.Partial()
		columns := numbered(len(partial.Keys), inputName)
		var positions []string
		for i, fill := range foldFills(partial) {
			state := partial.States[i]
			if columns = append(columns, stateValue(state, fill.Replace(stateForms[state.Kind].fold))); state.Positional() {
				positions = append(positions, fill.Replace(strings.ReplaceAll(stateForms[state.Kind].position, "{y}", "{0}")))
			}
		}
		return fmt.Sprintf("SELECT %s FROM %s%s", selectList(append(columns, positions...)), from, groupBySQL(len(partial.Keys)))
	})
}

// Cut returns a partial with the rows of each of some partitions together, in their order, and with
// the partition's index as a further BIGINT column.
func (db *DB) Cut(ctx context.Context, q *plan.Query, partial *Rows, partitions int) (*Rows, error) {
	return db.overPartials(ctx, q, []*Rows{partial}, Partition{}, func(from string) string {
		return fmt.Sprintf("SELECT *, %s AS part FROM %s ORDER BY part", partitionSQL(q, partitions), from)
	})
}

// SettledTypes returns the types of settled groups: the query's keys, the states and the DISTINCT aggregates.
func SettledTypes(q *plan.Query) []plan.Type {
	partial := q.Partial()
	return slices.Concat(each.Of(q.Keys, func(key *plan.Expr) plan.Type { return key.Type }),
		each.Of(partial.States, func(s plan.State) plan.Type { return s.Type }), each.Of(partial.Distincts, func(t plan.DistinctAggregate) plan.Type { return t.Type }))
}

// SettleGroups merges what the partials of all the table's rows hold of a partition, and keeps only the
// groups that HAVING and LIMIT may leave in the result. The query's partials can be partitioned.
func (db *DB) SettleGroups(ctx context.Context, q *plan.Query, partials []*Rows, only Partition) (*Rows, error) {
	partial, pruned := q.Partial(), q.Clone()
	pruned.Outputs, pruned.Offset = nil, 0
	if len(q.Keys) == 0 { // whose one group is still spread over the partitions
		pruned.Having, pruned.Limit = nil, plan.NoLimit
	}
	if pruned.Limit == plan.NoLimit {
		pruned.Order = nil
	} else {
		pruned.Limit = q.Kept()
	}
	results := partial.Results
	for i, t := range SettledTypes(q) {
		pruned.Outputs, results = append(pruned.Outputs, plan.Output{Expr: plan.Ref(len(results), t)}), append(results, plan.Ref(i, t))
	}
	return db.overPartials(ctx, q, partials, only, func(from string) string {
		return resultSQL(pruned, "("+foldSQL(partial, from, false)+") "+input, results)
	})
}

// FinishSettled computes the query's result from the settled groups of every partition.
func (db *DB) FinishSettled(ctx context.Context, q *plan.Query, settled []*Rows) (*Rows, error) {
	from, end := db.loans.lend(false, settled...)
	defer end()
	partial := q.Partial()
	if from += " " + input; len(q.Keys) == 0 {
		totals := plan.Partial{States: partial.States}
		for _, aggregate := range partial.Distincts {
			totals.States = append(totals.States, plan.State{Kind: mergerule.Sum, Type: aggregate.Type})
		}
		from = "(" + foldSQL(totals, from, false) + ") " + input
	}
	return db.result(ctx, q, resultSQL(q, from, partial.Results))
}
