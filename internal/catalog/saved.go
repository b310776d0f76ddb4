package catalog

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// A view or a macro in a database file must mean the same to a later process, which has neither this one's
// local files for URLs nor its options for text.

// savedName returns the name of the view or the macro that a statement makes in a database file, or nothing.
func (s *Session) savedName(ctx context.Context, changes []sqlparse.Change) (string, error) {
	if len(changes) != 1 || changes[0].Verb != "CREATE" || changes[0].Temporary || !sqlparse.Among(changes[0].Kind, "VIEW", "MACRO", "FUNCTION") {
		return "", nil
	}
	if home, err := s.homeOf(ctx, changes[0].Path); err != nil || !home.lasting {
		return "", err
	}
	return strings.Join(changes[0].Path, "."), nil
}

// urlsAsTables has a URL stand as a table wherever it is all that read_parquet is given. Only then can a
// PathView take its place.
func urlsAsTables(sql string) string {
	var plain strings.Builder
	done := 0
	for c := sqlparse.NewCursor(sql); c.More(); {
		call := c.Next()
		if !call.Is("read_parquet", "parquet_scan") || !c.Accept("(") {
			continue
		}
		if url := c.Next(); url.IsString() && storage.Served(url.Unquoted()) && formatByName(url.Unquoted()) == parquetFormat && c.Accept(")") {
			plain.WriteString(sql[done:call.Start] + url.Text + " ")
			if done = c.Offset(); !c.Aliased() {
				plain.WriteString("AS " + call.Text + " ")
			}
		}
	}
	return plain.String() + sql[done:]
}

// CheckSaved refuses a view or a macro for a database file that would not mean the same later. safe is the
// statement as DuckDB will run it.
func (s *Session) CheckSaved(a Admitted, safe string) error {
	if a.saved == "" {
		return nil
	}
	isText := func(table sqlparse.TableName) bool {
		return slices.ContainsFunc(s.paths, func(d *Dataset) bool { return d.text != nil && d.name == table.Path[0] })
	}
	options := s.DB.opts.Text
	switch options.Whole, options.TempDir = false, ""; {
	case a.Written != a.Text:
		return fmt.Errorf("create %s: a database file cannot keep a URL that is given to a function: "+
			"name it as a table, as in FROM 's3://bucket/sales.csv'", a.saved)
	case !reflect.ValueOf(options).IsZero() && slices.ContainsFunc(sqlparse.TableNames(safe), isText):
		return fmt.Errorf("create %s: a database file cannot keep the options for text that this session has: "+
			"give them to read_csv or read_json, or keep the rows with CREATE TABLE", a.saved)
	}
	return nil
}

// Admitted is a statement that DuckDB may run.
type Admitted struct {
	// Text is Written with local files in the place of the URLs that it gives to DuckDB's readers.
	Written, Text string
	// saved is the name of the view or the macro that it makes in a database file, if any.
	saved string
}

// Admit refuses a statement whose changes would not be kept, and otherwise readies its text for binding.
func (s *Session) Admit(ctx context.Context, sql string) (a Admitted, err error) {
	if a.Written, a.Text = sql, sql; s.DB.External() { // where nothing is read that the database's owner would not read
		return a, nil
	}
	changes := sqlparse.Changes(sql)
	if err := s.checkChanges(ctx, changes); err != nil {
		return a, err
	}
	if a.saved, err = s.savedName(ctx, changes); err != nil {
		return a, err
	} else if a.saved != "" {
		a.Written = urlsAsTables(sql)
	}
	a.Text, err = s.localiseCalls(ctx, a.Written)
	return a, err
}
