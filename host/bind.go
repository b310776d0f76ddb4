package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
)

var errNoTable = errors.New("the query does not read a Parquet, Arrow or text table")

// Bind has DuckDB parse and bind one statement. A statement that is wrong is no error here: it
// gets no plan, and Validate or Run then give DuckDB's own account of it.
func (db *DB) Bind(ctx context.Context, sql string, args ...Arg) (*Statement, error) {
	return db.bindSQL(ctx, sql, args, true)
}

// bindSQL is Bind. Unless the session knows all the statement's tables, it takes no name for a folder's
// that might be one of theirs.
func (db *DB) bindSQL(ctx context.Context, sql string, args []Arg, knowsTables bool) (*Statement, error) {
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
	return inSession(ctx, db, func(s *session) (*Statement, error) {
		s.trimPaths()
		if err := s.refresh(ctx); err != nil {
			return nil, err
		}
		if knowsTables && db.opts.Within == nil {
			statements[0] = s.markFolders(ctx, statements[0])
		}
		statement, err := s.bindChecked(ctx, statements[0], args)
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		for _, d := range statement.texts {
			statement.notes = append(statement.notes, each.Of(d.text.Notes, db.unmaskNote)...)
		}
		for _, st := range append(slices.Clip(statement.Parts), statement) {
			st.shown = db.remote.Unmask(st.text)
		}
		return statement, ctx.Err()
	})
}

// bindChecked returns a bound statement, unless DuckDB must not run it.
func (s *session) bindChecked(ctx context.Context, sql string, args []Arg) (_ *Statement, err error) {
	text, saved := sql, ""
	if s.db.opts.Within == nil { // a guest reads nothing that its database's owner would not
		changes := changesOf(sql)
		if err := s.checkChanges(ctx, changes); err != nil {
			return nil, err
		}
		if saved, err = s.savedName(ctx, changes); err != nil {
			return nil, err
		} else if saved != "" {
			sql = urlsAsTables(sql)
		}
		if text, err = s.localiseCalls(ctx, sql); err != nil {
			return nil, err
		}
	}
	statement := &Statement{text: text, args: args, safe: text}
	statement.Reason = s.bind(ctx, statement)
	statement.epoch, statement.texts, s.read = s.epoch, s.read, nil
	s.latestPaths = len(statement.paths) + len(statement.texts)
	if failure, failed := errors.AsType[inputError](statement.Reason); failed {
		return nil, failure.error
	}
	if respelt := s.respell(ctx, statement); respelt != nil {
		return s.bindChecked(ctx, sql, respelt)
	}
	if saved != "" {
		err = s.checkSaved(saved, sql, statement)
	}
	return statement, err
}

// bind fills in the statement, and returns the reason if it has no plan.
func (s *session) bind(ctx context.Context, statement *Statement) error {
	sql := statement.text
	tokens, err := boundedTokens(sql)
	if err != nil {
		statement.Query = tokens[0].is("SELECT", "FROM", "(", "VALUES")
		return cmp.Or(s.checkDepth(ctx, sql), s.bindIndirect(ctx, statement), err)
	}
	var values map[string]node
	executes := len(tokens) > 1 && tokens[0].is("EXECUTE")
	if executes {
		if sql, values, err = s.executed(ctx, sql, tokens); err == nil {
			sql = strings.TrimSuffix(sql, ";")
			tokens, err = boundedTokens(sql)
		}
		if err != nil {
			return cmp.Or(s.bindIndirect(ctx, statement), err)
		}
	}
	f := frameOf(sql, tokens)
	if f.query == "" || len(Parameters(f.before))+len(Parameters(f.after)) > 0 {
		return cmp.Or(s.bindIndirect(ctx, statement), errNotSelect)
	}
	q, err := s.parse(ctx, f.query)
	if err != nil {
		return cmp.Or(s.bindIndirect(ctx, statement), err)
	}
	if q.root.has(writes) {
		return cmp.Or(s.bindIndirect(ctx, statement), errNotSelect)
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
	if err := s.bindIndirect(ctx, statement); err != nil {
		return err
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

// writes reports whether a node is a statement within a query, such as a CTE that deletes.
func writes(n node) bool {
	return strings.HasSuffix(n.kind(), "_NODE") && !slices.Contains([]string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}, n.kind())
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
func (s *Statement) adopt(same *Statement, invalid error) error {
	if invalid == nil {
		s.Plan, s.Origin, s.Derived, s.Narrowed = same.Plan, same.Origin, same.Derived, same.Narrowed
		s.wary, s.lasting, s.dataset, s.portable = same.wary, same.lasting, same.dataset, same.portable
	}
	return cmp.Or(invalid, same.Reason)
}

// Holds reports whether binding a statement again would give the same plans, provided that their
// files have not changed.
func (db *DB) Holds(ctx context.Context, statement *Statement) (bool, error) {
	return inSession(ctx, db, func(s *session) (bool, error) {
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
