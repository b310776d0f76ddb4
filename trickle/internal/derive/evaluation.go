package derive

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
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
