// Package tpch supplies the part of TPC-H that reads one table: lineitem, queries 1 and 6, and
// their published answers. The data and the answers come from the generator that DuckDB embeds.
package tpch

import (
	"context"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit"
)

// Q1 is the pricing summary report, with the validation parameters.
const Q1 = `SELECT l_returnflag, l_linestatus,
    sum(l_quantity) AS sum_qty,
    sum(l_extendedprice) AS sum_base_price,
    sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
    avg(l_quantity) AS avg_qty,
    avg(l_extendedprice) AS avg_price,
    avg(l_discount) AS avg_disc,
    count(*) AS count_order
FROM lineitem
WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL 90 DAY
GROUP BY l_returnflag, l_linestatus
ORDER BY l_returnflag, l_linestatus`

// Q6 is the forecast of revenue change, with the validation parameters.
const Q6 = `SELECT sum(l_extendedprice * l_discount) AS revenue
FROM lineitem
WHERE l_shipdate >= DATE '1994-01-01'
    AND l_shipdate < DATE '1994-01-01' + INTERVAL 1 YEAR
    AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01
    AND l_quantity < 24`

// Answer returns the published answer to a query: the columns' names, and then the rows. There are
// answers at scales 0.01, 0.1 and 1. They spell a whole quantity with no decimal places, so compare
// numbers by value, and a mean may differ from DuckDB's in its last bit.
func Answer(ctx context.Context, engine *ducksplit.Engine, query int, scale float64) ([][]string, error) {
	text, err := scalar(ctx, engine, fmt.Sprintf(
		"SELECT any_value(answer) FROM tpch_answers() WHERE query_nr = %d AND scale_factor = '%v'", query, scale))
	if err != nil {
		return nil, fmt.Errorf("look up the answer to Q%d: %w", query, err)
	}
	if text == "" {
		return nil, fmt.Errorf("no published answer to Q%d at scale %v: there are queries 1 to 22, at 0.01, 0.1 and 1", query, scale)
	}
	var rows [][]string
	for line := range strings.Lines(text) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "|"))
	}
	return rows, nil
}

// scalar runs a query for one value. A NULL reads as the empty string.
func scalar(ctx context.Context, engine *ducksplit.Engine, sql string) (string, error) {
	result, err := engine.Query(ctx, sql, ducksplit.QueryOptions{Device: ducksplit.None})
	if err != nil {
		return "", err
	}
	defer result.Release()
	rows, err := result.Text(ctx, 0, 1)
	if err != nil {
		return "", err
	}
	return rows[0][0].String, nil
}
