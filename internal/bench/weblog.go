package bench

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const weblogRows = 5_000_000

//go:embed weblog.sql
var weblogCases string

// weblogWorkload has the shapes of ClickBench's 43 queries, in that order.
func weblogWorkload(o Options) workload {
	rows := o.size(weblogRows, leastRows)
	script := strings.NewReplacer(
		"$busy", strconv.FormatInt(rows/50, 10),
		"$pages", strconv.FormatInt(rows/5000, 10),
		"$page", strconv.FormatInt(rows/50_000, 10),
		"$sums", manySums("screen_width"),
	).Replace(weblogCases)
	return workload{suite: weblogSuite, tables: []table{weblogTable(rows)}, cases: namedQueries(weblogSuite, script)}
}

func manySums(column string) string {
	return sqltext.Commas(sqltext.Numbered(90, func(i int) string { return fmt.Sprintf("sum(%s + %d)", column, i) }))
}

// weblogTable stores days and times as plain numbers, as an export of a log does. A view and a macro give them types.
func weblogTable(rows int64) table {
	t := generated("hits", "weblog", weblogSQL(rows))
	t.view, t.columns, t.reader = true, "* REPLACE (make_date(day) AS day)", "read_parquet(%s, binary_as_string = true)"
	t.macro = "CREATE MACRO moment(seconds) AS epoch_ms(1000 * seconds)"
	return t
}

// weblogSQL makes hits in visits of six, ordered by site. The sites shrink from 6% of the rows each to 0.2%, and the
// 30 days come round every 1.8% of the rows, so that the site 33 has the 5th to the 13th at any scale.
func weblogSQL(rows int64) string {
	const firstDay = 19875 // 2024-06-01
	pages := rows / 5
	chance := func(of string, stream int, share float64) string {
		return fmt.Sprintf("(%s < %g)", uniformOf(of, stream), share)
	}
	// A page is among the popular ones, or else any at all.
	page := func(of string, stream int, most int64) string {
		return fmt.Sprintf("if(%s, 1 + %s, %s)", chance("i", stream, 0.3), below("i", stream+1, most), zipf(of, stream+2, pages))
	}
	identifier := func(of string, stream int) string { return fmt.Sprintf("(%s >> 1)::BIGINT", hashOf(of, stream)) }
	draws := []string{
		"i", "i // 6 AS visit",
		fmt.Sprintf("%d + i * 5000 // %d %% 30 AS date", firstDay, 3*rows),
		page("i // 2", 0, pages) + " AS page",
		fmt.Sprintf("if(%s, 0, %s) AS previous", chance("i", 3, 0.19), page("i", 4, pages*6/5)),
		fmt.Sprintf("CASE WHEN %s THEN 0 WHEN %s THEN 1 + %s ELSE %s END AS search",
			chance("i", 7, 0.87), chance("i", 8, 0.6), below("i", 9, rows*2/25), zipf("i", 10, 1000)),
		below("i", 9, rows*2/25) + " AS wording",
		chance("visit", 11, 0.06) + " AS mobile",
	}
	columns := []string{
		identifier("i", 12) + " AS hit",
		fmt.Sprintf("(1 + floor(300 * pow(i / %d, 2)))::INTEGER AS site", rows),
		"date::USMALLINT AS day",
		fmt.Sprintf("date * 86400 + %s + i %% 6 * 20 AS seen", below("visit", 13, 86000)),
		fmt.Sprintf("if(visit = %d, 4181920212223242526, %s) AS visitor", rows/12, identifier("visit", 14)),
		fmt.Sprintf("(%s - 2147483000)::INTEGER AS client", below("visit // 2", 15, 4294966000)),
		zipf("visit", 16, 9000) + "::INTEGER AS region",
		addressOf("page") + " AS address",
		fmt.Sprintf("if(previous = 0, '', %s) AS referrer", addressOf("previous")),
		fmt.Sprintf("if(%s, '', %s) AS heading", chance("i", 17, 0.15), headingOf("page // 2")),
		fmt.Sprintf("if(search = 0, '', concat_ws(' ', %s, %s, search)) AS phrase", wordOf("wording", 0), wordOf("wording", 1)),
		fmt.Sprintf("if(search = 0, 0, %s)::SMALLINT AS portal", zipf("i", 18, 90)),
		fmt.Sprintf("if(%s, %s, 0)::SMALLINT AS campaign", chance("i", 19, 0.006), zipf("i", 20, 60)),
		fmt.Sprintf("if(mobile, %s, 0)::SMALLINT AS maker", zipf("visit", 21, 100)),
		fmt.Sprintf("if(mobile, 'phone' || %s, '') AS handset", zipf("visit", 22, 160)),
		fmt.Sprintf("(1024 + 32 * %s)::SMALLINT AS screen_width", zipf("visit", 23, 50)),
		chance("i", 24, 0.07) + "::SMALLINT AS reloaded",
		chance("i", 25, 0.1) + "::SMALLINT AS robot",
		chance("i", 26, 0.07) + "::SMALLINT AS outbound",
		chance("i", 27, 0.01) + "::SMALLINT AS download",
		fmt.Sprintf("(%s - 2)::SMALLINT AS channel", zipf("i", 28, 11)),
		fmt.Sprintf("if(page = 1, 3031323334353637383, %s) AS address_hash", identifier("page", 29)),
		fmt.Sprintf("if(previous = 0, 5051525354555657585, %s) AS referrer_hash", identifier("previous", 29)),
		fmt.Sprintf("(800 + %s)::SMALLINT AS window_width", zipf("visit", 30, 1200)),
		fmt.Sprintf("(500 + %s)::SMALLINT AS window_height", zipf("visit", 31, 600)),
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM range(%d) r(i))", sqltext.Commas(columns), sqltext.Commas(draws), rows)
}

// wordOf returns SQL for one of 16 words, of which some have two bytes to a letter.
func wordOf(of string, stream int) string {
	const words = "['garden', 'recipes', 'bikes', 'tickets', 'jobs', 'sport', 'books', 'hotel', 'tools', 'radio', " +
		"'работа', 'квартира', 'книги', 'музыка', 'отдых', 'цены']"
	return fmt.Sprintf("%s[1 + %s]", words, below(of, stream, 16))
}

// addressOf returns SQL for a page's URL, of about 70 bytes, at one of 5,000 hosts. One page in 6,000 is at heron.
func addressOf(page string) string {
	host := below(page, 2, 5000)
	return fmt.Sprintf("concat('http://', if(%s %% 3 = 0, 'www.', ''), if(%[1]s %% 6000 = 600, 'heron', %s || %s %% 700), '.io/', %s, '/', %s, '/page', %[1]s, '?via=', left(md5(%[1]s::VARCHAR), 4 + %[1]s %% 28))",
		page, wordOf(host, 3), host, wordOf(page, 4), wordOf(page, 5))
}

// headingOf returns SQL for a title of four words and a number. One in 2,500 names Heron.
func headingOf(of string) string {
	return fmt.Sprintf("concat_ws(' ', %s, %s, if(%s %% 2500 = 250, 'Heron', '|'), %s, %s, '№' || (%[3]s))",
		wordOf(of, 6), wordOf(of, 7), of, wordOf(of, 8), wordOf(of, 9))
}
