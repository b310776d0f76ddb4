package bench

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/tpch"
)

// The suites of several tables.
const (
	// joinsSuite has all of TPC-H's queries.
	joinsSuite = "joins"
	// starSuite has a table of sales and its dimensions.
	starSuite = "star"
)

// The standard sizes.
const (
	joinsScale = 3
	starRows   = 20_000_000
)

func withEngine(ctx context.Context, use func(*ducksplit.Engine) error) error {
	engine, err := ducksplit.Open(ctx, ducksplit.Options{Device: ducksplit.None})
	if err != nil {
		return err
	}
	defer engine.Close()
	return use(engine)
}

// joinsWorkload has the nearest scale factor that dbgen can make.
func joinsWorkload(factor float64) workload {
	factor = tpch.NearestScale(factor)
	w, folder := workload{suite: joinsSuite}, fmt.Sprintf("tpch-sf%g", factor)
	write := func(ctx context.Context, path string) error {
		if err := os.Mkdir(path, 0o777); err != nil {
			return err
		}
		paths := map[string]string{}
		for _, name := range tpch.Tables() {
			paths[name] = filepath.Join(path, name+".parquet")
		}
		return withEngine(ctx, func(engine *ducksplit.Engine) error { return tpch.Generate(ctx, engine, factor, paths) })
	}
	for _, name := range tpch.Tables() {
		w.tables = append(w.tables, table{name: name, file: folder, member: name + ".parquet", write: write})
	}
	for number := 1; number <= tpch.QueryCount; number++ {
		w.cases = append(w.cases, query{name: fmt.Sprint("joins/q", number)})
	}
	w.lookUp = func(ctx context.Context, name string) (sql string, err error) {
		var number int
		if _, err := fmt.Sscanf(name, "joins/q%d", &number); err != nil {
			return "", err
		}
		err = withEngine(ctx, func(engine *ducksplit.Engine) (err error) {
			sql, err = tpch.Query(ctx, engine, number)
			return err
		})
		return sql, err
	}
	return w
}

//go:embed star.sql
var starQueries string

// starWorkload has a dimension for each kind of key: dense numbers, dates, sparse numbers that may be NULL,
// text, and a pair that repeats.
func starWorkload(o Options) workload {
	rows := o.size(starRows, leastRows)
	products, customers, stores := max(rows/100, 50), max(rows/40, 50), int64(2000)
	const days = 1826
	var (
		day      = func(number string) string { return "DATE '2021-01-01' + (" + number + ")::INTEGER" }
		customer = func(number string) string { return "(hash(" + number + ") >> 2)::BIGINT" }
		store    = func(number string) string { return "printf('store-%05d', " + number + ")" }
	)
	define := func(name string, count int64, columns string, args ...string) table {
		sql := fmt.Sprintf("SELECT %s FROM range(%d) r(i)", strings.NewReplacer(args...).Replace(columns), count)
		return generated(name, "star-"+name, sql)
	}
	w := workload{suite: starSuite, tables: []table{
		define("sales", rows, `@day AS day, (@product - 1)::INTEGER AS product_id, if(@known < 0.9, @customer, NULL) AS customer_id, @store AS store_code,
			(1 + @quantity)::INTEGER AS quantity, ((99 + @price) / 100)::DECIMAL(9, 2) AS price, (@discount / 100)::DECIMAL(3, 2) AS discount`,
			"@day", day(fmt.Sprintf("i * %d // %d", days, rows)), "@product", zipf("i", 0, products+1), "@known", uniform(1),
			"@customer", customer(below("i", 2, customers)), "@store", store(below("i", 3, stores)),
			"@quantity", below("i", 4, 12), "@price", below("i", 5, 20000), "@discount", below("i", 6, 31)),
		define("calendar", days, `@day AS day, year(day) AS year, strftime(day, '%Y-%m') AS month, isodow(day) > 5 AS weekend`, "@day", day("i")),
		define("products", products, `i::INTEGER AS product_id, 'product ' || i AS product, 'brand ' || @brand AS brand, 'category ' || @brand % 25 AS category,
			(@cost / 100)::DECIMAL(9, 2) AS cost`, "@brand", below("i", 7, 1000), "@cost", below("i", 8, 9000)),
		define("customers", customers, `@customer AS customer_id, @city::INTEGER AS home_id, ['retail', 'trade', 'staff', NULL][1 + @segment] AS segment,
			(1940 + @born)::INTEGER AS born`, "@customer", customer("i"), "@city", below("i", 9, 250), "@segment", below("i", 10, 4), "@born", below("i", 11, 65)),
		define("stores", stores, `@store AS store_code, @city::INTEGER AS city_id, ['mall', 'street', 'outlet'][1 + i % 3] AS format`, "@store", store("i"), "@city", below("i", 12, 250)),
		define("cities", 250, `i::INTEGER AS city_id, 'city ' || i AS city, 'country ' || i % 25 AS country, 'region ' || i % 5 AS region`),
		define("promotions", products, `@product::INTEGER AS product_id, @day AS day, 'campaign ' || i % 40 AS campaign`,
			"@product", below("i", 13, max(products/1000, 20)), "@day", day(below("i", 14, days))),
	}}
	w.cases = namedQueries(starSuite, starQueries)
	return w
}
