package bind

import (
	"context"
	"fmt"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// maxStatementBytes is the size beyond which a statement is an error.
const maxStatementBytes = 256 << 20

// maxAttempts bounds the views that are expanded, and the inner queries that are bound.
const maxAttempts = 128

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
