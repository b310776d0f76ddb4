package host

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// A view or a macro in a database file must mean the same to a later process, which has neither this one's
// stand-ins for URLs nor its options for text.

// savedName returns the name of the view or the macro that a statement makes in a database file, or nothing.
func (s *session) savedName(ctx context.Context, changes []change) (string, error) {
	if len(changes) != 1 || changes[0].verb != "CREATE" || changes[0].temporary || !among(changes[0].kind, "VIEW", "MACRO", "FUNCTION") {
		return "", nil
	}
	if home, err := s.homeOf(ctx, changes[0].path); err != nil || !home.lasting {
		return "", err
	}
	return strings.Join(changes[0].path, "."), nil
}

// urlsAsTables has a URL stand as a table wherever it is all that read_parquet is given. Only then can a
// pathView take its place.
func urlsAsTables(sql string) string {
	var plain strings.Builder
	done := 0
	for c := (cursor{sql: sql}); c.at < len(sql); {
		call := c.next()
		if !call.is("read_parquet", "parquet_scan") || !c.accept("(") {
			continue
		}
		if url := c.next(); url.isString() && storage.Served(url.unquoted()) && formatByName(url.unquoted()) == parquetFormat && c.accept(")") {
			plain.WriteString(sql[done:call.start] + url.text + " ")
			if done = c.at; !(tableName{rest: c}).aliased() {
				plain.WriteString("AS " + call.text + " ")
			}
		}
	}
	return plain.String() + sql[done:]
}

// checkSaved refuses what would not mean the same. written is the statement before any URL gave way to its stand-in.
func (s *session) checkSaved(name, written string, statement *Statement) error {
	isText := func(table tableName) bool {
		return slices.ContainsFunc(s.paths, func(d *dataset) bool { return d.text != nil && d.name == table.path[0] })
	}
	options := s.db.opts.Text
	switch options.Whole, options.TempDir = false, ""; {
	case written != statement.text:
		return fmt.Errorf("create %s: a database file cannot keep a URL that is given to a function: "+
			"name it as a table, as in FROM 's3://bucket/sales.csv'", name)
	case !reflect.ValueOf(options).IsZero() && slices.ContainsFunc(tableNames(statement.safe), isText):
		return fmt.Errorf("create %s: a database file cannot keep the options for text that this session has: "+
			"give them to read_csv or read_json, or keep the rows with CREATE TABLE", name)
	}
	return nil
}
