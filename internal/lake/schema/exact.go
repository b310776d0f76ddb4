package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A value must read the same from the catalog and from a file. DuckDB's Parquet writer changes some, and
// its dictionaries keep only one of those that compare equal.

// anywhere returns the condition that a value, or one that is nested in it, meets that which test gives
// for its type. Either gives nothing if no value can.
func (t Type) anywhere(expr string, test func(t Type, expr string) string) string {
	inList := func(list string, element Type) string {
		if condition := element.anywhere("e", test); condition != "" {
			return fmt.Sprintf("list_contains(list_transform(%s, lambda e: %s), true)", list, condition)
		}
		return ""
	}
	switch t.Name {
	case "list":
		return inList(expr, t.Fields[0].Type)
	case "map":
		return anyOf(inList("map_keys("+expr+")", t.Fields[0].Type), inList("map_values("+expr+")", t.Fields[1].Type))
	case "struct":
		return anyOf(each.Of(t.Fields, func(f Column) string {
			return f.Type.anywhere(fmt.Sprintf("struct_extract(%s, %s)", expr, sqltext.Text(f.Name)), test)
		})...)
	}
	return test(t, expr)
}

// anyOf joins the conditions that are not empty.
func anyOf(conditions ...string) string {
	if conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" }); len(conditions) == 0 {
		return ""
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// has reports whether the type, or one that is nested in it, has one of some names.
func (t Type) has(names ...string) bool {
	return slices.Contains(names, t.Name) || slices.ContainsFunc(t.Fields, func(f Column) bool { return f.Type.has(names...) })
}

// unfileable returns the condition that Parquet would change a value, or nothing if it keeps them all.
func (t Type) unfileable(expr string) string {
	return t.anywhere(expr, func(inner Type, value string) string {
		switch {
		case inner.Name == "interval":
			return fmt.Sprintf("(microsecond(%[1]s) %% 1000 <> 0 OR hour(%[1]s) >= 24 OR contains(CAST(%[1]s AS VARCHAR), '-'))", value)
		case inner.Name == "timetz":
			return "timezone(" + value + ") <> 0"
		case inner.scalar().bits > 64 && len(t.Fields) == 0:
			return fmt.Sprintf("(%s IS NOT NULL AND TRY_CAST(%[1]s AS %s) IS NULL)", value, wideInteger)
		case inner.scalar().bits > 64: // it is written as a double
			return fmt.Sprintf("abs(CAST(%s AS DOUBLE)) >= 9007199254740992", value)
		}
		return ""
	})
}

// UnfileableRow is unfileable for some columns, by Ref.
func UnfileableRow(columns []Column) string {
	return anyOf(each.Of(columns, func(c Column) string { return c.Type.unfileable(c.Ref()) })...)
}

// Inspect fails on rows that Parquet would change. Otherwise it reports whether a column may have values
// that differ and compare equal: intervals, as 2 months and 60 days do, or zeros or NaNs of both signs.
func Inspect(ctx context.Context, scope *duck.Scope, from string, columns []Column) (confusable bool, err error) {
	var mixed, changed []string
	for _, c := range columns {
		confusable = confusable || c.Type.has("interval")
		if condition := c.Type.unfileable(c.Ref()); condition != "" {
			changed = append(changed, fmt.Sprintf("min(CASE WHEN %s THEN %s || CAST(%s AS VARCHAR) END)", condition, sqltext.Text("column "+c.Name+" has "), c.Ref()))
		}
		if c.Type.has("float32", "float64") {
			occurs := func(condition string) string {
				return "bool_or(" + c.Type.anywhere(c.Ref(), func(t Type, value string) string {
					if !t.IsFloat() {
						return ""
					}
					return fmt.Sprintf(condition, value)
				}) + ")"
			}
			for _, value := range []string{"%[1]s = 0", "isnan(%[1]s)"} {
				mixed = append(mixed, occurs("("+value+" AND signbit(%[1]s))")+" AND "+occurs("("+value+" AND NOT signbit(%[1]s))"))
			}
		}
	}
	if mixed == nil && changed == nil {
		return confusable, nil
	}
	found, err := scope.Texts(ctx, fmt.Sprintf("SELECT CAST(%s AS VARCHAR), coalesce(%s) FROM %s",
		anyOf(append(mixed, "false")...), sqltext.Commas(append(changed, "CAST(NULL AS VARCHAR)")), from))
	if err != nil {
		return false, err
	}
	if found[0][1].Valid {
		return false, fmt.Errorf("%s, which Parquet would change; update it to a value that Parquet can hold: %w", found[0][1].String, errors.ErrUnsupported)
	}
	return confusable || found[0][0].String == "true", nil
}

// SameTexts fails unless a file has, to the last sign and digit, the rows that it was written from.
func SameTexts(ctx context.Context, scope *duck.Scope, from, written string, columns []Column) error {
	texts := sqltext.Commas(each.Of(columns, func(c Column) string { return "CAST(" + c.Ref() + " AS VARCHAR)" }))
	lost, err := scope.Texts(ctx, fmt.Sprintf("SELECT '' FROM (SELECT %s FROM %s EXCEPT SELECT %[1]s FROM %[3]s) LIMIT 1", texts, from, written))
	if err == nil && len(lost) > 0 {
		err = fmt.Errorf("an inlined row has a value that Parquet would change: %w", errors.ErrUnsupported)
	}
	return err
}

// Exact returns the SQL by which two values of a type are the same only if they mean the same. That
// is SQL's equality, but for intervals: 2 months and 60 days are equal there, and lead to other dates.
func (t Type) Exact(expr string) string {
	if t.has("interval") {
		return "CAST(" + expr + " AS VARCHAR)"
	}
	return expr
}

// ExactRefs is Refs with each column as Exact gives it.
func ExactRefs(columns []Column) string {
	return sqltext.Commas(each.Of(columns, func(c Column) string { return c.Type.Exact(c.Ref()) }))
}

// SurvivesText returns the condition that the nested values of a row come back from their text, which is
// how the catalog holds them. A NULL among JSON does not, nor a time whose zone's offset has seconds.
func SurvivesText(columns []Column) string {
	conditions := []string{"true"}
	for _, c := range columns {
		if len(c.Type.Fields) > 0 {
			conditions = append(conditions, fmt.Sprintf("(TRY_CAST(CAST(%s AS VARCHAR) AS %s) IS NOT DISTINCT FROM %[1]s)", c.Ref(), c.Type.SQL()))
		}
	}
	return strings.Join(conditions, " AND ")
}
