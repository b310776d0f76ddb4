package bench

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// maxAnswerRows bounds the results that go to the baseline as literals. The engine's Verify alone checks larger ones.
const maxAnswerRows = 1000

// clauses takes apart a statement of the weblog or odd suite, none of which has a subquery.
var clauses = regexp.MustCompile(`^(.+?)( FROM \w+(?: .+?)??)?(?: ORDER BY (.+?))?( LIMIT \d+(?: OFFSET \d+)?)?$`)

// checkAnswer fails unless stock DuckDB could have given a result for a statement, whichever way it broke ties.
//
// Ties do not change the sort key that is at each position. So each row is given the key that DuckDB has at its
// position, and must then be among the statement's rows without the LIMIT, at least as often as it is in the result.
func checkAnswer(ctx context.Context, tables []table, statement string, result *ducksplit.Result) error {
	if result.NumRows() > maxAnswerRows {
		return nil
	}
	types, err := result.Types(ctx)
	if err != nil {
		return err
	}
	rows, err := result.Text(ctx, 0, result.NumRows())
	if err != nil {
		return err
	}
	db, err := openStock(ctx, ducksplit.Options{}, "VIEW", tables)
	if err != nil {
		return err
	}
	defer db.close()

	found := clauses.FindStringSubmatch(statement)
	selection, from, order, limit := found[1], found[2], found[3], found[4]
	key := "0"
	if order != "" {
		key, order = "row("+strings.ReplaceAll(order, " DESC", "")+")", " ORDER BY "+order
	}
	keyed := selection + ", " + key + " AS sort_key" + from
	if _, err := db.run(ctx, "CREATE TABLE sort_keys AS SELECT sort_key FROM ("+keyed+order+limit+")"); err != nil {
		return err
	}
	count, err := db.integer(ctx, "SELECT count(*) FROM sort_keys")
	if err := cmp.Or(err, expect("the number of rows", int64(len(rows)), count)); err != nil || count == 0 {
		return err
	}
	names := sqltext.Commas(sqltext.Numbered(len(types), sqltext.ColumnName))
	columns := sqltext.Commas(sqltext.Numbered(len(types), func(i int) string {
		if types[i] == "DOUBLE" { // whose last bits depend on the order of the additions
			return fmt.Sprintf("%s::DOUBLE::FLOAT", sqltext.ColumnName(i))
		}
		return sqltext.ColumnName(i) + "::" + types[i]
	}))
	// The hashes only spare EXCEPT the rows that cannot match.
	strays, err := db.integer(ctx, fmt.Sprintf(`WITH
		ours AS MATERIALIZED (SELECT row(%[1]s) AS r, sort_key FROM (VALUES %[3]s) v(%[2]s) POSITIONAL JOIN sort_keys),
		theirs AS (SELECT row(%[1]s) AS r, sort_key FROM (%[4]s) v(%[2]s))
		SELECT count(*) FROM (FROM ours EXCEPT ALL FROM theirs WHERE hash(r) IN (SELECT hash(r) FROM ours))`,
		columns, names, sqltext.Commas(each.Of(rows, rowLiteral)), keyed))
	return cmp.Or(err, expect("the number of rows that DuckDB could not have put in their places", strays, 0))
}

func rowLiteral(row []sql.NullString) string {
	return "(" + sqltext.Commas(each.Of(row, func(value sql.NullString) string {
		if !value.Valid {
			return "NULL"
		}
		return sqltext.Text(value.String)
	})) + ")"
}
