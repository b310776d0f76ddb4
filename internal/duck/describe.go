package duck

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Description is what a statement takes and gives, in Arrow's types.
type Description struct {
	// Columns is empty for a statement that is no query.
	Columns *arrow.Schema
	// Parameters have the null type where their places do not settle one.
	Parameters *arrow.Schema
}

// Describe binds a statement without running it. query is the statement again if it is a query, and otherwise empty.
func (c *Conn) Describe(ctx context.Context, sql, query string, parameters []string) (d Description, err error) {
	var statement duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&statement)
	if err := c.prepare(ctx, sql, &statement); err != nil {
		return d, err
	}
	types := each.Of(parameters, func(name string) (t duckdb.LogicalType) {
		var index duckdb.IdxT
		if duckdb.BindParameterIndex(statement, &index, name) == duckdb.StateSuccess && settled(duckdb.ParamType(statement, index)) {
			t = duckdb.ParamLogicalType(statement, index)
		}
		if t.Ptr == nil {
			t = duckdb.CreateLogicalType(duckdb.TypeSQLNull)
		}
		return t
	})
	if d.Parameters, err = c.schemaOf(parameters, types); err != nil {
		return d, err
	}
	if query == "" && duckdb.PreparedStatementType(statement) != duckdb.StatementTypeExplain {
		d.Columns = arrow.NewSchema(nil, nil)
	} else if d.Columns, err = c.columnsOf(statement); d.Columns == nil && err == nil {
		d.Columns, err = c.columnsWithNulls(ctx, query, parameters)
	}
	return d, err
}

func settled(t duckdb.Type) bool {
	return !slices.Contains([]duckdb.Type{duckdb.TypeInvalid, duckdb.TypeAny, duckdb.TypeStringLiteral, duckdb.TypeIntegerLiteral}, t)
}

// columnsOf returns nil if the columns depend on the types of parameters.
func (c *Conn) columnsOf(statement duckdb.PreparedStatement) (*arrow.Schema, error) {
	count := duckdb.PreparedStatementColumnCount(statement)
	for i := range count {
		if !settled(duckdb.PreparedStatementColumnType(statement, i)) {
			return nil, nil
		}
	}
	names, types := make([]string, count), make([]duckdb.LogicalType, count)
	for i := range count {
		names[i], types[i] = duckdb.PreparedStatementColumnName(statement, i), duckdb.PreparedStatementColumnLogicalType(statement, i)
	}
	return c.schemaOf(names, types)
}

// columnsWithNulls returns the columns that a query has when its parameters are NULL. If it cannot
// have those values, it returns nil.
func (c *Conn) columnsWithNulls(ctx context.Context, query string, parameters []string) (*arrow.Schema, error) {
	described, err := c.QueryWith(ctx, "DESCRIBE ("+query+"\n)", each.Of(parameters, func(name string) Arg { return Arg{Name: name} }))
	if err != nil {
		return nil, ctx.Err()
	}
	defer described.Release()
	empty, err := c.Query(ctx, "SELECT "+sqltext.Commas(each.Of(described.Texts(), func(column []string) string {
		return fmt.Sprintf("CAST(NULL AS %s) AS %s", column[1], sqltext.Name(column[0]))
	})))
	if err != nil {
		return nil, err
	}
	defer empty.Release()
	return empty.ArrowSchema()
}

// schemaOf takes over the types.
func (c *Conn) schemaOf(names []string, types []duckdb.LogicalType) (*arrow.Schema, error) {
	rows := Rows{db: c.db, Names: names, Types: types}
	defer rows.free()
	return rows.ArrowSchema()
}
