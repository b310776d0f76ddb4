package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// answer is a result. Its cells are spelt in Go, since a cast by DuckDB would cost a statement on
// each side: dates and times are counts of their units, and decimals are as in 1250e-2.
type answer struct {
	names, types []string
	rows         [][]string
}

const (
	null       = "NULL"
	daySeconds = 24 * 60 * 60
)

// oracle is a stock DuckDB with one thread, which takes rows in order.
type oracle struct{ db *sql.DB }

func openOracle() (oracle, error) {
	db, err := sql.Open("duckdb", "?threads=1")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return oracle{db}, err
}

func (o oracle) exec(ctx context.Context, script string) error {
	_, err := o.db.ExecContext(ctx, script)
	return err
}

func (o oracle) ask(ctx context.Context, query string) (a answer, err error) {
	rows, err := o.db.QueryContext(ctx, query)
	if err != nil {
		return a, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return a, err
	}
	values, into := make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		a.names, into[i] = append(a.names, column.Name()), &values[i]
		a.types = append(a.types, strings.Replace(column.DatabaseTypeName(), "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", 1))
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return a, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = oracleCell(value, a.types[i])
		}
		a.rows = append(a.rows, row)
	}
	return a, rows.Err()
}

// unoptimised returns the error of a query that is evaluated as it is written.
func (o oracle) unoptimised(ctx context.Context, query string) (failure, err error) {
	_, failure = o.ask(ctx, "PRAGMA disable_optimizer; "+query)
	return failure, o.exec(ctx, "PRAGMA enable_optimizer")
}

// overFiles returns the error of a query whose tables are read from their folders, where DuckDB may plan it otherwise.
func (o oracle) overFiles(ctx context.Context, query string, folders map[string]string) (failure, err error) {
	var create, drop string
	for name, folder := range folders {
		create += fmt.Sprintf("CREATE TEMP VIEW %s AS FROM read_parquet(%s); ", name, sqltext.Text(folder+"/**/*.parquet"))
		drop += fmt.Sprintf("DROP VIEW temp.%s; ", name)
	}
	if err := o.exec(ctx, create); err != nil {
		return nil, err
	}
	_, failure = o.ask(ctx, query)
	return failure, o.exec(ctx, drop)
}

func floatCell(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }

func decimalCell(unscaled *big.Int, scale int) string {
	return strings.TrimSuffix(unscaled.String()+"e-"+strconv.Itoa(scale), "e-0")
}

func oracleCell(value any, sqlType string) string {
	switch v := value.(type) {
	case nil:
		return null
	case string:
		return "'" + v + "'"
	case []byte:
		if sqlType == "UUID" {
			return fmt.Sprintf("'%x-%x-%x-%x-%x'", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		}
		return "'" + string(v) + "'"
	case float32:
		return floatCell(float64(v))
	case float64:
		return floatCell(v)
	case duckdb.Decimal:
		return decimalCell(v.Value, int(v.Scale))
	case time.Time:
		count := v.UnixMicro()
		switch sqlType {
		case "DATE":
			count = v.Unix() / daySeconds
		case "TIME":
			count -= time.Time{}.UnixMicro()
		case "TIMESTAMP_NS":
			count = v.UnixNano()
		}
		return strconv.FormatInt(count, 10)
	}
	return fmt.Sprint(value)
}

func arrowCell(column arrow.Array, row int) string {
	if column.IsNull(row) {
		return null
	}
	switch c := column.(type) {
	case *array.String:
		return "'" + c.Value(row) + "'"
	case *array.Binary:
		return "'" + string(c.Value(row)) + "'"
	case *array.Float32:
		return floatCell(float64(c.Value(row)))
	case *array.Float64:
		return floatCell(c.Value(row))
	case *array.Decimal128:
		return decimalCell(c.Value(row).BigInt(), int(c.DataType().(arrow.DecimalType).GetScale()))
	case *array.Date32:
		return strconv.Itoa(int(c.Value(row)))
	case *array.Timestamp:
		return strconv.FormatInt(int64(c.Value(row)), 10)
	case *array.Time64: // the oracle's driver makes 24:00 midnight
		return strconv.FormatInt(int64(c.Value(row))%(daySeconds*1e6), 10)
	}
	return column.ValueStr(row)
}

func readRows(reader array.RecordReader) (rows [][]string, err error) {
	for reader.Next() {
		batch := reader.RecordBatch()
		for row := range int(batch.NumRows()) {
			rows = append(rows, each.Of(batch.Columns(), func(column arrow.Array) string { return arrowCell(column, row) }))
		}
	}
	return rows, reader.Err()
}

// isValueError reports whether the oracle has failed on an expression that has no value for some row.
func isValueError(err error) bool {
	e, reported := errors.AsType[*duckdb.Error](err)
	return reported && slices.Contains([]duckdb.ErrorType{duckdb.ErrorTypeConversion, duckdb.ErrorTypeOutOfRange, duckdb.ErrorTypeInvalidInput}, e.Type)
}
