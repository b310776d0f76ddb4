package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Hidden returns those of some filters that rule out partitions of the table, and that a file's bounds say nothing of.
func (t *Table) Hidden(filters []sqlparse.Filter) []sqlparse.Filter {
	return slices.DeleteFunc(slices.Clone(filters), func(f sqlparse.Filter) bool {
		return !slices.ContainsFunc(t.partitioning.Keys, func(k schema.PartitionKey) bool {
			return (f.Function != "" || k.Buckets() > 0) && t.admits(k, f) != ""
		})
	})
}

// Prune returns the probe that leaves out the files whose partitions fail one of some filters, or nil if none does.
func (l *Lake) Prune(ctx context.Context, table *Table, filters []sqlparse.Filter) (*Probe, error) {
	var conditions []string
	for i, k := range table.partitioning.Keys {
		for _, f := range filters {
			if admits := table.admits(k, f); admits != "" {
				conditions = append(conditions, fmt.Sprintf("place = %d AND NOT (%s)", i, admits))
			}
		}
	}
	if conditions == nil {
		return nil, nil
	}
	var values [][]sql.NullString
	err := l.Read(ctx, func(t Tx) {
		var file, place int64
		var value sql.NullString
		values = nil
		t.Each(`SELECT f.data_file_id, partition_key_index, partition_value FROM ducklake_data_file f JOIN ducklake_file_partition_value v ON v.data_file_id = f.data_file_id
			WHERE f.table_id = ? AND partition_id = ? AND `+live("f", table.Snapshot), []any{table.ID, table.partitioning.ID}, []any{&file, &place, &value}, func() {
			values = append(values, []sql.NullString{orNull(strconv.FormatInt(file, 10)), orNull(strconv.FormatInt(place, 10)), value})
		})
	})
	if err != nil {
		return nil, err
	}
	scope, probe := l.NewScope(), &Probe{}
	defer scope.Close()
	// A filter that cannot be computed rules nothing out, and fails in the query itself.
	err = scope.Pairs(ctx, fmt.Sprintf("SELECT file, place FROM (SELECT CAST(decode(c0) AS BIGINT), CAST(decode(c1) AS BIGINT), decode(c2) FROM %s) v(file, place, value) WHERE %s",
		scope.HoldTexts(3, values), strings.Join(conditions, " OR ")), func(file, _ int64) { probe.without = append(probe.without, file) })
	if err != nil || probe.without == nil {
		return nil, ctx.Err()
	}
	return probe, nil
}

// admits returns the condition that a partition, whose key has the text value, may have rows that pass a filter. It is
// empty if the key says nothing of that. Floats and times with a zone are left out, since clients differ on those.
func (t *Table) admits(k schema.PartitionKey, f sqlparse.Filter) string {
	at := schema.FindID(t.Columns, k.Column)
	if at < 0 || !sqltext.SameName(t.Columns[at].Name, f.Column) {
		return ""
	}
	c := t.Columns[at]
	numbers := slices.ContainsFunc(f.Literals, func(literal string) bool { return !strings.HasSuffix(literal, "'") })
	typed := slices.ContainsFunc(f.Literals, func(literal string) bool { return strings.HasSuffix(literal, "'") && literal[0] != '\'' })
	switch {
	case !c.Type.Probeable() && c.Type.Name != "date" && c.Type.Name != "timestamp":
		return ""
	case k.Transform == "identity" && slices.Contains([]string{"", "year", "month", "day", "hour"}, f.Function):
		return f.Test(f.Function + "(TRY_CAST(value AS " + c.Type.SQL() + "))")
	case f.Function == k.Transform:
		return f.Test("TRY_CAST(value AS BIGINT)")
	// A literal stands for one value of the column only if it is cast to that, and not the column to it.
	case f.Function != "" || f.Operator != "=" && f.Operator != "IN" || numbers && !c.Type.FitsInt64() || typed && c.Type.Probeable():
		return ""
	}
	text, err := k.Text(t.Columns)
	if err != nil {
		return ""
	}
	literals := each.Of(f.Literals, func(literal string) string { return fmt.Sprintf("(CAST(%s AS %s))", literal, c.Type.SQL()) })
	return fmt.Sprintf("value IN (SELECT %s FROM (VALUES %s) l(%s))", text, sqltext.Commas(literals), sqltext.Name(c.Name))
}

// Pruned is Contents without the files that some filters rule out.
func (l *Lake) Pruned(ctx context.Context, table *Table, filters []sqlparse.Filter) (*Contents, error) {
	probe, err := l.Prune(ctx, table, filters)
	if err != nil {
		return nil, err
	}
	return l.contents(ctx, table, probe)
}
