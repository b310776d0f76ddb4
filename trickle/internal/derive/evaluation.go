package derive

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// evaluation is one pass over a plan. After a failure its methods run no statement, and err has the first.
type evaluation struct {
	*Refresh
	ctx     context.Context
	scope   *duck.Scope
	sources map[int64]*source
	err     error
}

// source is a table that a plan reads, with what has been loaded of it.
type source struct {
	Source
	// came and went are nil if it has not changed.
	came, went, before, after *lake.Contents
}

func (r *Refresh) evaluate(ctx context.Context) *evaluation {
	e := &evaluation{Refresh: r, ctx: ctx, scope: r.Txn.Scope, sources: map[int64]*source{}}
	for _, s := range r.Sources {
		e.sources[s.Table.ID] = &source{Source: s}
	}
	return e
}

// fail records err unless there is an earlier failure, and reports whether there is one now.
func (e *evaluation) fail(err error) bool {
	if e.err == nil {
		e.err = err
	}
	return e.err != nil
}

// contents loads a table's rows at a snapshot, once.
func (e *evaluation) contents(loaded **lake.Contents, table *lake.Table, snapshot int64) *lake.Contents {
	if *loaded == nil {
		then := *table
		then.Snapshot = snapshot
		c, err := e.Lake.Contents(e.ctx, &then)
		if e.fail(err) {
			c = &lake.Contents{Columns: table.Columns}
		}
		*loaded = c
	}
	return *loaded
}

func (e *evaluation) present(table int64) *lake.Contents {
	s := e.sources[table]
	return e.contents(&s.after, s.Table, s.Table.Snapshot)
}

// columnsOf returns a relation of those columns of some contents that a scan reads.
func (e *evaluation) columnsOf(c *lake.Contents, s *scan) string {
	narrow := *c
	narrow.Columns = s.stored
	return narrow.SQL(e.scope)
}

// before reads a leaf as it was at the last refresh.
func (e *evaluation) before(l leaf) string {
	if g, isState := l.(*grouped); isState {
		return selectFrom(g.columns(), g.state.stored(e))
	}
	s := l.(*scan)
	source := e.sources[s.table]
	if source.came == nil {
		return e.after(l)
	}
	return selectFrom(s.renamed(schema.Column.Ref), e.columnsOf(e.contents(&source.before, source.Table, source.Since), s))
}

// after reads a leaf as it is now.
func (e *evaluation) after(l leaf) string {
	if g, isState := l.(*grouped); isState {
		return selectFrom(g.columns(), g.state.drafted(e))
	}
	s := l.(*scan)
	return selectFrom(s.renamed(schema.Column.Ref), e.columnsOf(e.present(s.table), s))
}

// size counts the stored rows that an operator reads.
func (e *evaluation) size(op operator) (rows int64) {
	switch op := op.(type) {
	case *scan:
		return e.present(op.table).Count()
	case *grouped:
		return op.state.contents(e).Count()
	}
	for _, input := range op.inputs() {
		rows += e.size(input)
	}
	return rows
}

// rowGroupRows is the usual size of a row group. Up to that, a hint skips nothing.
const rowGroupRows = 122_880

// large reports whether a hint may save more of an operator's work than it costs.
func (e *evaluation) large(op operator) bool { return e.size(op) > e.hintAbove() }

func (e *evaluation) hintAbove() int64 {
	if e.AlwaysHint {
		return -1
	}
	return rowGroupRows
}

// heldRows is the result of a query, whose columns from calls by some ids.
type heldRows struct {
	duck.Held
	from string
	ids  []string
}

func (e *evaluation) hold(ids []string, query string) heldRows {
	if e.err != nil {
		return heldRows{}
	}
	held, err := e.scope.HoldOnce(e.ctx, query)
	e.fail(err)
	if len(ids) == 0 {
		return heldRows{held, selectFrom(nil, held.From), nil}
	}
	return heldRows{held, selectFrom(ids, held.From+" t("+list(ids)+")"), ids}
}

// held runs the terms of an operator's change, so that they can be read again at no cost.
func (e *evaluation) held(op operator, terms []string) []string {
	if len(terms) == 0 {
		return nil
	}
	return []string{e.hold(plus(op.columns(), weight), unionAll(terms)).from}
}

// mostHinted is the most values that a hint lists. More would leave few row groups to skip.
const mostHinted = 256

// hint returns a condition that some columns have values which those of held rows have, or nothing. It lists them,
// so that DuckDB takes it down to the files and skips row groups. nulls says that NULL counts as a value.
func (e *evaluation) hint(h heldRows, own, others []string, nulls bool) string {
	if e.err != nil || h.Count == 0 {
		return "false"
	}
	var conditions []string
	texts := h.Spell()
	for i, id := range own {
		at := slices.Index(h.ids, id)
		literal := literalOf(h.Fields[at].Type)
		if literal == nil || len(conditions) == 2 {
			continue
		}
		rows, column := texts, at
		if rows == nil {
			var err error
			column = 0
			rows, err = e.scope.Texts(e.ctx, fmt.Sprintf("SELECT DISTINCT CAST(%s AS VARCHAR) FROM %s LIMIT %d", id, h.from, mostHinted+1))
			if e.fail(err) || len(rows) > mostHinted {
				continue
			}
		}
		values := each.Of(rows, func(row []sql.NullString) string {
			if !row[column].Valid {
				return "NULL"
			}
			return literal(row[column].String)
		})
		slices.Sort(values)
		if values = slices.Compact(values); !nulls || !slices.Contains(values, "NULL") {
			conditions = append(conditions, others[i]+" IN ("+sqltext.Commas(values)+")")
		}
	}
	return strings.Join(conditions, " AND ")
}

// literalOf returns what writes the text of a type's value as SQL, or nil if hints are not for that type.
func literalOf(sqlType string) func(string) string {
	switch {
	case sqlparse.Among(sqlType, "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"):
		return func(digits string) string { return digits }
	case sqlparse.Among(sqlType, "VARCHAR", "UUID", "DATE", "TIMESTAMP", "UBIGINT"):
		return func(text string) string { return sqltext.Text(text) + "::" + sqlType }
	}
	return nil
}

func where(rows, condition string) string {
	if condition == "" {
		return rows
	}
	return "(FROM " + rows + " WHERE " + condition + ")"
}

// among returns the rows that agree with a held one in some columns, NULL being equal to NULL.
func (e *evaluation) among(rows string, h heldRows, keys []string, hinted bool) string {
	if len(keys) == 0 {
		return rows
	}
	if hinted {
		rows = where(rows, e.hint(h, keys, keys, true))
	}
	return fmt.Sprintf("(SELECT r.* FROM %s r SEMI JOIN %s k ON %s)", rows, h.from,
		strings.Join(each.Of(keys, func(id string) string { return fmt.Sprintf("(r.%s IS NOT DISTINCT FROM k.%[1]s)", id) }), " AND "))
}
