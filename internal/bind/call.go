package bind

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// This file reads a call of read_parquet.

func readsParquet(table sqlparse.Node) bool {
	name := sqltext.Fold(table.Child("function").Text("function_name"))
	return name == "read_parquet" || name == "parquet_scan"
}

func callReference(sql string, tokens []sqlparse.Token, table sqlparse.Node) (reference, bool) {
	call := table.Child("function")
	name, args := sqltext.Fold(call.Text("function_name")), call.List("arguments")
	if !readsParquet(table) || !tokens[0].Is(name) || len(args) == 0 || sqlparse.Closing(tokens) < 0 {
		return reference{}, false
	}
	tokens = tokens[:sqlparse.Closing(tokens)+1]
	ref := reference{start: tokens[0].Start, end: tokens[len(tokens)-1].End(), alias: " AS " + name}
	if table.Text("with_ordinality") == "WITH_ORDINALITY" {
		return ref, true
	}
	if !slices.ContainsFunc(tokens, func(t sqlparse.Token) bool { return t.Is("can_have_nan") }) {
		ref.safe = fmt.Sprintf("%s, %s)", sql[ref.start:tokens[len(tokens)-2].End()], duck.CanHaveNaN)
	}
	if options, spelt, followed := parquetOptions(args[1:]); followed {
		ref.paths, ref.options = stringsOf(args[0].Child("expression")), options
		ref.relation = duck.ReadParquetGlobs(each.Of(ref.paths, catalog.Pattern), spelt...)
		ref.described = slices.ContainsFunc(spelt, func(option string) bool {
			return option != "binary_as_string = true" && !strings.HasSuffix(option, " = false")
		})
	}
	return ref, true
}

// parquetOptions returns what a call's options mean to the arms, and the SQL of all but can_have_nan. It reports
// whether the arms can follow them all.
//
// The arms need not know of those that only add columns, since a plan gets no device unless every file has each of its columns.
func parquetOptions(args []sqlparse.Node) (options catalog.ParquetOptions, spelt []string, followed bool) {
	for _, arg := range args {
		name, literal := namedLiteral(arg)
		on, err := strconv.ParseBool(literal.Text("text"))
		switch {
		case sqlparse.Among(name, "compression", "prefetch_strategy") && literal.Text("kind") == "STRING":
			spelt = append(spelt, name+" = "+sqltext.Text(literal.Text("text")))
			continue
		case err != nil, name == "filename" && literal.Text("kind") == "STRING": // which names the column
			return options, nil, false
		case name == "can_have_nan":
			continue
		case name == "hive_partitioning":
			options.Flat = !on
		case name == "binary_as_string":
			options.BinaryAsString = on
		case name == "union_by_name":
			options.UnionByName = on
		case name == "filename":
			options.Filename = on
		case name == "hive_types_autocast" && on, sqlparse.Among(name, "file_row_number", "allow_empty"):
		default:
			return options, nil, false
		}
		spelt = append(spelt, fmt.Sprint(name, " = ", on))
	}
	return options, spelt, true
}

// namedLiteral returns the folded name of an argument, and its value if that is a literal.
func namedLiteral(arg sqlparse.Node) (name string, literal sqlparse.Node) {
	name, value := arg.Text("name"), arg.Child("expression")
	if name == "" && value.Kind() == "COMPARE_EQUAL" {
		name, value = strings.Join(value.Child("left").Texts("column_names"), "."), value.Child("right")
	}
	if sqlparse.OfClass("CAST")(value) { // as DuckDB prints true
		value = value.Child("child")
	}
	return sqltext.Fold(name), value.Child("literal")
}

// stringsOf returns the strings that a literal, or a list of them, holds.
func stringsOf(e sqlparse.Node) (texts []string) {
	items := []sqlparse.Node{e}
	if e.Text("function_name") == "list_value" {
		items = each.Of(e.List("arguments"), func(arg sqlparse.Node) sqlparse.Node { return arg.Child("expression") })
	}
	for _, item := range items {
		if item.Child("literal").Text("kind") != "STRING" {
			return nil
		}
		texts = append(texts, item.Child("literal").Text("text"))
	}
	return texts
}
