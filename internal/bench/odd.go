package bench

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const oddRows = 5_000_000

// oddWorkloads has the statements and layouts of files on which an engine that is tuned for large scans may lose.
func oddWorkloads(o Options) []workload {
	var workloads []workload
	add := func(t table, only Mode, cases ...query) {
		for i := range cases {
			cases[i].name = oddSuite + "/" + cases[i].name
		}
		workloads = append(workloads, workload{suite: oddSuite, tables: []table{t}, cases: cases, only: only})
	}
	addScript := func(t table, run script, c query) {
		add(t, Cold, c)
		workloads[len(workloads)-1].script = run
	}
	rows, fewer := o.size(oddRows, leastRows), o.size(oddRows/5, leastRows)

	// The fixed costs of a statement.
	const count = "SELECT count(*) FROM hits"
	hits := weblogTable(o.size(weblogRows, leastRows))
	plain, viewed := hits, hits
	plain.view, plain.columns, plain.reader, plain.macro, viewed.macro = false, "", "%s", "", ""
	add(plain, Cold, query{"count/plain", count})
	add(viewed, Cold, query{"count/view", count})
	add(hits, Cold, query{"count/macro", count})
	addScript(hits, timeFromOpening, query{"start", count})

	orders := generated("t", "orders", ordersSQL(rows))
	orders.reader = "%s"
	add(orders, Resident, query{"repeated", fmt.Sprintf("SELECT shop, sum(amount) AS total FROM t WHERE id BETWEEN %d AND %d GROUP BY shop ORDER BY total DESC LIMIT 5", rows/2, rows/2+rows/250)})
	addScript(orders, lookUps(o.size(500, 3), rows), query{"look-ups", "SELECT amount FROM t WHERE id = ?"})
	addScript(orders, beside(o.size(4e9, 1e8)), query{"beside", "SELECT 1"})

	// Large statements, and large states.
	names := sqltext.Numbered(int(min(5000, rows/20)), func(i int) string { return fmt.Sprintf("'product-%d'", 3*i) })
	add(orders, "",
		query{"in-list", "SELECT count(*), sum(amount) FROM t WHERE product IN (" + sqltext.Commas(names) + ")"},
		query{"sums", "SELECT " + manySums("amount") + " FROM t"},
		query{"groups/min-text", "SELECT customer, min(product) FROM t GROUP BY customer"},
		query{"groups/any-value", "SELECT customer, any_value(product) FROM t GROUP BY customer"})

	// Text files.
	const byShop = "SELECT shop, count(*), sum(amount) FROM t GROUP BY shop"
	for _, format := range []string{"csv", "json"} {
		text := generatedAs("t", "orders", "."+format, ordersSQL(fewer))
		text.reader = "%s"
		add(text, Cold, query{format + "/limit", "SELECT * FROM t LIMIT 5"})
		add(text, "", query{format + "/group", byShop})
	}

	// Layouts of Parquet. DuckDB writes no row group under 2,048 rows.
	partitions := min(718, fewer/100)
	hive := generatedAs("t", "hive", "", fmt.Sprintf("SELECT *, id * %d // %d AS batch FROM (%s)", partitions, fewer, ordersSQL(fewer)), "PARTITION_BY (batch)")
	hive.reader, hive.glob = "%s", "*/*.parquet"
	add(hive, "",
		query{"hive/group", "SELECT batch, sum(amount) FROM t GROUP BY batch"},
		query{"hive/one", "SELECT count(*), sum(amount) FROM t WHERE batch = 3"})
	files := generatedAs("t", "files", "", ordersSQL(rows), "ROW_GROUP_SIZE 2048", "ROW_GROUPS_PER_FILE 1")
	files.reader, files.glob = "%s", "*.parquet"
	tiny := generatedAs("t", "tiny-groups", ".parquet", ordersSQL(rows), "ROW_GROUP_SIZE 2048")
	const byProduct = "SELECT product, count(*) AS n FROM t GROUP BY product ORDER BY n DESC LIMIT 10"
	const largest = "SELECT * FROM t ORDER BY amount DESC LIMIT 10"
	add(files, "", query{"files/group", byShop}, query{"files/top", largest})
	add(tiny, "", query{"tiny-groups/group", byShop}, query{"tiny-groups/text", byProduct}, query{"tiny-groups/top", largest})
	add(generated("t", "wide", wideSQL(o.size(oddRows/20, leastRows))), "",
		query{"wide/group", "SELECT c1, sum(c498) FROM t GROUP BY c1"},
		query{"wide/every", "SELECT sum(COLUMNS(*)) FROM t"},
		query{"wide/top", "SELECT * FROM t ORDER BY c498 DESC LIMIT 10"})

	// Distributions of values.
	for _, keys := range []struct{ name, sql string }{
		{"skew", fmt.Sprintf("if(%s < 0.9, 0, i)", uniform(0))},
		{"unique", fmt.Sprintf("if(%s < 0.01, i // 2, i)", uniform(0))},
	} {
		sql := fmt.Sprintf("SELECT (hash(%s) >> 1)::BIGINT AS id, 'key-' || id AS label, %s AS amount FROM range(%d) r(i)", keys.sql, below("i", 1, 10_000), rows)
		add(generated("t", keys.name, sql), "",
			query{keys.name + "/group", "SELECT id, sum(amount) FROM t GROUP BY id"},
			query{keys.name + "/text", "SELECT label, sum(amount) AS total FROM t GROUP BY label ORDER BY total DESC LIMIT 10"},
			query{keys.name + "/distinct", "SELECT count(DISTINCT id) FROM t"})
	}
	add(generated("t", "long-text", longTextSQL(o.size(oddRows/50, leastRows))), "",
		query{"long-text/like", "SELECT count(*) FROM t WHERE body LIKE '%abcde%'"},
		query{"long-text/group", "SELECT body, count(*) AS n FROM t GROUP BY body ORDER BY n DESC LIMIT 10"},
		query{"long-text/max", "SELECT shop, max(body) FROM t GROUP BY shop"})
	return workloads
}

// ordersSQL has about two customers and one product for every five rows.
func ordersSQL(rows int64) string {
	return fmt.Sprintf("SELECT i AS id, %s AS customer, 'product-' || %s AS product, %s::INTEGER AS shop, %s::INTEGER AS amount FROM range(%d) r(i)",
		below("i", 0, rows*9/20), below("i", 1, rows/5), below("i", 2, 100), below("i", 3, 10_000), rows)
}

// wideSQL has 500 columns, which have from 10 to 5,000 values.
func wideSQL(rows int64) string {
	columns := sqltext.Numbered(500, func(n int) string {
		return fmt.Sprintf("(hash(i * 500 + %d) %% %d)::INTEGER AS c%[1]d", n, 10*(n+1))
	})
	return fmt.Sprintf("SELECT %s FROM range(%d) r(i)", sqltext.Commas(columns), rows)
}

// longTextSQL has texts of 2 kB, which each come twice on average and differ only after their first 256 bytes.
func longTextSQL(rows int64) string {
	return fmt.Sprintf(`SELECT shop, repeat('preface ', 32) || array_to_string([sha256((28 * document + part)::VARCHAR) FOR part IN range(28)], '') AS body
		FROM (SELECT %s AS shop, %s AS document FROM range(%d) r(i))`, below("i", 0, 100), below("i", 1, rows/2), rows)
}
