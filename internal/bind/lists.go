package bind

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// DuckDB takes 10 µs to parse each item of a list, and a binding has it parse a query three to six times. So in
// what DuckDB is given, a long list of strings after IN has only its first item, and a mark for the others.
// Parses hold those marks. Every text and every plan has the items again.

// minLongList is the number of items from which a list is long. Their text then has room for a mark.
const minLongList = 64

// longLists holds the items that each mark of one binding stands for.
type longLists struct {
	// prefix starts every mark, and is in no statement.
	prefix string
	items  [][]string
}

func (l *longLists) mark(i int) string { return fmt.Sprintf("%s%d.", l.prefix, i) }

// condense returns SQL with marks for its long lists, and those marks' numbers. All else stays at its offset.
func (l *longLists) condense(sql string) (condensed string, marks []int) {
	if len(sql) < 3*minLongList || !utf8.ValidString(sql) {
		return sql, nil
	}
	var short strings.Builder
	done := 0
	for c := sqlparse.NewCursor(sql); c.More(); {
		t := c.Next()
		if t.Is("PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER") { // whose IN names columns
			return sql, nil
		}
		if !t.Is("IN") || !c.Accept("(") {
			continue
		}
		if list := stringList(c); len(list) >= minLongList {
			number, start, end := l.number(each.Of(list[1:], sqlparse.Token.Unquoted)), list[1].Start, list[len(list)-1].End()
			mark := sqltext.Text(l.mark(number))
			short.WriteString(sql[done:start] + mark + strings.Repeat(" ", end-start-len(mark)))
			done, marks = end, append(marks, number)
		}
	}
	return short.String() + sql[done:], marks
}

// stringList returns the strings up to the next closing bracket, or nil if there is more than those and commas.
func stringList(c sqlparse.Cursor) (list []sqlparse.Token) {
	for more := true; more; more = c.Accept(",") {
		if list = append(list, c.Next()); !list[len(list)-1].IsString() {
			return nil
		}
	}
	if !c.Accept(")") {
		return nil
	}
	return list
}

// number gives equal lists the same mark, so that their parses are alike.
func (l *longLists) number(items []string) int {
	if i := slices.IndexFunc(l.items, func(other []string) bool { return slices.Equal(items, other) }); i >= 0 {
		return i
	}
	if l.prefix == "" {
		l.prefix = rand.Text()
	}
	l.items = append(l.items, items)
	return len(l.items) - 1
}

// restore puts the items in the marks' places, in text that DuckDB has printed, and as it would print them.
func (l *longLists) restore(text string) string {
	for i, items := range l.items {
		if mark := sqltext.Text(l.mark(i)); strings.Contains(text, mark) {
			text = strings.ReplaceAll(text, mark, sqltext.Commas(each.Of(items, sqltext.Text)))
		}
	}
	return text
}

// expand puts the items in the marks' places in a plan. It returns nil unless each mark is there, and just as
// it was written, since DuckDB's binder may cast the items of a list, collate them, or evaluate the whole test.
func (l *longLists) expand(q *plan.Query, marks []int) *plan.Query {
	isMark := func(e *plan.Expr) bool { return e.Op == plan.Constant && strings.HasPrefix(e.Value.Text, l.prefix) }
	found := map[int]bool{}
	var expand func(e *plan.Expr) *plan.Expr
	expand = func(e *plan.Expr) *plan.Expr {
		if e.Op != plan.In || len(e.Args) != 3 || !isMark(e.Args[2]) || e.Args[2].Type.Kind != plan.Varchar {
			return nil
		}
		at := slices.IndexFunc(marks, func(number int) bool { return l.mark(number) == e.Args[2].Value.Text })
		if at < 0 {
			return nil
		}
		found[marks[at]] = true
		items := each.Of(l.items[marks[at]], func(item string) *plan.Expr { return plan.Literal(e.Args[2].Type, plan.Value{Text: item}) })
		return plan.Test(plan.In, append([]*plan.Expr{e.Args[0].Rewrite(expand), e.Args[1]}, items...)...)
	}
	rewrite := func(e *plan.Expr) *plan.Expr { return e.Rewrite(expand) }
	if q = q.Map(rewrite, rewrite); q.Find(isMark) != nil || slices.ContainsFunc(marks, func(number int) bool { return !found[number] }) {
		return nil
	}
	return q
}
