package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/textfile"
	"github.com/ducksplit/ducksplit/plan"
)

// Statement is a statement as the host has bound it.
type Statement struct {
	// Query is false for statements such as SET and CREATE, and for text that does not parse.
	Query bool
	// Plan is the query over Origin, which has passed its check. Unless it has both, Reason says why.
	Plan   *plan.Query
	Origin *Origin
	Reason error
	// Parts are the inner queries with plans of a statement that has none. See DB.Around.
	Parts []*Statement
	// Derived says that the plans are of SELECTs that were taken out of their place or put together.
	// They may evaluate what DuckDB would not, so their errors need not be the statement's.
	Derived bool
	// Narrowed says that DuckDB alone may group far fewer rows than the plan, by applying an outer
	// condition on a key first.
	Narrowed bool

	text string
	args []Arg
	// safe is text as DuckDB alone must run it to give the right answer, and safeQuery the query
	// within that, if the text holds one.
	safe, safeQuery string
	// wary is the same for a table whose statistics may be false, or empty.
	wary   string
	around *surroundings
	// The plan is lasting if it holds for as long as the epoch and the origin's files do.
	lasting bool
	epoch   int
	// dataset is what the plan reads, and texts all the text that the statement does.
	dataset *dataset
	texts   []*dataset
	notes   []textfile.Note
}

// Text returns the statement's SQL. That of a part is as DuckDB prints it.
func (s *Statement) Text() string { return s.text }

var errNoTable = errors.New("the query does not read a Parquet, Arrow or text table")

// Bind has DuckDB parse and bind one statement. A statement that is wrong is no error here: it
// gets no plan, and Validate or Run then give DuckDB's own account of it.
func (db *DB) Bind(ctx context.Context, sql string, args ...Arg) (*Statement, error) {
	if len(sql) > maxStatementBytes {
		return nil, fmt.Errorf("the statement is longer than %d MiB: put its data in a file, or in parameters", maxStatementBytes>>20)
	}
	statements, _ := Statements(sql)
	switch {
	case strings.ContainsRune(sql, 0):
		return nil, errors.New("the SQL holds a NUL character")
	case len(statements) != 1:
		return nil, fmt.Errorf("expected one SQL statement, and found %d", len(statements))
	}
	if err := checkArgs(sql, args); err != nil {
		return nil, err
	}
	return inSession(ctx, db, false, func(s *session) (*Statement, error) {
		s.trimPaths()
		if err := s.refresh(ctx); err != nil {
			return nil, err
		}
		statement := &Statement{text: statements[0], args: args, safe: statements[0]}
		statement.Reason = s.bind(ctx, statement)
		statement.epoch, statement.texts, s.read = s.epoch, s.read, nil
		if failure, failed := errors.AsType[inputError](statement.Reason); failed {
			return nil, cmp.Or(ctx.Err(), failure.error)
		}
		for _, d := range statement.texts {
			statement.notes = append(statement.notes, d.text.Notes...)
		}
		return statement, ctx.Err()
	})
}

// bind fills in the statement, and returns the reason if it has no plan.
func (s *session) bind(ctx context.Context, statement *Statement) error {
	sql := statement.text
	tokens, err := boundedTokens(sql)
	if err != nil {
		statement.Query = tokens[0].is("SELECT", "FROM", "(", "VALUES")
		return cmp.Or(s.useNamed(sql), err)
	}
	var values map[string]node
	executes := len(tokens) > 1 && tokens[0].is("EXECUTE")
	if executes {
		if sql, values, err = s.executed(ctx, sql, tokens); err == nil {
			sql = strings.TrimSuffix(sql, ";")
			tokens, err = boundedTokens(sql)
		}
		if err != nil {
			return err
		}
	}
	f := frameOf(sql, tokens)
	if f.query == "" || len(Parameters(f.before))+len(Parameters(f.after)) > 0 {
		return cmp.Or(s.useNamed(sql), errNotSelect)
	}
	q, err := s.parse(ctx, f.query)
	if err != nil {
		return cmp.Or(s.useNamed(sql), err)
	}
	statement.Query, q.kept = f.bare(), f.keeps
	refs, err := s.references(ctx, q)
	if err != nil {
		return err
	}
	if !executes {
		statement.safeQuery = s.safeQuery(ctx, q, refs)
		if statement.safeQuery != q.sql {
			statement.safe = f.around(statement.safeQuery)
		}
	}
	switch {
	case !f.runs:
		s.read = nil
		return errNotSelect
	case f.bare() && !executes && isPlain(q, tokens, refs):
		_, err := s.bindTable(ctx, statement, q.sql, refs[0])
		return err
	case !executes:
		if values, err = s.constants(ctx, statement.args); err != nil {
			return err
		}
	}
	return s.compose(ctx, statement, f, q.root, values)
}

// useNamed takes a statement that has no parse to read every registered table that a word names.
func (s *session) useNamed(sql string) error {
	for t := range lex(sql) {
		if t.start == 0 && t.is("DROP", "CREATE", "SET", "ALTER") {
			break
		}
		if table := s.tables[foldName(t.unquoted())]; table != nil {
			if err := s.use(table.dataset); err != nil {
				return err
			}
		}
	}
	return nil
}

// isPlain reports whether a query is one SELECT over one table, without parameters.
func isPlain(q query, tokens []token, refs []reference) bool {
	return len(refs) == 1 && refs[0].start == q.root.child("from_table").location() && q.root.child("from_table").kind() != "JOIN" &&
		len(q.root.child("cte_map").list("map")) == 0 && !slices.ContainsFunc(tokens, token.isParameter) && !q.root.has(ofClass("SUBQUERY"))
}

// safeQuery returns a query with its references in their safe form, and its columns' names the same.
func (s *session) safeQuery(ctx context.Context, q query, refs []reference) string {
	safe := safeText(q.sql, refs)
	if safe == q.sql {
		return safe
	}
	if renamed, err := s.keepNames(ctx, q.root); renamed && err == nil {
		if printed, err := s.print(ctx, q.root); err == nil {
			printed.kept = q.kept
			if refs, err = s.references(ctx, printed); err == nil {
				return safeText(printed.sql, refs)
			}
		}
	}
	return safe
}

// bindTable gives a statement the plan of a query whose one table is at the reference, or returns
// why it has none. It also reports whether the query aggregates.
func (s *session) bindTable(ctx context.Context, statement *Statement, sql string, table reference) (aggregates bool, err error) {
	var unlocated error
	switch statement.dataset = table.dataset; {
	case table.dataset != nil:
		if statement.Origin, unlocated = s.locate(ctx, table.dataset); unlocated != nil && table.dataset.text == nil {
			return false, unlocated
		}
	case table.paths == nil:
		return false, errors.New("the query gives read_parquet options other than hive_partitioning")
	default:
		files, err := s.files(ctx, table.paths)
		if err != nil {
			return false, err
		}
		statement.Origin = &Origin{Files: files, paths: table.paths, flat: table.flat}
	}
	columns, err := s.columns(ctx, table.relation)
	if err != nil {
		return false, err
	}
	if err := checkVirtual(sql, columns); err != nil {
		return false, err
	}
	statement.wary = table.replace(sql, fmt.Sprintf("(SELECT %s FROM %s)", unknowable("COLUMNS(*)"), table.relation))
	q, err := s.plan(ctx, sql, table, columns, statement.Derived)
	if err != nil {
		return false, err
	}
	if early := filterKeysFirst(q); statement.Derived && early != nil {
		if s.settle(ctx, statement, early) == nil {
			return true, unlocated
		}
		statement.Narrowed = true
	}
	return q.Aggregated, cmp.Or(s.settle(ctx, statement, q), unlocated)
}

// settle folds a plan's constants, and gives it to the statement if it passes its checks.
func (s *session) settle(ctx context.Context, statement *Statement, q *plan.Query) (err error) {
	if statement.lasting, err = s.fold(ctx, q); err != nil {
		return err
	}
	if err := q.Check(); err != nil {
		return err
	}
	if err := s.checkContext(ctx); err != nil {
		return err
	}
	statement.Plan = q
	return nil
}

// adopt gives a statement the plan of a query that means the same, unless the statement is invalid.
func (s *Statement) adopt(same *Statement, invalid error) error {
	if invalid == nil {
		s.Plan, s.Origin, s.Derived, s.Narrowed = same.Plan, same.Origin, same.Derived, same.Narrowed
		s.wary, s.lasting, s.dataset = same.wary, same.lasting, same.dataset
	}
	return cmp.Or(invalid, same.Reason)
}

// onKeysAlone reports whether an expression over a query's groups depends on keys and on nothing
// else. A floating-point key is not the value of all its rows, which may hold either zero.
func onKeysAlone(q *plan.Query, e *plan.Expr) bool {
	isInput := func(part *plan.Expr) bool { return part.Op == plan.ColumnRef }
	return e.Find(isInput) != nil && e.Find(func(part *plan.Expr) bool {
		return isInput(part) && (part.Index >= len(q.Keys) || part.Type.Floating())
	}) == nil
}

// filterKeysFirst returns a copy of a query that applies its conditions on keys to the rows, as
// DuckDB would, or nil if it has none.
func filterKeysFirst(q *plan.Query) *plan.Query {
	early := *q
	early.Filter, early.Having = slices.Clone(q.Filter), nil
	early.Keys, early.Aggregates, early.Order, early.Outputs = slices.Clone(q.Keys), slices.Clone(q.Aggregates), slices.Clone(q.Order), slices.Clone(q.Outputs)
	for _, condition := range q.Having {
		if !onKeysAlone(q, condition) {
			early.Having = append(early.Having, condition)
			continue
		}
		early.Filter = append(early.Filter, condition.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Op != plan.ColumnRef {
				return nil
			}
			return q.Keys[e.Index]
		}))
	}
	if len(early.Having) == len(q.Having) {
		return nil
	}
	return &early
}

// Holds reports whether binding a statement again would give the same plans, provided that their
// files have not changed.
func (db *DB) Holds(ctx context.Context, statement *Statement) (bool, error) {
	return inSession(ctx, db, false, func(s *session) (bool, error) {
		moved := func(st *Statement) bool {
			if st.Origin == nil || st.Origin.paths == nil {
				return false
			}
			files, err := s.files(ctx, st.Origin.paths)
			return err != nil || !slices.Equal(files, st.Origin.Files)
		}
		if err := s.refresh(ctx); err != nil {
			return false, err
		}
		return statement.lasting && statement.epoch == s.epoch && !moved(statement) && !slices.ContainsFunc(statement.Parts, moved), nil
	})
}

// checkVirtual refuses a query that may mean a column which only DuckDB's Parquet reader has.
func checkVirtual(sql string, columns []plan.Column) error {
	for t := range lex(sql) {
		if name := (token{text: t.unquoted()}); t.text[0] != '\'' && name.is("filename", "file_row_number", "file_index") &&
			!slices.ContainsFunc(columns, func(c plan.Column) bool { return name.is(c.Name) }) {
			return fmt.Errorf("the query names the virtual column %s", strings.ToLower(name.text))
		}
	}
	return nil
}

// plan binds the query over a stand-in with the table's columns, because DuckDB cannot serialise
// a plan that reads Parquet. The plan is not optimised, since it would be for the stand-in's row.
func (s *session) plan(ctx context.Context, sql string, table reference, columns []plan.Column, derived bool) (*plan.Query, error) {
	// One SELECT whose plan is shorter than this is within the limits.
	const shortPlan = 48 << 10
	sql = table.replace(sql, "(SELECT "+commas(each(columns, func(c plan.Column) string {
		return cast("NULL", c.Type) + " AS " + quoteName(c.Name)
	}))+")")
	tree, err := s.boundPlan(ctx, sql)
	if err == nil && (derived || len(tree) > shortPlan) {
		err = checkExtent(tree)
	}
	if err != nil {
		return nil, err
	}
	names, err := s.names(ctx, sql)
	if err != nil {
		return nil, errUnbound
	}
	return translate(tree, columns, names)
}

var (
	errUnbound  = errors.New("the query does not bind to the table's columns alone")
	failsToBind = regexp.MustCompile(`^\{"error":true,"error_type":"(binder|catalog|parser)"`)
)

// boundPlan returns DuckDB's unoptimised plan of a query. Unlike preparing it, this does not abort
// the caller's transaction if the query is wrong.
func (s *session) boundPlan(ctx context.Context, sql string) ([]byte, error) {
	tree, err := s.serialize(ctx, "json_serialize_plan", sql, "optimize := false", "skip_null := true", "skip_empty := true")
	if failsToBind.Match(tree) {
		return nil, errUnbound
	}
	return tree, err
}

// checkContext looks for what would make the operators mean something else to DuckDB than they do
// to the kernels.
func (s *session) checkContext(ctx context.Context) error {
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
