package confine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

var (
	// tableFunctions make rows from their arguments, or list names and types.
	tableFunctions = []string{
		"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree", "test_all_types", "pg_timezone_names",
		"icu_calendar_names", "pragma_version", "duckdb_keywords", "duckdb_functions", "duckdb_types", "duckdb_schemas", "duckdb_columns",
	}
	// systemViews are those of information_schema that show no SQL, and so no paths.
	systemViews = []string{
		"schemata", "tables", "columns", "character_sets", "table_constraints", "key_column_usage", "referential_constraints", "constraint_column_usage",
	}
	// barredFunctions read the engine's state or bind SQL of their own. A test holds the list to the linked DuckDB.
	barredFunctions = []string{
		"current_setting", "getenv", "current_query", "json_serialize_plan", "write_log", "nextval", "setval", "currval",
		"pg_get_viewdef", "pg_get_constraintdef", "get_block_size", "to_aggregate_state",
	}
	// systemPrefixes begin the names of all the system's views that need no schema.
	systemPrefixes = []string{"duckdb_", "ducksplit_", "pg_", "pragma_", "sqlite_", "__"}
	queryNodes     = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
)

// isPlain reports whether a name can be neither a path nor one of the system's views. It then stands
// for a CTE, a table or a view, or for nothing.
func isPlain(name string) bool {
	return !strings.ContainsAny(name, `./\`) && !IsPast(name) && !slices.ContainsFunc(systemPrefixes, func(prefix string) bool { return strings.HasPrefix(sqltext.Fold(name), prefix) })
}

// errPast keeps clients from the rows and the tables that have been deleted from a lake.
var errPast = forbid("reading an earlier snapshot", "it reads the tables as they are served")

// IsPast reports whether a name is such as the engine gives a table of an earlier snapshot.
func IsPast(name string) bool { return strings.Contains(sqltext.Fold(name), " at snapshot ") }

func checkQuery(ctx context.Context, db Database, sql string) error {
	tokens, err := sqlparse.BoundedTokens(sql)
	if err != nil {
		return fmt.Errorf("the statement is too large to check, and so %w: %w", ErrForbidden, err)
	} else if len(tokens) == 0 {
		return errors.New("the statement ends where a query should start")
	}
	text, err := db.Parse(ctx, sql)
	if err != nil {
		return err
	}
	var parsed sqlparse.Node
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return fmt.Errorf("the statement cannot be checked, and so is %w: %w", ErrForbidden, err)
	}
	switch {
	case parsed.Text("error_type") == "parser":
		return errors.New("Parser Error: " + parsed.Text("error_message"))
	case len(parsed.List("statements")) == 1:
	case tokens[0].Is("SELECT", "FROM") && parsed.Text("error_message") != "" && !strings.HasPrefix(parsed.Text("error_message"), "Only SELECT"):
		return errors.New(parsed.Text("error_message"))
	case tokens[0].Is("SELECT", "FROM", "WITH", "PIVOT", "(") && slices.ContainsFunc(tokens, func(t sqlparse.Token) bool { return t.Is("PIVOT", "PIVOT_WIDER") }):
		return forbid("a PIVOT that finds its own columns", "list them, as in ON year IN (2024, 2025)")
	default:
		return forbid(strings.ToUpper(fmt.Sprintf("%.20s", tokens[0].Text)), forms)
	}
	parsed.Has(func(n sqlparse.Node) bool {
		if refusal := checkNode(ctx, db, n); refusal != nil {
			err = refusal
		}
		return err != nil
	})
	// The engine finds paths by the words alone, and takes a string for a folder if there is one of that name.
	for _, table := range sqlparse.TableNames(sql) {
		if err == nil && table.First.IsString() {
			err = forbid("reading "+table.First.Text, "it reads only tables, by their names")
		} else if err == nil && (table.Past || IsPast(table.First.Text)) {
			err = errPast
		} else if err == nil && len(table.Path) == 1 {
			err = checkTable(ctx, db, table.Path)
		}
	}
	return err
}

func checkNode(ctx context.Context, db Database, n sqlparse.Node) error {
	switch kind := n.Kind(); {
	case n.Child("at_clause") != nil:
		return errPast
	case kind == "BASE_TABLE":
		return checkTable(ctx, db, n.Child("qualified_name").Texts("path"))
	case kind == "TABLE_FUNCTION":
		if name := n.Child("function").Text("function_name"); !sqlparse.Among(name, tableFunctions...) {
			return forbid("the table function "+name, "it reads only tables, by their names")
		}
	case kind == "SHOW_REF":
		if n.Child("query") == nil && !sqlparse.Among(n.Text("show_type"), "SHOW_SPECIAL", "SHOW_FROM") {
			return forbid("SHOW of a name", "use DESCRIBE, or SHOW TABLES")
		}
	case strings.HasSuffix(kind, "_NODE") && !slices.Contains(queryNodes, kind):
		return forbid(strings.TrimSuffix(kind, "_QUERY_NODE"), forms)
	}
	name := sqltext.Fold(n.Text("function_name"))
	if args := n.List("arguments"); name == "current_setting" && len(args) == 1 && len(n.Child("qualified_name").Texts("path")) == 1 {
		if arg := args[0].Child("expression"); arg.Text("class") == "CONSTANT" && sqlparse.Among(arg.Child("literal").Text("text"), settings...) {
			return nil
		}
	}
	if slices.Contains(barredFunctions, name) || strings.HasPrefix(name, "ducksplit_") || strings.HasPrefix(name, "__internal") {
		return forbid("the function "+name, "it reads only tables, and its own settings")
	}
	return nil
}

// checkTable gives the same refusal whether or not there is such a file.
func checkTable(ctx context.Context, db Database, path []string) error {
	if slices.ContainsFunc(path, IsPast) {
		return errPast
	}
	last := len(path) - 1
	if last == 0 && isPlain(path[0]) ||
		(last == 1 || last == 2 && sqlparse.Among(path[0], "system", "memory")) && sqltext.SameName(path[last-1], "information_schema") && sqlparse.Among(path[last], systemViews...) {
		return nil
	}
	if last >= 0 {
		if shared, err := db.Shares(ctx, path); shared || err != nil {
			return err
		}
	}
	return forbid("reading "+sqltext.Name(strings.Join(path, ".")), "SHOW TABLES lists what it can read, and a temporary table is named without a schema")
}
