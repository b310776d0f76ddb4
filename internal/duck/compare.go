package duck

import (
	"context"
	"fmt"
	"slices"
)

// HeadingDifference describes how two results differ in names, types or size, or is empty.
func HeadingDifference(ctx context.Context, got, want *Rows) (string, error) {
	difference, err := ColumnDifference(ctx, got, want)
	if difference == "" && err == nil && got.count != want.count {
		difference = fmt.Sprintf("there are %d rows, and DuckDB has %d", got.count, want.count)
	}
	return difference, err
}

// ColumnDifference is HeadingDifference for names and types alone.
func ColumnDifference(ctx context.Context, got, want *Rows) (string, error) {
	gotTypes, err := got.SQLTypes(ctx)
	if err != nil {
		return "", err
	}
	wantTypes, err := want.SQLTypes(ctx)
	switch {
	case err != nil:
		return "", err
	case !slices.Equal(got.Names, want.Names) || !slices.Equal(gotTypes, wantTypes):
		return fmt.Sprintf("the columns are %q %v, and DuckDB's %q %v", got.Names, gotTypes, want.Names, wantTypes), nil
	}
	return "", nil
}

// RowDifference describes a row that got has more often than want, or is empty. The two have the
// same heading.
func RowDifference(ctx context.Context, got, want *Rows) (string, error) {
	ours, endOurs := got.db.Expose(false, got)
	defer endOurs()
	theirs, endTheirs := got.db.Expose(false, want)
	defer endTheirs()
	return got.db.Difference(ctx, fmt.Sprintf(
		"SELECT 'DuckDB has no row ' || CAST(row(*COLUMNS(*)) AS VARCHAR) FROM (FROM %s EXCEPT ALL FROM %s) LIMIT 1", ours, theirs))
}

// OrderDifference describes the first place at which two results with the same heading have different
// rows, or is empty.
func OrderDifference(ctx context.Context, got, want *Rows) (string, error) {
	ours, endOurs := got.db.Expose(true, got)
	defer endOurs()
	theirs, endTheirs := got.db.Expose(true, want)
	defer endTheirs()
	return got.db.Difference(ctx, fmt.Sprintf(`SELECT 'in the place of ' || CAST(a AS VARCHAR) || ' DuckDB has ' || CAST(b AS VARCHAR)
		FROM %s a POSITIONAL JOIN %s b WHERE a IS DISTINCT FROM b LIMIT 1`, ours, theirs))
}

// Difference runs a query that describes at most one.
func (db *DB) Difference(ctx context.Context, sql string) (string, error) {
	rows, err := db.Texts(ctx, sql)
	if len(rows) == 0 {
		return "", err
	}
	return "rows differ: " + rows[0][0], nil
}
