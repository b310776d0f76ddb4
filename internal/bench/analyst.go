package bench

import (
	_ "embed"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const analystRows = 5_000_000

//go:embed analyst.sql
var analystCases string

func analystWorkload(o Options) workload {
	rows := o.size(analystRows, leastRows)
	of := func(name string, columns ...string) table {
		return generated(name, "analyst-"+name, fmt.Sprintf("SELECT %s FROM range(%d) r(i)", sqltext.Commas(columns), rows))
	}
	word := func(stream int, words ...string) string {
		return fmt.Sprintf("[%s][%s]", sqltext.Commas(each.Of(words, sqltext.Text)), zipf("i", stream, int64(len(words)+1)))
	}
	// Rows come in the order of time, over some days.
	moment := func(start string, days int64) string {
		return fmt.Sprintf("%s + to_microseconds(i * %d + %s)", start, days*86400e6/rows, below("i", 0, days*86400e6/rows))
	}
	tag := func(stream int) string {
		return word(stream, "sale", "new", "mobile", "email", "social", "video", "brand", "outlet", "gift", "kids")
	}
	return workload{suite: analystSuite, cases: namedQueries(analystSuite, analystCases), tables: []table{
		of("sales", "i AS sale", moment("TIMESTAMP '2023-01-01'", 3*365)+" AS sold", below("i", 1, rows/10)+" AS customer",
			below("i", 2, 300)+"::INTEGER AS store", zipf("i", 3, 5000)+"::INTEGER AS product",
			word(4, "north", "south", "east", "west", "centre", "islands")+" AS region", word(5, "shop", "web", "app", "phone")+" AS channel",
			"'category ' || "+zipf("i", 6, 25)+" AS category", zipf("i", 7, 12)+"::INTEGER AS quantity",
			fmt.Sprintf("pow(500, %s)::DECIMAL(10, 2) AS price", uniform(8)),
			fmt.Sprintf("{country: %s, express: %s < 0.3} AS address", word(9, "DE", "FR", "PL", "ES", "IT", "NL", "SE"), uniform(10))),
		of("clicks", moment("TIMESTAMPTZ '2025-02-01 00:00:00+00'", 120)+" AS clicked", below("i // 4", 1, rows/10)+" AS visitor",
			word(2, "view", "scroll", "cart", "buy")+" AS event", word(3, "phone", "desktop", "tablet")+" AS device", zipf("i", 4, 600)+"::INTEGER AS dwell",
			fmt.Sprintf("concat('https://', %s, '.example/', %s, '/', %s) AS url", word(5, "www", "shop", "blog"), word(6, "product", "search", "cart", "help", "news"), below("i", 7, rows/20)),
			fmt.Sprintf("json_object('variant', %s, 'depth', %s, 'ref', %s) AS properties", word(8, "a", "b", "c"), below("i", 9, 100), below("i", 10, 1000)),
			fmt.Sprintf("[%s, %s, %s][:%s] AS tags", tag(11), tag(12), tag(13), below("i", 14, 4))),
		of("logs", moment("TIMESTAMP '2025-06-01'", 30)+" AS logged", "'service ' || "+zipf("i", 1, 20)+" AS service", "'host ' || "+below("i", 2, 400)+" AS host",
			word(3, "GET", "POST", "PUT", "DELETE")+" AS method", fmt.Sprintf("[200, 200, 200, 200, 200, 200, 304, 404, 500, 503][%s]::SMALLINT AS status", zipf("i", 4, 11)),
			fmt.Sprintf("pow(3000, %s * %s) AS latency", uniform(5), uniform(6)), zipf("i", 7, 1_000_000)+" AS bytes",
			fmt.Sprintf("concat(%s, ' after ', %s, ' tries') AS message", word(8, "served", "cached", "redirected", "denied", "Timeout"), zipf("i", 9, 9))),
	}}
}
