package bind

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
)

var asksTypes = regexp.MustCompile(`(?i)^\s*(desc|show)\b|\bdescribe\b|typeof\s*\(`)

// PrepareText readies the text that a statement reads, and reports whether it must then be bound again.
// One that writes, or is in a transaction, cannot be tried twice, so for that no row is left unseen. Nor is one
// for a statement that asks for types or may stop early, whose answer would then depend on where a value stands.
// The exception is a peek at a large file, which computes nothing from a type.
func (statement *Statement) PrepareText(ctx context.Context, use catalog.TextUse) (rebind bool, err error) {
	if len(statement.texts) == 0 {
		return false, nil
	}
	return withBinder(ctx, statement.db, func(s binder) (bool, error) {
		for _, d := range statement.texts {
			planned := slices.ContainsFunc(statement.plans(), func(st *Statement) bool {
				return st.Plan != nil && st.dataset == d
			})
			whole := use.Whole || !statement.Query || s.Transacting() || asksTypes.MatchString(statement.text)
			peeks := statement.peeks && !whole
			whole = whole || peeks || d.Sampled() && s.mayStopEarly(ctx, statement)
			if err := s.PrepareText(ctx, d, catalog.TextUse{Split: use.Split && planned, Again: use.Again, Whole: whole, Peeks: peeks}); err != nil {
				return false, err
			}
		}
		return s.Epoch() != statement.epoch, ctx.Err()
	})
}

// operator is a step of DuckDB's plan.
type operator struct {
	Name     string     `json:"name"`
	Children []operator `json:"children"`
}

// blocking are the operators that read all their input before they return a row.
var blocking = []string{"HASH_GROUP_BY", "PERFECT_HASH_GROUP_BY", "UNGROUPED_AGGREGATE", "ORDER_BY", "TOP_N", "WINDOW"}

// stopsEarly reports whether some scan of text may end before its last row, or has been planned away.
func (o operator) stopsEarly(limited bool) bool {
	limited = strings.HasSuffix(o.Name, "LIMIT") || limited && !slices.Contains(blocking, o.Name)
	return o.Name == "EMPTY_RESULT" || limited && o.Name == "READ_CSV" ||
		slices.ContainsFunc(o.Children, func(child operator) bool { return child.stopsEarly(limited) })
}

// mayStopEarly asks DuckDB's plan, which shows the limits in views and subqueries too. A statement that has none may.
func (s binder) mayStopEarly(ctx context.Context, statement *Statement) bool {
	rows, err := catalog.WithPaths(ctx, s.Session, statement.paths, func() (*duck.Rows, error) {
		return s.QueryWith(ctx, "EXPLAIN (FORMAT json) "+statement.safe, statement.args)
	})
	defer rows.Release()
	var root operator
	return err != nil || json.Unmarshal([]byte(rows.Texts()[0][1]), &root.Children) != nil || root.stopsEarly(false)
}

// Reinfer looks at every row of the text whose sample may have caused a query's failure. It returns nil
// if the query is worth binding and running again, and otherwise the error to report.
func (statement *Statement) Reinfer(ctx context.Context, failure error) error {
	if len(statement.texts) == 0 || !statement.Query {
		return failure
	}
	return statement.db.WithSession(ctx, func(s *catalog.Session) error { return s.Reinfer(ctx, statement.texts, failure) })
}
