package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/plan"
)

// TableMark stands for the table in the SQL of a Portable.
const TableMark = "ducksplit_table"

// Portable is a query over one table in a form that another process binds to the same plan, with no
// file at hand. Its SQL has views, CTEs and parameters expanded.
type Portable struct {
	SQL     string
	Columns []plan.Column
	// Moments are the constants that take the place of now() and its kin, in the plan's order.
	Moments []*plan.Expr
	// Digest is that of the plan, by which a process knows that it has bound the same.
	Digest string
}

// Surroundings is a query over the results of others: Texts, with those of Parts between them.
type Surroundings struct {
	Texts []string `json:"texts"`
	Parts []int    `json:"parts"`
}

// ErrBindsOtherwise means that a Portable does not give the plan that it did where it was made.
var ErrBindsOtherwise = errors.New("the query binds to another plan here")

// Portable returns a statement that has a plan, but no parts, in that form.
func (db *DB) Portable(ctx context.Context, statement *Statement) (Portable, error) {
	return inSession(ctx, db, false, func(s *session) (Portable, error) {
		p := statement.portable
		q, moments, err := s.planPortable(ctx, p)
		for _, moment := range moments {
			var rows *Rows
			if rows, err = s.query(ctx, "SELECT "+cast(exprSQL(moment), moment.Type)); err != nil {
				break
			}
			constant := &plan.Expr{Op: plan.Constant, Type: moment.Type}
			if moment.Type.Kind == plan.Interval {
				constant.Value = intervalValue(cell(rows.chunks[0], 0, 0, 16))
			} else {
				constant.Value = value(rows.chunks[0], 0, 0, moment.Type)
			}
			rows.Release()
			p.Moments = append(p.Moments, constant)
		}
		if err == nil {
			q, err = s.settlePortable(ctx, q, moments, p.Moments)
		}
		if err == nil {
			p.Digest = digest(q)
		}
		return p, err
	})
}

// BindPortable returns the plan of a query, which need not be trusted: it must be one SELECT that
// reads nothing but its table. The database is an isolated one.
func (db *DB) BindPortable(ctx context.Context, p Portable) (*plan.Query, error) {
	return inSession(ctx, db, false, func(s *session) (*plan.Query, error) {
		// A type is spelt out in the stand-in, and so might be more than a type.
		standIn := standInSQL(p.Columns)
		if err := cmp.Or(s.checkClosed(ctx, standIn), s.checkClosed(ctx, p.SQL, TableMark)); err != nil {
			return nil, err
		}
		sameType := func(a, b plan.Column) bool { return a.Type == b.Type }
		if columns, err := s.columns(ctx, standIn); err != nil || !slices.EqualFunc(columns, p.Columns, sameType) {
			return nil, cmp.Or(unquoted(err), errors.New("the columns' types are not as DuckDB spells them"))
		}
		q, moments, err := s.planPortable(ctx, p)
		if err == nil {
			q, err = s.settlePortable(ctx, q, moments, p.Moments)
		}
		if errors.Is(err, errUnbound) || err == nil && digest(q) != p.Digest {
			return nil, ErrBindsOtherwise
		}
		return q, err
	})
}

// planPortable binds a query, and finds the parts of it that depend on the moment and on no row.
func (s *session) planPortable(ctx context.Context, p Portable) (q *plan.Query, moments []*plan.Expr, err error) {
	marks := slices.DeleteFunc(slices.Collect(lex(p.SQL)), func(t token) bool { return t.text != TableMark })
	if len(marks) != 1 {
		return nil, nil, fmt.Errorf("the query names %s %d times, and must do so once", TableMark, len(marks))
	}
	if q, err = s.plan(ctx, p.SQL, reference{start: marks[0].start, end: marks[0].end()}, p.Columns, true); err != nil {
		return nil, nil, err
	}
	for _, slot := range q.Slots() {
		(*slot).Walk(func(e *plan.Expr) bool {
			momentary := (e.Type.Portable() || e.Type.Kind == plan.Interval) && e.Find(readsClock) != nil &&
				e.Find(func(part *plan.Expr) bool { return part.Op == plan.ColumnRef || part.Op == plan.Opaque }) == nil
			if momentary && !slices.ContainsFunc(moments, e.Same) {
				moments = append(moments, e)
			}
			return !momentary
		})
	}
	return q, moments, nil
}

// settlePortable puts constants in the place of a query's moments, and checks it.
func (s *session) settlePortable(ctx context.Context, q *plan.Query, moments, constants []*plan.Expr) (*plan.Query, error) {
	if !slices.EqualFunc(moments, constants, func(a, b *plan.Expr) bool { return a.Type == b.Type }) {
		return nil, ErrBindsOtherwise
	}
	for _, slot := range q.Slots() {
		*slot = (*slot).Rewrite(func(e *plan.Expr) *plan.Expr {
			if i := slices.IndexFunc(moments, e.Same); i >= 0 {
				return constants[i]
			}
			return nil
		})
		if e := (*slot).Find(func(e *plan.Expr) bool {
			return e.Op == plan.Call && e.Type.Kind != "TIME WITH TIME ZONE" && readsClock(e)
		}); e != nil {
			return nil, fmt.Errorf("%s depends on when and where it runs, so shards would disagree: give its value as a parameter", e.Name)
		}
	}
	var settled Statement
	if early := filterKeysFirst(q); early != nil && s.settle(ctx, &settled, early) == nil {
		return settled.Plan, nil
	}
	err := s.settle(ctx, &settled, q)
	return settled.Plan, err
}

// digest covers all that the partials and the result depend on.
func digest(q *plan.Query) string {
	names := each(q.Outputs, func(output plan.Output) string { return output.Name })
	text := fmt.Appendf(nil, "%q %q %q %q %q %q", Version(), q.Columns, names, whereSQL(q.Filter), partialSQL(q, ""), resultSQL(q, "", q.Partial().Results))
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// generators are the table functions that read nothing.
var generators = []string{"range", "generate_series", "unnest"}

// checkClosed makes sure, without binding it, that some SQL is one query that changes nothing, and
// reads only its own CTEs, generators and the named tables.
func (s *session) checkClosed(ctx context.Context, sql string, tables ...string) error {
	if _, err := boundedTokens(sql); err != nil || strings.ContainsRune(sql, 0) {
		return cmp.Or(err, errNotSelect)
	}
	q, err := s.parse(ctx, sql)
	if err != nil || q.root.has(writes) || q.root.has(func(n node) bool { return n.kind() == "SHOW_REF" }) {
		return cmp.Or(err, errNotSelect)
	}
	q.root.eachTable(nil, func(table node, scope *cte) {
		name, allowed := strings.Join(table.child("qualified_name").texts("path"), "."), tables
		if table.kind() == "TABLE_FUNCTION" {
			name, allowed = strings.ToLower(table.child("function").text("function_name")), generators
		}
		if scope.named(table) == nil && !slices.Contains(allowed, name) {
			err = cmp.Or(err, fmt.Errorf("it also reads %s", name))
		}
	})
	return err
}

// Surroundings returns what surrounds a statement's parts, or nil if it has none.
func (s *Statement) Surroundings() *Surroundings {
	if s.around == nil {
		return nil
	}
	return &Surroundings{s.around.texts, s.around.parts}
}

func (a *Surroundings) query(relations []string) string {
	return (&surroundings{texts: a.Texts, parts: a.Parts}).query(relations)
}

var builtinName = regexp.MustCompile(`\["system","main","(\w+)"\]`)

// BindSurroundings checks that a query, which need not be trusted, depends on nothing but the results
// of its parts. What it returns is the same for two sessions in which the query means the same.
func (db *DB) BindSurroundings(ctx context.Context, a *Surroundings, parts []*plan.Query) (meaning string, err error) {
	sql := a.query(each(parts, func(q *plan.Query) string {
		return "(SELECT " + selectList(each(q.Outputs, func(output plan.Output) string { return cast("NULL", output.Expr.Type) })) + ")"
	}))
	return inSession(ctx, db, false, func(s *session) (string, error) {
		if err := s.checkClosed(ctx, sql); err != nil {
			return "", err
		}
		tree, err := s.boundPlan(ctx, sql)
		if errors.Is(err, errUnbound) {
			return "", ErrBindsOtherwise
		}
		for _, name := range builtinName.FindAllSubmatch(tree, -1) {
			if readsClock(&plan.Expr{Op: plan.Call, Name: string(name[1])}) {
				return "", fmt.Errorf("%s depends on when and where it runs: give its value as a parameter", name[1])
			}
		}
		return string(tree), err
	})
}

// RunSurroundings runs a query that BindSurroundings has passed, on the results of its parts.
func (db *DB) RunSurroundings(ctx context.Context, a *Surroundings, parts []*plan.Query, results []*Rows) (*Rows, error) {
	lent := make([]Part, len(parts))
	for i, q := range parts {
		lent[i] = Part{&Statement{Plan: q}, results[i]}
	}
	return db.Around(ctx, &Statement{Query: true, around: &surroundings{texts: a.Texts, parts: a.Parts}}, lent)
}

// Private reports whether one of the files is a temporary copy that only this process has: of text, of
// a stream, or of the rows in a lake's catalog.
func (o *Origin) Private(file string) bool {
	return o.dataset != nil && o.dataset.folder != "" && filepath.Dir(file) == o.dataset.folder
}

// Texts returns the text files that the rows were copied from.
func (o *Origin) Texts() []string {
	if o.dataset == nil || o.dataset.text == nil {
		return nil
	}
	return o.dataset.files
}
