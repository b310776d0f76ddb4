package duck

import (
	"context"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// HoldOnce is Hold for a query that takes longer to plan than to run. DuckDB plans it once and not twice, by the
// means that [Conn.QueryLarge] describes. An error does not quote it, and columns of one name are renamed.
func (s *Scope) HoldOnce(ctx context.Context, sql string) (Held, error) {
	h, err := s.NewHolder()
	if err != nil {
		return Held{}, err
	}
	err = s.db.WithWorker(ctx, func(c *Conn) error {
		var statement duckdb.PreparedStatement
		defer duckdb.DestroyPrepare(&statement)
		query := Arg{Name: "1", Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: sql}}
		if err := c.prepareWith(ctx, "FROM system.main.query($1)", []Arg{query}, &statement); err != nil {
			return err
		}
		return c.interruptible(ctx, func() error {
			return s.fetch(statement, func(result *duckdb.Result) { h.StartAt(result, 0) }, func(chunk duckdb.DataChunk) error { return h.Add(ctx, chunk) })
		})
	})
	if err != nil {
		return Held{}, Unquoted(err)
	}
	return h.Finish(ctx)
}
