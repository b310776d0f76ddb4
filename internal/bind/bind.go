// Package bind turns a statement into plans.
//
// [Bind] makes a [Statement]. One SELECT over one table is bound over a placeholder for that table (plan.go).
// One with joins or subqueries becomes steps, each over one table (joins.go). Anything more is searched for inner
// queries of those two kinds, which are its parts (compose.go). What gets no plan stays DuckDB's:
// [Statement.Around] runs what surrounds the parts, and [Statement.Run] the whole statement.
//
// Shards bind a [Portable] query, in an isolated database.
package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// maxStatementBytes is the size beyond which a statement is an error.
const maxStatementBytes = 256 << 20

var (
	errNoTable  = errors.New("the query does not read a table that can be split: name a file or a table in FROM")
	errOwnTable = errors.New("the query reads a table in DuckDB's own storage, which a device takes only if it is large and is used again unchanged")
)

// Bind has DuckDB parse and bind one statement. A statement that is wrong is no error here: it
// gets no plan, and Validate or Run then give DuckDB's own account of it.
func Bind(ctx context.Context, db *catalog.DB, sql string, args ...duck.Arg) (*Statement, error) {
	return Options{}.Bind(ctx, db, sql, args...)
}

// Options let a caller spare a binding some of its work.
type Options struct {
	// Open, if not nil, starts to open a table that the statement may get a plan for, and returns the function
	// that waits for it. Neither may need the session.
	Open func(*catalog.Origin) func() (*source.Table, error)
	// Opened, which Brief needs, reports whether a table is open from an earlier statement.
	Opened func(*catalog.Origin) bool
	// Brief gives up on a query as soon as its words show that it has no plan. The Reason may then not be the
	// first of several, and the Origin may be missing, or lack the partitions that the plan rules out.
	Brief bool
	// Purpose is that of a query with joins, which is planned only if there is Open.
	Purpose planner.Purpose
	// Refused, if not nil, is an earlier binding of the same text and arguments, which got neither a plan nor parts.
	// Its Reason stands unless the session, or the files that the statement names, are others now.
	Refused *Statement
}

// Bind is the function of that name, with options.
func (opts Options) Bind(ctx context.Context, db *catalog.DB, sql string, args ...duck.Arg) (*Statement, error) {
	return opts.bindSQL(ctx, db, sql, args, true)
}

// Resolve returns a query with the paths that it names replaced by readers of their files, so that
// on any connection it reads them as the session would. Every row of their text has been looked at,
// since the caller cannot Reinfer. Names that the session does not know, and mistakes, are left as they
// are. The query is good until the next statement is bound.
func Resolve(ctx context.Context, db *catalog.DB, sql string) (string, error) {
	for {
		statement, err := Options{}.bindSQL(ctx, db, sql, nil, false)
		if err != nil {
			return "", err
		}
		if rebind, err := statement.PrepareText(ctx, catalog.TextUse{Whole: true}); !rebind || err != nil {
			return statement.safe, err
		}
	}
}

// bindSQL is Bind. Unless the session knows all the statement's tables, it takes no name for a folder's
// that might be one of theirs.
func (opts Options) bindSQL(ctx context.Context, db *catalog.DB, sql string, args []duck.Arg, knowsTables bool) (*Statement, error) {
	if len(sql) > maxStatementBytes {
		return nil, fmt.Errorf("the statement is longer than %d MiB: put its data in a file, or in parameters", maxStatementBytes>>20)
	}
	statements, _ := sqlparse.Statements(sql)
	switch {
	case strings.ContainsRune(sql, 0):
		return nil, errors.New("the SQL holds a NUL character")
	case len(statements) != 1:
		return nil, fmt.Errorf("expected one SQL statement, and found %d", len(statements))
	}
	if err := checkArgs(sql, args); err != nil {
		return nil, err
	}
	return withBinder(ctx, db, func(s binder) (*Statement, error) {
		if s.opts = opts; opts.Open != nil {
			s.Anticipate(statements[0])
			bound.Anticipate()
		}
		if err := s.StartBinding(ctx); err != nil {
			return nil, err
		}
		if knowsTables && !db.External() {
			statements[0] = s.MarkFolders(ctx, statements[0])
		}
		statement, err := s.bindChecked(ctx, statements[0], args)
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		for _, d := range statement.texts {
			statement.Notes = append(statement.Notes, db.Notes(d)...)
		}
		for _, st := range statement.plans() {
			st.shown = db.RemoteCache().Unmask(st.text)
		}
		return statement, ctx.Err()
	})
}

// bindChecked returns a bound statement, unless DuckDB must not run it.
func (s binder) bindChecked(ctx context.Context, sql string, args []duck.Arg) (*Statement, error) {
	admitted, err := s.Admit(ctx, sql)
	if err != nil {
		return nil, err
	}
	statement := &Statement{db: s.DB, text: admitted.Text, args: args, safe: admitted.Text}
	statement.Reason = s.bind(ctx, statement)
	statement.epoch, statement.texts = s.Epoch(), s.EndBinding(statement.paths)
	if s.Altered() {
		statement.settings = strconv.Itoa(s.Epoch())
	}
	for _, d := range *s.passedOver {
		if statement.Provisional = statement.Provisional || !d.Small(); !errors.Is(statement.Reason, plan.ErrNothingToMerge) {
			d.Ask()
		}
	}
	if len(*s.passedOver) > 0 && errors.Is(statement.Reason, errNoTable) {
		statement.Reason = errOwnTable
	}
	if failure, failed := errors.AsType[catalog.InputError](statement.Reason); failed {
		return nil, failure.Unwrap()
	}
	if respelt := s.respell(ctx, statement); respelt != nil {
		return s.bindChecked(ctx, admitted.Written, respelt)
	}
	return statement, s.CheckSaved(admitted, statement.safe)
}

// bind fills in the statement, and returns the reason if it has no plan.
func (s binder) bind(ctx context.Context, statement *Statement) error {
	sql := statement.text
	tokens, err := sqlparse.BoundedTokens(sql)
	if err != nil {
		statement.Query = tokens[0].Is("SELECT", "FROM", "(", "VALUES")
		return cmp.Or(s.checkDepth(ctx, sql), s.bindIndirect(ctx, statement), err)
	}
	var values map[string]sqlparse.Node
	executes := len(tokens) > 1 && tokens[0].Is("EXECUTE")
	if executes {
		if sql, values, err = s.executed(ctx, sql, tokens); err == nil {
			sql = strings.TrimSuffix(sql, ";")
			tokens, err = sqlparse.BoundedTokens(sql)
		}
		if err != nil {
			return cmp.Or(s.bindIndirect(ctx, statement), err)
		}
	}
	f := sqlparse.FrameOf(sql, tokens)
	if f.Query == "" || len(sqlparse.Parameters(f.Before))+len(sqlparse.Parameters(f.After)) > 0 {
		return cmp.Or(s.bindIndirect(ctx, statement), errNotSelect)
	}
	if s.opts.Brief && !executes && f.Bare() && readsNoTable(tokens) {
		statement.Query, statement.safeQuery = true, f.Query
		return cmp.Or(s.bindIndirect(ctx, statement), errNoTable)
	}
	q, err := s.parse(ctx, f.Query)
	if err != nil || q.root.Has(writes) {
		return cmp.Or(s.bindIndirect(ctx, statement), err, errNotSelect)
	}
	if q.root.Has(summarizesByName) {
		if printed, err := s.print(ctx, q.root); err == nil {
			q = printed
		}
	}
	statement.Query, q.kept = f.Bare(), f.Keeps
	refs, err := s.references(ctx, q)
	if err != nil {
		return err
	}
	if !executes {
		statement.safeQuery = s.safeQuery(ctx, q, refs)
		if statement.safeQuery != q.sql {
			statement.safe = f.Around(statement.safeQuery)
		}
	}
	if err := s.bindIndirect(ctx, statement); err != nil {
		return err
	}
	if !f.Runs {
		s.ReadsNothing()
		return errNotSelect
	}
	if s.stillRefused(ctx, statement) {
		return s.opts.Refused.Reason
	}
	plain := f.Bare() && !executes && isPlain(q, tokens, refs)
	statement.peeks = plain && peeksAtFew(q.root)
	if reason := s.refuseAtSight(ctx, statement, q, refs, plain); reason != nil {
		return reason
	}
	switch {
	case plain:
		if _, statement.Reason = s.bindTable(ctx, statement, q, refs[0]); statement.wantsSteps() {
			if steps := s.newComposer().inSteps(ctx, statement, q.root, nil, &q); steps != statement {
				return statement.adopt(steps, nil)
			}
		}
		return statement.Reason
	case !executes:
		if values, err = s.constants(ctx, statement.args); err != nil {
			return err
		}
	}
	return s.compose(ctx, statement, f, q, values)
}

// checkDepth fails for brackets far deeper than DuckDB allows. Its parser would say so too, but if
// there is a mistake within them, only after a time that grows with the square of their depth.
func (s binder) checkDepth(ctx context.Context, sql string) error {
	depth, deepest := 0, 0
	for t := range sqlparse.Lex(sql) {
		depth += t.Nesting()
		deepest = max(deepest, depth)
	}
	setting, _ := s.Text(ctx, "SELECT CAST(current_setting('max_expression_depth') AS VARCHAR)") // the statement would fail likewise
	if limit, err := strconv.Atoi(setting); err == nil && deepest/2 > limit {
		return catalog.InputError{Err: fmt.Errorf("the statement's brackets nest %d deep, and max_expression_depth is %d", deepest, limit)}
	}
	return nil
}

// summarizesByName reports whether a node may be SUMMARIZE of a table's name, whose place in the text the parse lacks.
func summarizesByName(n sqlparse.Node) bool {
	return n.Text("show_type") == "SUMMARY" && n.Child("query").Child("from_table").Kind() == "BASE_TABLE"
}

// writes reports whether a node is a statement within a query, such as a CTE that deletes.
func writes(n sqlparse.Node) bool {
	return strings.HasSuffix(n.Kind(), "_NODE") && !slices.Contains([]string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}, n.Kind())
}

// isPlain reports whether a query is one SELECT over one table, without parameters.
func isPlain(q query, tokens []sqlparse.Token, refs []reference) bool {
	return len(refs) == 1 && refs[0].start == q.root.Child("from_table").Location() && q.root.Child("from_table").Kind() != "JOIN" &&
		len(q.root.Child("cte_map").List("map")) == 0 && !slices.ContainsFunc(tokens, sqlparse.Token.IsParameter) && !q.root.Has(sqlparse.OfClass("SUBQUERY"))
}

// safeQuery returns a query with its references in their safe form, and its columns' names the same.
func (s binder) safeQuery(ctx context.Context, q query, refs []reference) string {
	safe := safeText(q.sql, refs)
	if safe == q.sql {
		return safe
	}
	if renamed, err := s.keepNames(ctx, q.root); (hideFilename(q.root, refs) || renamed) && err == nil {
		if printed, err := s.print(ctx, q.root); err == nil {
			printed.kept = q.kept
			if refs, err = s.references(ctx, printed); err == nil {
				return safeText(printed.sql, refs)
			}
		}
	}
	return safe
}

// adopt gives a statement the plan of a query that means the same, unless the statement is invalid.
func (statement *Statement) adopt(same *Statement, invalid error) error {
	if invalid == nil {
		statement.Plan, statement.Origin, statement.Derived, statement.Narrowed = same.Plan, same.Origin, same.Derived, same.Narrowed
		statement.Steps, statement.volatile, statement.varies = same.Steps, same.volatile, same.varies
		statement.noStatistics, statement.lasting, statement.dataset, statement.Portable = same.noStatistics, same.lasting, same.dataset, same.Portable
	}
	return cmp.Or(invalid, same.Reason)
}

// Holds reports whether binding a statement again would give the same plans, provided that their
// files have not changed.
func (statement *Statement) Holds(ctx context.Context) (bool, error) {
	return withBinder(ctx, statement.db, func(s binder) (bool, error) {
		if err := s.Refresh(ctx); err != nil {
			return false, err
		}
		return statement.lasting && s.current(ctx, statement), nil
	})
}

// Current reports whether a statement's names and paths still stand for the same tables and files.
func (statement *Statement) Current(ctx context.Context) bool {
	current, _ := withBinder(ctx, statement.db, func(s binder) (bool, error) { return s.current(ctx, statement), nil })
	return current // which is false after an error
}

func (s binder) current(ctx context.Context, statement *Statement) bool {
	moved := func(st *Statement) bool { return st.Origin != nil && s.Moved(ctx, st.Origin) }
	return statement.epoch == s.Epoch() && !slices.ContainsFunc(statement.plans(), moved)
}

// bindIndirect notes all that a statement reads and that its safe text does not spell out.
func (s binder) bindIndirect(ctx context.Context, statement *Statement) (err error) {
	statement.safe, statement.paths, err = s.Indirect(ctx, statement.safe)
	return err
}

// binder is a session in which a statement is being bound or run.
type binder struct {
	*catalog.Session
	opts  Options
	lists *longLists
	// passedOver holds the tables of DuckDB's that have been left to it for now.
	passedOver *[]*catalog.Dataset
}

func newBinder(s *catalog.Session) binder {
	return binder{Session: s, lists: new(longLists), passedOver: new([]*catalog.Dataset)}
}

func withBinder[T any](ctx context.Context, db *catalog.DB, use func(binder) (T, error)) (T, error) {
	return catalog.InSession(ctx, db, func(s *catalog.Session) (T, error) { return use(newBinder(s)) })
}
