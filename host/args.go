package host

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/bound"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Arg is the value of a statement's parameter.
//
// DuckDB gets it through a prepared statement. It cannot serialise the plan of one, so for the arms
// the value is also grafted into the parse, as a constant that binds as the parameter does: text
// takes the type that its place needs, and any other value keeps its own.
type Arg struct {
	// Name is a number for ? and $1.
	Name string
	// The zero Type is that of a bare NULL.
	Type  plan.Type
	Value plan.Value
	// List, if not nil, makes the argument a list of values of the Type.
	List []plan.Value
	// Spelling, if not empty, is the argument wherever DuckDB finds that its place needs text.
	Spelling string
}

func (a Arg) values() []plan.Value {
	if a.List != nil {
		return a.List
	}
	return []plan.Value{a.Value}
}

// checkArgs makes sure that each argument is a value of its type, for a parameter of its own.
func checkArgs(sql string, args []Arg) error {
	if len(args) == 0 {
		return nil
	}
	open := map[string]bool{}
	for _, name := range Parameters(sql) {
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
		for _, v := range a.values() {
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

// sql spells the argument as a constant.
func (a Arg) sql() string {
	switch {
	case a.Type.Kind == "":
		return "NULL"
	case a.List != nil:
		return fmt.Sprintf("CAST([%s] AS %s[])", sqltext.Commas(each.Of(a.List, func(v plan.Value) string { return Arg{Type: a.Type, Value: v}.sql() })), a.Type)
	case a.Type.Kind == plan.Varchar:
		return sqltext.Text(a.Value.Text)
	case a.Type.Numeric() && a.Type.Exact() && a.Type.Scale == 0:
		return cast(a.Value.Int.String(), a.Type)
	}
	return cast(literal(a.Value, a.Type), a.Type)
}

// Fingerprint returns text that is the same for two lists of arguments only if they are.
func Fingerprint(args []Arg) string {
	return sqltext.Commas(each.Of(args, func(a Arg) string {
		return fmt.Sprintf("%q %q %v %t %#v", a.Name, a.Spelling, a.Type, a.List != nil, each.Of(a.values(), valueKey))
	}))
}

func valueKey(v plan.Value) string {
	return fmt.Sprint(v.Int, math.Float64bits(v.Float), v.Span, v.Text)
}

func (a Arg) bind(statement duckdb.PreparedStatement) error {
	values := each.Of(a.values(), func(v plan.Value) duckdb.Value { return nativeValue(v, a.Type) })
	if a.List != nil {
		element := logicalType(a.Type)
		defer duckdb.DestroyLogicalType(&element)
		values = append(values, duckdb.CreateListValue(element, values))
	}
	defer func() {
		for i := range values {
			duckdb.DestroyValue(&values[i])
		}
	}()
	var index duckdb.IdxT
	if value := values[len(values)-1]; value.Ptr == nil || duckdb.BindParameterIndex(statement, &index, a.Name) != duckdb.StateSuccess ||
		duckdb.BindValue(statement, index, value) != duckdb.StateSuccess {
		return fmt.Errorf("DuckDB takes no %s for parameter $%s", a.Type, a.Name)
	}
	return nil
}

func nativeValue(v plan.Value, t plan.Type) duckdb.Value {
	var low uint64
	var high int64
	if v.Int != nil {
		low, high = new(big.Int).And(v.Int, new(big.Int).SetUint64(math.MaxUint64)).Uint64(), new(big.Int).Rsh(v.Int, 64).Int64()
	}
	switch t.Kind {
	case plan.Boolean:
		return duckdb.CreateBool(low != 0)
	case plan.Int8:
		return duckdb.CreateInt8(int8(low))
	case plan.Int16:
		return duckdb.CreateInt16(int16(low))
	case plan.Int32:
		return duckdb.CreateInt32(int32(low))
	case plan.Int64:
		return duckdb.CreateInt64(int64(low))
	case plan.Int128:
		return duckdb.CreateHugeInt(duckdb.NewHugeInt(low, high))
	case plan.Uint8:
		return duckdb.CreateUInt8(uint8(low))
	case plan.Uint16:
		return duckdb.CreateUInt16(uint16(low))
	case plan.Uint32:
		return duckdb.CreateUInt32(uint32(low))
	case plan.Uint64:
		return duckdb.CreateUInt64(low)
	case plan.Float:
		return duckdb.CreateFloat(float32(v.Float))
	case plan.Double:
		return duckdb.CreateDouble(v.Float)
	case plan.Decimal:
		return duckdb.CreateDecimal(duckdb.NewDecimal(uint8(t.Precision), uint8(t.Scale), duckdb.NewHugeInt(low, high)))
	case plan.Date:
		return duckdb.CreateDate(duckdb.NewDate(int32(low)))
	case plan.Timestamp:
		return duckdb.CreateTimestamp(duckdb.NewTimestamp(int64(low)))
	case plan.TimestampTZ:
		return duckdb.CreateTimestampTZ(duckdb.NewTimestamp(int64(low)))
	case plan.Interval:
		return duckdb.CreateInterval(duckdb.NewInterval(int32(v.Span.Months), int32(v.Span.Days), v.Span.Micros))
	case plan.Varchar:
		return duckdb.CreateVarcharLength(v.Text, duckdb.IdxT(len(v.Text)))
	case plan.Blob:
		return duckdb.CreateBlob([]byte(v.Text))
	}
	return duckdb.CreateNullValue()
}

// respell returns a statement's arguments with text for each that has a spelling and is in the place of text,
// or nil if none is. DuckDB would otherwise cast the text that it is compared with, and so take 1.10 for '1.1'.
func (s *session) respell(ctx context.Context, statement *Statement) (args []Arg) {
	if !slices.ContainsFunc(statement.args, func(a Arg) bool { return a.Spelling != "" }) {
		return nil
	}
	var prepared duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&prepared)
	if _, err := withPaths(ctx, s, statement, func() (struct{}, error) { return struct{}{}, s.prepare(ctx, statement.safe, &prepared) }); err != nil {
		statement.Reason = err // running it fails in the same way
		return nil
	}
	for i, a := range statement.args {
		var index duckdb.IdxT
		if a.Spelling == "" || duckdb.BindParameterIndex(prepared, &index, a.Name) != duckdb.StateSuccess || duckdb.ParamType(prepared, index) != duckdb.TypeVarchar {
			continue
		}
		if args == nil {
			args = slices.Clone(statement.args)
		}
		args[i] = Arg{Name: a.Name, Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: a.Spelling}}
	}
	return args
}

// constants returns the parse of each argument as a constant, by its name in lower case.
func (s *session) constants(ctx context.Context, args []Arg) (map[string]node, error) {
	values := map[string]node{}
	if len(args) == 0 {
		return values, nil
	}
	sql := "SELECT " + sqltext.Commas(each.Of(args, Arg.sql))
	if _, err := boundedTokens(sql); err != nil {
		return nil, fmt.Errorf("with its parameters' values, %w", err)
	}
	q, err := s.parse(ctx, sql)
	for i, value := range q.root.list("select_list") {
		values[sqltext.Fold(args[i].Name)] = value
	}
	return values, err
}

// preparedSQL returns the statement that has been prepared under a name, or nothing.
func (s *session) preparedSQL(ctx context.Context, name string) (string, error) {
	rows, err := s.texts(ctx, "SELECT statement, name FROM system.main.duckdb_prepared_statements()")
	if i := slices.IndexFunc(rows, func(row []string) bool { return sqltext.SameName(row[1], name) }); i >= 0 {
		return rows[i][0], nil
	}
	return "", err
}

// executed returns the statement that an EXECUTE runs, and the parse of each argument.
func (s *session) executed(ctx context.Context, sql string, tokens []token) (body string, values map[string]node, err error) {
	if body, err = s.preparedSQL(ctx, tokens[1].unquoted()); body == "" {
		return "", nil, errors.Join(err, errNotSelect)
	}
	values = map[string]node{}
	if len(tokens) == 2 {
		return body, values, nil
	}
	call, err := s.parse(ctx, "SELECT f"+sql[tokens[2].start:])
	if err != nil {
		return "", nil, err
	}
	for i, arg := range call.root.list("select_list")[0].list("arguments") {
		name, value := arg.text("name"), arg.child("expression")
		if name == "" {
			name = strconv.Itoa(i + 1)
		}
		// DuckDB evaluates an argument once, and apart from the query. To be the same within it, an
		// argument must be made of literals, and keep its own type unless it is one.
		if !value.has(func(n node) bool {
			return ofClass("COLUMN_REF", "SUBQUERY", "PARAMETER")(n) || slices.Contains(bound.Volatile, n.text("function_name")) || n.text("function_name") == "getvariable"
		}) {
			value["alias"], values[sqltext.Fold(name)] = "", value
		}
	}
	return body, values, nil
}
