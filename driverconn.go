package ducksplit

import (
	"context"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// watcher offers the queries of one of duckdb-go's connections to the engine. The connection reads the
// engine's result as a table, so that values have the same Go types either way.
type watcher struct {
	conn      *duckdb.Conn
	connector *connector
	// alike says that queries mean the same to the engine, as of some number of alterations.
	alike     bool
	alikeAsOf int64
	// transacting is set within a transaction, and begun is the number of alterations at its start.
	transacting bool
	begun       int64
}

func (w *watcher) Substitute(ctx context.Context, sql string, args []duck.Arg) (query string, end func()) {
	if !w.maySplit(ctx, sql) {
		return "", nil
	}
	result, damage := w.connector.split(ctx, sql, args)
	if damage != nil { // duckdb-go passes on no errors but DuckDB's
		return "SELECT system.main.error(" + sqltext.Text(damage.Error()) + ")", func() {}
	} else if result == nil {
		return "", nil
	}
	query, withdraw := result.Expose()
	return query, func() {
		withdraw()
		result.Release()
	}
}

func (w *watcher) Ran(sql string) {
	alterations := &w.connector.alterations
	switch begins, ends := sqlparse.Transacts(sql); {
	case begins && !w.transacting:
		w.transacting, w.begun = true, alterations.Load()
	case ends && w.transacting:
		// The transaction's alterations count again, now that other connections see them.
		if w.transacting = false; alterations.Load() != w.begun {
			alterations.Add(1)
		}
	case sqlparse.Alters(sql):
		alterations.Add(1)
	}
}

func (w *watcher) maySplit(ctx context.Context, query string) bool {
	if w.transacting || !w.connector.maySplit(ctx, query) {
		return false
	}
	if now := w.connector.alterations.Load(); w.alikeAsOf != now {
		alike, err := w.connector.engine.db.Alike(ctx, w.conn)
		if err != nil {
			return false
		}
		w.alike, w.alikeAsOf = alike, now
	}
	return w.alike
}
