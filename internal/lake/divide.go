package lake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// sortKey is a term of the order that another client has declared for the rows of a table's files.
type sortKey struct {
	// term is as in an ORDER BY of its dialect, over the columns under their own names.
	term, dialect string
}

func (t Tx) sortOrder(table, snapshot int64) (keys []sortKey) {
	var k sortKey
	t.Each(`SELECT '(' || expression || ')' || CASE upper(sort_direction) WHEN 'DESC' THEN ' DESC' ELSE ' ASC' END ||
			CASE upper(null_order) WHEN 'NULLS_FIRST' THEN ' NULLS FIRST' ELSE ' NULLS LAST' END, dialect
		FROM ducklake_sort_info i JOIN ducklake_sort_expression e ON e.sort_id = i.sort_id
		WHERE i.table_id = ? AND `+live("i", snapshot)+" ORDER BY sort_key_index", []any{table}, []any{&k.term, &k.dialect}, func() { keys = append(keys, k) })
	return keys
}

// Sorted reports whether another client has declared a sort order for the table.
func (t *Table) Sorted() bool { return len(t.sortOrder) > 0 }

func (t *Table) sortTerms() []string {
	return each.Of(t.sortOrder, func(k sortKey) string { return k.term })
}

// LayoutText is the same for files that are written in the same way: in a layout, under the table's
// partitioning and sort order.
func (t *Table) LayoutText(l Layout) string {
	if !t.Partitioned() && !t.Sorted() {
		return l.String()
	}
	return fmt.Sprintf("%s partitioned=%s sorted=%s", l, t.partitioning, sqltext.Commas(t.sortTerms()))
}

// arranged returns the query for the values of the table's partition keys and then some columns of a
// relation, which has the table's own too. Its rows are in the order of those keys, of the table's sort
// order, and of the relation. It fails with errors.ErrUnsupported if DuckDB cannot compute that.
func (t *Table) arranged(ctx context.Context, scope *duck.Scope, from string, columns []schema.Column) (string, error) {
	var keys []string
	for _, k := range t.partitioning.Keys {
		text, err := k.Text(t.Columns)
		if err != nil {
			return "", err
		}
		keys = append(keys, text)
	}
	if at := slices.IndexFunc(t.sortOrder, func(k sortKey) bool { return k.dialect != "duckdb" }); at >= 0 {
		return "", fmt.Errorf("its sort order is in the dialect %s; declare it in DuckDB: %w", t.sortOrder[at].dialect, errors.ErrUnsupported)
	}
	// No table has columns with the prefix of those that are carried past the other client's SQL.
	const prefix = "_ducklake_internal_"
	carried := each.Of(columns, func(c schema.Column) string { return prefix + c.Ref() })
	named := each.Of(t.Columns, func(c schema.Column) string { return fmt.Sprintf("CAST(%s AS %s)", c.Ref(), c.Type.SQL()) })
	names := each.Of(t.Columns, func(c schema.Column) string { return sqltext.Name(c.Name) })
	order := make([]string, len(keys))
	for i := range keys {
		order[i] = fmt.Sprint(prefix, "key", i)
		keys[i] += " AS " + order[i]
	}
	query := fmt.Sprintf("SELECT %s FROM (SELECT %s, %s, row_number() OVER () FROM %s) %s(%s, %s, %splace) ORDER BY %s, %[8]splace",
		sqltext.Commas(slices.Concat(keys, carried)),
		schema.Refs(columns), sqltext.Commas(named), from, sqltext.Name(t.name),
		sqltext.Commas(carried), sqltext.Commas(names), prefix, sqltext.Commas(append(order, t.sortTerms()...)))
	_, err := scope.Describe(ctx, query)
	if failure, is := errors.AsType[*duck.Error](err); is && ctx.Err() == nil {
		return "", fmt.Errorf("its partitioning or sort order, by %s, cannot be computed from its columns (%s); keep those that it needs, or change it in DuckDB: %w",
			sqltext.Commas(append(each.Of(t.partitioning.Keys, schema.PartitionKey.String), t.sortTerms()...)), duck.Headline(failure), errors.ErrUnsupported)
	}
	return query, err
}

// divide returns the files that rows make in a table, as its settings have them. Their relation must have all the table's columns.
func (x *Txn) divide(ctx context.Context, table *Table, whole pendingFile) (files []pendingFile, err error) {
	storage, err := x.lake.Storage(ctx, table)
	if err != nil {
		return nil, err
	}
	whole.parquet, whole.layout.RowGroupRows = storage.parquet, cmp.Or(whole.layout.RowGroupRows, storage.rowGroupRows)
	partitions, err := x.partitions(ctx, table, whole, storage.flat)
	if err != nil || storage.TargetBytes == 0 {
		return partitions, err
	}
	for _, f := range partitions {
		pieces, err := x.cut(ctx, table, f, storage.TargetBytes)
		if err != nil {
			return nil, err
		}
		files = append(files, pieces...)
	}
	return files, nil
}

// partitions returns a file for each partition of some rows, in the table's sort order if it has one.
func (x *Txn) partitions(ctx context.Context, table *Table, whole pendingFile, flat bool) (files []pendingFile, err error) {
	if !table.Partitioned() && !table.Sorted() {
		return []pendingFile{whole}, nil
	}
	columns := slices.Concat(whole.columns, whole.internal)
	query, err := table.arranged(ctx, x.Scope, whole.from, columns)
	if err != nil {
		return nil, err
	}
	if table.Sorted() {
		whole.layout = Layout{RowGroupRows: whole.layout.RowGroupRows}
	}
	// The rows of a partition are held together, so that reading one skips the others.
	held, err := x.Scope.Hold(ctx, query)
	if err != nil {
		return nil, err
	}
	if !table.Partitioned() {
		whole.from = fmt.Sprintf("(FROM %s held(%s))", held.From, schema.Refs(columns))
		return []pendingFile{whole}, nil
	}
	keys := sqltext.Numbered(len(table.partitioning.Keys), sqltext.ColumnName)
	from := fmt.Sprintf("%s held(%s, %s)", held.From, sqltext.Commas(keys), schema.Refs(columns))
	partitions, err := x.Scope.Texts(ctx, fmt.Sprintf("SELECT %s, CAST(count(*) AS VARCHAR) FROM %s GROUP BY ALL ORDER BY ALL", sqltext.Commas(keys), from))
	if err != nil {
		return nil, err
	}
	var done int64
	for _, row := range partitions {
		f, before := whole, done
		f.rows, f.partition.values = schema.ParseInt(row[len(keys)]), row[:len(keys)]
		if slices.ContainsFunc(row, func(v sql.NullString) bool { return strings.Contains(v.String, "\x00") }) {
			return nil, fmt.Errorf("it is partitioned by %s, and a value of that holds a NUL character: %w", table.partitioning, errors.ErrUnsupported)
		}
		f.from = fmt.Sprintf("(SELECT %s FROM %s WHERE %s)", schema.Refs(columns), from, equalTexts(keys, row))
		if !flat {
			f.partition.folder = table.partitioning.Folder(row)
		}
		if whole.progress != nil {
			f.progress = func(rows, _ int64) { whole.progress(before+rows, whole.rows) }
		}
		files, done = append(files, f), done+f.rows
	}
	if done != whole.rows {
		err = miscounted(done, whole.rows)
	}
	return files, err
}

func equalTexts(columns []string, values []sql.NullString) string {
	conditions := slices.Clone(columns)
	for i := range conditions {
		if values[i].Valid {
			conditions[i] += " = " + sqltext.Text(values[i].String)
		} else {
			conditions[i] += " IS NULL"
		}
	}
	return strings.Join(conditions, " AND ")
}
