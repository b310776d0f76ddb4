// Package tpch supplies the workload of TPC-H. The data and the queries come from the generator that DuckDB embeds.
package tpch

import (
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit"
)

// Tables names them all.
func Tables() []string {
	return []string{"lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region"}
}

// QueryCount is the number of the last query.
const QueryCount = 22

// Query returns one with the validation parameters.
func Query(ctx context.Context, engine *ducksplit.Engine, number int) (string, error) {
	return scalar(ctx, engine, fmt.Sprint("SELECT rtrim(any_value(query), ';' || chr(10)) FROM tpch_queries() WHERE query_nr = ", number))
}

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
