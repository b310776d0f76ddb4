package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/plan"
)

// Statement is a statement as the host has bound it.
type Statement struct {
	// Query is false for statements such as SET and CREATE, and for text that does not parse.
	Query bool
	// Plan is the query over Files, which has passed its check. If it is nil, Reason says why.
	Plan   *plan.Query
	Files  []string
	Reason error

	text string
	// safe is text as DuckDB alone must run it to give the right answer.
	safe string
	// wary is the same for a table whose statistics may be false, or empty.
	wary string
	// The plan is lasting if it holds for as long as the epoch and the files at paths do.
	lasting bool
	epoch   int
	paths   []string
}

// Bind has DuckDB parse and bind one statement. A statement that is wrong is no error here: it
// gets no plan, and Validate or Run then give DuckDB's own account of it.
func (db *DB) Bind(ctx context.Context, sql string) (*Statement, error) {
	statements, _ := Statements(sql)
	switch {
	case strings.ContainsRune(sql, 0):
		return nil, errors.New("the SQL holds a NUL character")
	case len(statements) != 1:
		return nil, fmt.Errorf("expected one SQL statement, and found %d", len(statements))
	}
	return inSession(ctx, db, false, func(s *session) (*Statement, error) {
		statement := &Statement{text: statements[0], safe: statements[0], epoch: s.epoch}
		statement.Reason = s.bind(ctx, statement)
		return statement, ctx.Err()
	})
}

// bind fills in the statement, and returns the reason if it has no plan.
func (s *session) bind(ctx context.Context, statement *Statement) error {
	sql := statement.text
	tree, err := s.serialize(ctx, "json_serialize_sql", sql)
	if err != nil {
		return err
	}
	var parsed syntax
	if json.Unmarshal(tree, &parsed) != nil || parsed.Error || len(parsed.Statements) != 1 {
		return errors.New("the statement is not a plain SELECT")
	}
	statement.Query = true
	node, tokens := parsed.Statements[0].Node, lex(sql)
	refs, err := s.references(ctx, sql, tokens, tree)
	if err != nil {
		return err
	}
	statement.safe = safeText(sql, refs)
	switch {
	case node.Type != "SELECT_NODE":
		return errors.New("the query combines several SELECTs")
	case len(node.CTEs.Map) > 0:
		return errors.New("the query has a WITH clause")
	case node.From.Type == "JOIN":
		return errors.New("the query has a join")
	case node.From.Type == "SUBQUERY" || len(refs) > 1:
		return errors.New("the query has a subquery")
	case len(refs) == 0 || uint64(refs[0].start) != node.From.Location:
		return errors.New("the query does not read a Parquet table")
	case refs[0].paths == nil:
		return errors.New("the query gives read_parquet more than the names of files")
	}
	statement.paths = refs[0].paths
	if statement.Files, err = s.files(ctx, statement.paths); err != nil {
		return err
	}
	columns, err := s.columns(ctx, statement.paths)
	if err != nil {
		return err
	}
	if err := checkVirtual(tokens, columns); err != nil {
		return err
	}
	statement.wary = refs[0].replace(sql, fmt.Sprintf("(SELECT %s FROM %s)", unknowable("COLUMNS(*)"), readParquet(each(statement.paths, pattern))))
	q, err := s.plan(ctx, sql, refs[0], columns)
	if err != nil {
		return err
	}
	if statement.lasting, err = s.fold(ctx, q); err != nil {
		return err
	}
	if err := q.Check(); err != nil {
		return err
	}
	if err := s.checkContext(ctx, q, statement.Files); err != nil {
		return err
	}
	statement.Plan = q
	return nil
}

// Holds reports whether binding a statement again would give the same plan, provided that its files
// have not changed.
func (db *DB) Holds(ctx context.Context, statement *Statement) (bool, error) {
	return inSession(ctx, db, false, func(s *session) (bool, error) {
		if !statement.lasting || statement.epoch != s.epoch {
			return false, nil
		}
		files, err := s.files(ctx, statement.paths)
		return err == nil && slices.Equal(files, statement.Files), nil
	})
}

func (s *session) serialize(ctx context.Context, function, sql string, options ...string) ([]byte, error) {
	text, err := s.text(ctx, fmt.Sprintf("SELECT CAST(system.main.%s(%s, %s) AS VARCHAR)",
		function, quoteText(sql), commas(append(options, "skip_null := true", "skip_empty := true"))))
	return []byte(text), err
}

// checkVirtual refuses a query that may mean a column which only DuckDB's Parquet reader has.
func checkVirtual(tokens []token, columns []plan.Column) error {
	for _, virtual := range []string{"filename", "file_row_number", "file_index"} {
		if slices.ContainsFunc(tokens, func(t token) bool { return t.text[0] != '\'' && strings.EqualFold(t.unquoted(), virtual) }) &&
			!slices.ContainsFunc(columns, func(c plan.Column) bool { return strings.EqualFold(c.Name, virtual) }) {
			return fmt.Errorf("the query names the virtual column %s", virtual)
		}
	}
	return nil
}

// plan binds the query over a stand-in with the table's columns, because DuckDB cannot serialise
// a plan that reads Parquet. The plan is not optimised, since it would be for the stand-in's row.
func (s *session) plan(ctx context.Context, sql string, table reference, columns []plan.Column) (*plan.Query, error) {
	sql = table.replace(sql, "(SELECT "+commas(each(columns, func(c plan.Column) string {
		return cast("NULL", c.Type) + " AS " + quoteName(c.Name)
	}))+")")
	names, err := s.names(ctx, sql)
	if err != nil {
		return nil, errors.New("the query does not bind to the table's columns alone")
	}
	tree, err := s.serialize(ctx, "json_serialize_plan", sql, "optimize := false")
	if err != nil {
		return nil, err
	}
	return translate(tree, columns, names)
}

// checkContext looks for what would make the table's values, or the operators, mean something else
// to DuckDB than they do to the kernels.
func (s *session) checkContext(ctx context.Context, q *plan.Query, files []string) error {
	for _, column := range q.Columns {
		partition := "/" + strings.ToLower(column.Name) + "="
		if slices.ContainsFunc(files, func(file string) bool { return strings.Contains("/"+strings.ToLower(file), partition) }) {
			return fmt.Errorf("column %q is a hive partition", column.Name)
		}
	}
	if !s.altered {
		return nil
	}
	changed, err := s.text(ctx, `SELECT CASE
		WHEN NOT current_setting('ieee_floating_point_ops') THEN 'ieee_floating_point_ops'
		WHEN NOT current_setting('error_on_division_by_zero') THEN 'error_on_division_by_zero'
		WHEN current_setting('default_collation') <> '' THEN 'default_collation' END`)
	if changed != "" {
		return fmt.Errorf("the kernels need the default of the setting %s", changed)
	}
	return err
}

// Wary returns the statement as it must run if its table's statistics may be false.
func (s Statement) Wary() *Statement {
	s.safe = cmp.Or(s.wary, s.safe)
	return &s
}

// Validate returns the error that DuckDB finds in a query without running it.
func (db *DB) Validate(ctx context.Context, statement *Statement) error {
	_, err := inSession(ctx, db, false, func(s *session) ([]string, error) {
		names, err := s.names(ctx, statement.safe)
		return names, s.inOwnWords(ctx, statement, err)
	})
	return err
}

// Run runs the statement wholly on DuckDB.
func (db *DB) Run(ctx context.Context, statement *Statement) (*Rows, error) {
	return inSession(ctx, db, false, func(s *session) (*Rows, error) {
		if !statement.Query {
			if err := s.alter(ctx); err != nil {
				return nil, err
			}
		}
		rows, err := s.query(ctx, statement.safe)
		if err != nil {
			return nil, s.inOwnWords(ctx, statement, err)
		}
		// A column without an alias is named after its text, which may hold a reference.
		if slices.ContainsFunc(rows.names, func(name string) bool { return strings.Contains(name, "can_have_nan") }) {
			if names, err := s.names(ctx, statement.text); err == nil && len(names) == len(rows.names) {
				rows.names = names
			}
		}
		return rows, nil
	})
}

// inOwnWords swaps an error that quotes the safe text for the same error quoting the caller's.
func (s *session) inOwnWords(ctx context.Context, statement *Statement, err error) error {
	if err == nil || statement.safe == statement.text {
		return err
	}
	headline := func(err error) string { return strings.SplitN(err.Error(), "\n", 2)[0] }
	if _, own := s.names(ctx, statement.text); own != nil && headline(own) == headline(err) {
		return own
	}
	return err
}
