package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// leaves marks the tables in a query's text, so that they can be found in its plan. Files get a placeholder. Any other
// relation stays as it is within its mark, and DuckDB will read it.
type leaves struct {
	binder binder
	query  query
	refs   []reference
	// all are in the order of the text, and each has its index for its number.
	all     []*leaf
	byTable map[*planner.Table]*leaf
	// bindsAlone reports whether DuckDB can bind some SQL, and shadows holds the names of CTEs.
	bindsAlone func(sql string) bool
	shadows    map[string]bool
}

type leaf struct {
	reference
	name string
	// table is set from the start for files.
	table  *planner.Table
	origin *catalog.Origin
	// computed says that the planner has left it to DuckDB.
	subquery, computed bool
	// unlocated says why there is no origin.
	unlocated error
}

// guessedRows stands for the size of a table that has no footers.
const guessedRows = 1000

var errOnlyDuckDB = errors.New("only DuckDB reads its table")

func (c *composer) findLeaves(ctx context.Context, q query, refs []reference) (*leaves, error) {
	l := &leaves{binder: c.binder, query: q, refs: refs, byTable: map[*planner.Table]*leaf{}, shadows: c.shadows}
	l.bindsAlone = func(sql string) bool {
		_, err := c.boundPlan(ctx, "FROM "+sql)
		return err == nil
	}
	tokens := slices.Collect(sqlparse.Lex(q.sql))
	var err error
	q.root.EachTable(nil, func(table sqlparse.Node, scope *sqlparse.CTE) {
		if scope.Named(table) != nil || slices.ContainsFunc(l.all, func(other *leaf) bool { return other.start == table.Location() }) {
			return
		}
		found, unreadable := leafAt(tokens, table, refs)
		l.all, err = append(l.all, found), cmp.Or(err, unreadable)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(l.all, func(a, b *leaf) int { return cmp.Compare(a.start, b.start) })
	texts, err := c.WithDefinitions(ctx, l.withoutFiles())
	if err != nil {
		return nil, err
	}
	for _, table := range l.all { // so that they are opened side by side
		if table.relation == "" {
			continue
		}
		var located Statement
		if table.unlocated, err = c.locate(ctx, &located, table.reference); located.Origin != nil {
			c.opts.Open(located.Origin)
		}
		table.origin, table.unlocated = located.Origin, cmp.Or(err, table.unlocated)
	}
	for _, table := range l.all {
		if table.relation == "" && c.DB.External() {
			return nil, fmt.Errorf("the query joins %s, which only its own connection can read", table.name)
		} else if table.relation == "" {
			continue
		}
		if err := l.describe(ctx, table, texts); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// leafAt returns the leaf for a table's name or a table function.
func leafAt(tokens []sqlparse.Token, table sqlparse.Node, refs []reference) (*leaf, error) {
	path, function := table.Child("qualified_name").Texts("path"), table.Child("function").Text("function_name")
	found := &leaf{name: cmp.Or(table.Text("alias"), strings.Join(path, "."), function), unlocated: errOnlyDuckDB}
	if i := slices.IndexFunc(refs, func(ref reference) bool { return ref.start == table.Location() }); i >= 0 {
		found.reference = refs[i]
		return found, nil
	}
	first, _ := slices.BinarySearchFunc(tokens, table.Location(), func(t sqlparse.Token, start int) int { return cmp.Compare(t.Start, start) })
	tokens, own := tokens[first:], function
	length := sqlparse.Closing(tokens) + 1
	if function == "" {
		length, own = 2*len(path)-1, path[len(path)-1]
	}
	if length < 1 || length > len(tokens) || table["at_clause"] != nil || table.Text("with_ordinality") == "WITH_ORDINALITY" ||
		!strings.HasPrefix(sqltext.Fold(strings.Join(each.Of(tokens[:length], sqlparse.Token.Unquoted), "")), sqltext.Fold(strings.Join(path, ".")+function)) {
		return found, fmt.Errorf("the query reads %s in a way that only DuckDB follows", found.name)
	}
	if found.start, found.end = tokens[0].Start, tokens[length-1].End(); table.Text("alias") == "" {
		found.alias = " AS " + sqltext.Name(own)
	}
	return found, nil
}

// withoutFiles returns the query's text without what names its files.
func (l *leaves) withoutFiles() string {
	return safeText(l.query.sql, each.Of(l.refs, func(ref reference) reference {
		ref.safe = tableMark
		return ref
	}))
}

// describe gives files their columns, and their footers' statistics.
func (l *leaves) describe(ctx context.Context, table *leaf, texts []string) error {
	used := func(columns []plan.Column) []plan.Column {
		return namedColumns(l.query.root, texts, columns, joinUsesUnnamed)
	}
	columns, err := l.binder.columns(ctx, table.reference, table.origin, true, used)
	if err := cmp.Or(err, catalog.CheckVirtual(texts[0], columns)); err != nil {
		return err
	}
	table.table = &planner.Table{Name: table.name, Columns: used(columns), Rows: guessedRows}
	if l.byTable[table.table] = table; table.origin == nil {
		return nil
	}
	table.table.Identity = table.origin.Key()
	if opened, err := l.binder.opts.Open(table.origin)(); err == nil {
		table.table.Rows, table.table.Statistics = opened.Rows(), &footers{opened, map[string]plan.Bounds{}}
	}
	return nil
}

// footers is planner.Statistics.
type footers struct {
	*source.Table
	bounds map[string]plan.Bounds
}

func (f *footers) Bounds(column string) plan.Bounds {
	if _, known := f.bounds[column]; !known {
		shape, _ := f.Shape(column, true) // which has no bounds after an error
		f.bounds[column] = shape.Bounds()
	}
	return f.bounds[column]
}

// addSubqueries marks every query in brackets too, and reports whether there is any.
func (l *leaves) addSubqueries() bool {
	tokens, tables := slices.Collect(sqlparse.Lex(l.query.sql)), len(l.all)
	for i := 0; i+1 < len(tokens) && !l.binder.DB.External(); i++ {
		if tokens[i].Is("(") && tokens[i+1].Is("SELECT", "FROM", "WITH", "VALUES", "(") && opensQuery(tokens[i:]) {
			last := tokens[i+sqlparse.Closing(tokens[i:])]
			l.all = append(l.all, &leaf{reference: reference{start: tokens[i].Start, end: last.End()}, name: "a subquery", subquery: true, unlocated: errOnlyDuckDB})
		}
	}
	slices.SortFunc(l.all, func(a, b *leaf) int { return cmp.Compare(a.start, b.start) })
	return len(l.all) > tables
}

// opensQuery reports whether a bracket holds a query, which may start with an operand of a set operation in brackets of its own.
func opensQuery(tokens []sqlparse.Token) bool {
	if !tokens[1].Is("(") {
		return tokens[1].Is("SELECT", "FROM", "WITH", "VALUES")
	}
	return opensQuery(tokens[1:]) && tokens[2+sqlparse.Closing(tokens[1:])].Is("UNION", "EXCEPT", "INTERSECT")
}

// marked returns some of the query's text, with a mark for each leaf that starts within it.
func (l *leaves) marked(from, to int) string {
	var text strings.Builder
	for number, table := range l.all {
		if table.start < from || table.start >= to {
			continue
		}
		columns, relation := "*", l.query.sql[table.start:table.start+1]+l.marked(table.start+1, table.end)
		if table.relation != "" { // DuckDB would plan a subquery otherwise if it knew of only one row
			columns, relation = placeholderColumns(table.table.Columns), "system.main.range(2)"
		}
		text.WriteString(l.query.sql[from:table.start] + " " + bound.Mark(columns, relation, number) + table.alias + " ")
		from = table.end
	}
	return text.String() + l.query.sql[from:to]
}

// Table is for bound.Leaves.
func (l *leaves) Table(number int, types []plan.Type, unreadable bool) *planner.Table {
	if number >= len(l.all) {
		return nil
	}
	table := l.all[number]
	if table.relation != "" {
		return table.table
	}
	if table.subquery && (!unreadable || !l.standsAlone(table)) {
		return nil
	}
	var within []reference
	for _, ref := range l.refs {
		if table.start <= ref.start && ref.end <= table.end {
			ref.start, ref.end = ref.start-table.start, ref.end-table.start
			within = append(within, ref)
		}
	}
	table.computed = true
	return l.onDuckDB(computedTable(table.name, types), safeText(l.query.sql[table.start:table.end], within))
}

// standsAlone reports whether a subquery means the same outside the query.
func (l *leaves) standsAlone(table *leaf) bool {
	sql := l.query.sql[table.start:table.end]
	return !slices.ContainsFunc(sqlparse.TableNames(sql), func(name sqlparse.TableName) bool {
		return l.shadows[sqltext.Fold(strings.Join(name.Path, "."))]
	}) && l.bindsAlone(l.marked(table.start, table.end))
}

// Empty is for bound.Leaves.
func (l *leaves) Empty(types []plan.Type) *planner.Table {
	table := emptyTable(types)
	return l.onDuckDB(table, "(SELECT "+placeholderColumns(table.Columns)+" WHERE false)")
}

// onDuckDB gives a table the relation that DuckDB reads for it.
func (l *leaves) onDuckDB(table *planner.Table, relation string) *planner.Table {
	names := sqltext.Numbered(len(table.Columns), sqltext.ColumnName)
	relation = fmt.Sprintf("(SELECT * FROM %s) %s(%s)", relation, sqltext.Input, sqltext.Commas(names))
	l.byTable[table] = &leaf{reference: reference{relation: relation}, unlocated: errOnlyDuckDB}
	return table
}

func computedTable(name string, types []plan.Type) *planner.Table {
	table := &planner.Table{Name: name, Rows: guessedRows}
	for i, t := range types {
		table.Columns = append(table.Columns, plan.Column{Name: sqltext.ColumnName(i), Type: t})
	}
	return table
}

func emptyTable(types []plan.Type) *planner.Table {
	table := computedTable("no rows", types)
	table.Rows = 0
	return table
}
