package selftest

// Case is a query over table t that exercises one family of kernels.
type Case struct {
	Name, SQL string
	// clusters says that the query gives every row, to be interleaved by all its columns. What is
	// checked is then the keys.
	clusters bool
}

// quickCases has a query for each scan kernel.
func quickCases() []Case {
	return []Case{
		{Name: "totals", SQL: "SELECT count(v), sum(v), sum(price * price), sum(x), min(x), max(name), last(v) FROM t WHERE few <> 3 OR v > 0"},
		{Name: "direct groups", SQL: "SELECT few, tag, count(*), sum(v), max(x), first(name) FROM t GROUP BY ALL"},
		{Name: "hashed groups", SQL: "SELECT sparse, sum(price), min(name), avg(x) FROM t GROUP BY ALL"},
		{Name: "top-k", SQL: "SELECT id, name FROM t ORDER BY few DESC, name LIMIT 37"},
	}
}

// AllCases adds the other paths through each kernel.
func AllCases() []Case {
	return append(quickCases(),
		Case{Name: "totals, wide", SQL: "SELECT sum(wide), min(wide), max(wide), sum(wide::DOUBLE), any_value(wide), sum(v // 7 + v % 5) FROM t"},
		Case{Name: "totals, no row", SQL: "SELECT count(*), sum(v), first(name) FROM t WHERE name = 'absent'"},
		Case{Name: "direct groups in global memory", SQL: "SELECT id // 3 AS k, count(*), sum(v), min(x) FROM t GROUP BY ALL"},
		Case{Name: "hashed groups in shared memory", SQL: "SELECT few * 1e100 AS k, count(*), sum(x), sum(v), max(wide), last(id) FROM t GROUP BY ALL"},
		Case{Name: "hashed groups, all distinct", SQL: "SELECT v, id, wide, count(*), sum(price) FROM t GROUP BY ALL"},
		Case{Name: "text keys", SQL: "SELECT name, coalesce(tag, 'none'), count(*), max(price) FROM t GROUP BY ALL"},
		Case{Name: "moments", SQL: "SELECT var_samp(x), corr(x, v), stddev(price), covar_pop(few, price) FROM t"},
		Case{Name: "moments by group", SQL: "SELECT few, var_samp(x), corr(x, id), var_pop(price) FILTER (v > 0) FROM t GROUP BY ALL"},
		Case{Name: "moments by many groups", SQL: "SELECT sparse, var_samp(x), arg_min(name, x), arg_max(id, few) FROM t GROUP BY ALL"},
		Case{Name: "distinct values", SQL: "SELECT tag, count(DISTINCT name), bool_and(v > 0) FROM t GROUP BY ALL"},
		Case{Name: "distinct numbers", SQL: "SELECT few, count(DISTINCT id) FROM t GROUP BY ALL"},
		Case{Name: "look-ups", SQL: "SELECT upper(tag), sum(factorial(few)), max(reverse(tag)) FROM t GROUP BY ALL"},
		Case{Name: "sort", SQL: "SELECT id, name FROM t WHERE few <> 2 ORDER BY tag DESC, x, wide"},
		Case{Name: "top-k, ascending input", SQL: "SELECT id, v FROM t ORDER BY id DESC LIMIT 1000"},
		Case{Name: "top-k, ties and NULLs", SQL: "SELECT id, wide FROM t WHERE few < 5 ORDER BY tag NULLS FIRST, x DESC LIMIT 20000 OFFSET 5"},
		Case{Name: "clustering keys", clusters: true, SQL: "SELECT few, x, v, name FROM t"},
		Case{Name: "clustering keys, narrow and wide", clusters: true, SQL: "SELECT x::FLOAT, price, (id % 9999)::SMALLINT, v > 0, (id % 7777)::USMALLINT, id::UINTEGER, hash(v), wide FROM t"},
	)
}

// tableSQL gives table t, once ROWS is replaced by their number.
const tableSQL = `SELECT i AS id, (hash(i) % 7)::TINYINT AS few,
	CASE WHEN i % 11 <> 1 THEN (hash(i + 1) >> 1)::BIGINT - (1::BIGINT << 62) END AS v,
	(hash(i // 5) >> 1)::BIGINT AS sparse,
	((hash(i + 2) % 10000000)::BIGINT * 0.01)::DECIMAL(9, 2) AS price,
	(hash(i + 3)::HUGEINT * 1000000007 - 9000000000000000000000000000)::DECIMAL(38, 0) AS wide,
	CASE WHEN i % 13 <> 2 THEN (hash(i + 4) % 100000)::DOUBLE / 7 - 5000 END AS x,
	['red', 'green', NULL, ''][(hash(i + 5) % 4)::INTEGER + 1] AS tag,
	repeat('n', (i % 19)::INTEGER) || (hash(i + 6) % 50000) AS name
	FROM range(ROWS) r(i)`
