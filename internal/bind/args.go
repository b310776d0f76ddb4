package bind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// checkArgs makes sure that each argument is a value of its type, for a parameter of its own.
func checkArgs(sql string, args []duck.Arg) error {
	if len(args) == 0 {
		return nil
	}
	open := map[string]bool{}
	for _, name := range sqlparse.Parameters(sql) {
		open[name] = true
	}
	for _, a := range args {
		switch awaited, known := open[sqltext.Fold(a.Name)]; {
		case !known:
			return fmt.Errorf("the statement has no parameter $%s", a.Name)
		case !awaited:
			return fmt.Errorf("parameter $%s is given two values", a.Name)
		case a.Type.Kind == plan.Decimal && (a.Type.Scale < 0 || a.Type.Precision < max(1, a.Type.Scale) || a.Type.Precision > 38):
			return fmt.Errorf("parameter $%s: there is no type %s", a.Name, a.Type)
		}
		open[sqltext.Fold(a.Name)] = false
		for _, v := range a.Values() {
			if a.Type.Kind == plan.Varchar && !utf8.ValidString(v.Text) {
				return fmt.Errorf("parameter $%s is not UTF-8: give bytes as a BLOB", a.Name)
			}
			if v.Int == nil {
				continue
			}
			if least, greatest := a.Type.Limits(); v.Int.Cmp(least) < 0 || v.Int.Cmp(greatest) > 0 {
				return fmt.Errorf("parameter $%s is out of the range of %s", a.Name, a.Type)
			}
		}
	}
	return nil
}

// argSQL spells an argument as a constant.
func argSQL(a duck.Arg) string {
	switch {
	case a.Type.Kind == "":
		return "NULL"
	case a.List != nil:
		return fmt.Sprintf("CAST([%s] AS %s[])", sqltext.Commas(each.Of(a.List, func(v plan.Value) string { return argSQL(duck.Arg{Type: a.Type, Value: v}) })), a.Type)
	case a.Type.Kind == plan.Varchar:
		return sqltext.Text(a.Value.Text)
	case a.Type.Numeric() && a.Type.Exact() && a.Type.Scale == 0:
		return plansql.Cast(a.Value.Int.String(), a.Type)
	}
	return plansql.Cast(plansql.Literal(a.Value, a.Type), a.Type)
}

// respell returns a statement's arguments with text for each that has a spelling and is in the place of text,
// or nil if none is. DuckDB would otherwise cast the text that it is compared with, and so take 1.10 for '1.1'.
func (s binder) respell(ctx context.Context, statement *Statement) (args []duck.Arg) {
	if !slices.ContainsFunc(statement.args, func(a duck.Arg) bool { return a.Spelling != "" }) {
		return nil
	}
	textual, err := catalog.WithPaths(ctx, s.Session, statement.paths, func() ([]bool, error) { return s.TakesText(ctx, statement.safe, statement.args) })
	if err != nil {
		statement.Reason = err // running it fails in the same way
		return nil
	}
	for i, a := range statement.args {
		if a.Spelling == "" || !textual[i] {
			continue
		}
		if args == nil {
			args = slices.Clone(statement.args)
		}
		args[i] = duck.Arg{Name: a.Name, Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: a.Spelling}}
	}
	return args
}

// constants returns the parse of each argument as a constant, by its name in lower case.
func (s binder) constants(ctx context.Context, args []duck.Arg) (map[string]sqlparse.Node, error) {
	values := map[string]sqlparse.Node{}
	if len(args) == 0 {
		return values, nil
	}
	sql := "SELECT " + sqltext.Commas(each.Of(args, argSQL))
	if _, err := sqlparse.BoundedTokens(sql); err != nil {
		return nil, fmt.Errorf("with its parameters' values, %w", err)
	}
	q, err := s.parse(ctx, sql)
	for i, value := range q.root.List("select_list") {
		values[sqltext.Fold(args[i].Name)] = value
	}
	return values, err
}

// executed returns the statement that an EXECUTE runs, and the parse of each argument.
func (s binder) executed(ctx context.Context, sql string, tokens []sqlparse.Token) (body string, values map[string]sqlparse.Node, err error) {
	if body, err = s.PreparedSQL(ctx, tokens[1].Unquoted()); body == "" {
		return "", nil, errors.Join(err, errNotSelect)
	}
	values = map[string]sqlparse.Node{}
	if len(tokens) == 2 {
		return body, values, nil
	}
	call, err := s.parse(ctx, "SELECT f"+sql[tokens[2].Start:])
	if err != nil {
		return "", nil, err
	}
	for i, arg := range call.root.List("select_list")[0].List("arguments") {
		name, value := arg.Text("name"), arg.Child("expression")
		if name == "" {
			name = strconv.Itoa(i + 1)
		}
		// DuckDB evaluates an argument once, and apart from the query. To be the same within it, an
		// argument must be made of literals, and keep its own type unless it is one.
		if !value.Has(func(n sqlparse.Node) bool {
			return sqlparse.OfClass("COLUMN_REF", "SUBQUERY", "PARAMETER")(n) || slices.Contains(bound.Volatile, n.Text("function_name")) || n.Text("function_name") == "getvariable"
		}) {
			value["alias"], values[sqltext.Fold(name)] = "", value
		}
	}
	return body, values, nil
}
