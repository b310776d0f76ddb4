package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// syntax is the part of DuckDB's parse of a statement that says which tables it reads.
type syntax struct {
	Error      bool
	Statements []struct {
		Node struct {
			Type   string
			CTEs   struct{ Map []json.RawMessage } `json:"cte_map"`
			From   tableSyntax                     `json:"from_table"`
			Sample json.RawMessage
		}
	}
}

type tableSyntax struct {
	Type     string
	Alias    string
	Location uint64                  `json:"query_location"`
	Name     struct{ Path []string } `json:"qualified_name"`
	At       json.RawMessage         `json:"at_clause"`
	Function callSyntax
	Ordinal  string `json:"with_ordinality"`
}

type callSyntax struct {
	Class     string
	Name      string `json:"function_name"`
	Literal   struct{ Kind, Text string }
	Arguments []struct{ Expression callSyntax }
}

// paths returns the strings that a literal, or a list of them, holds.
func (c callSyntax) paths() []string {
	if c.Literal.Kind == "STRING" {
		return []string{c.Literal.Text}
	}
	var paths []string
	for _, item := range c.Arguments {
		if c.Name != "list_value" || item.Expression.Literal.Kind != "STRING" {
			return nil
		}
		paths = append(paths, item.Expression.Literal.Text)
	}
	return paths
}

// findTables appends the table names and table functions anywhere in a parse.
func findTables(tree json.RawMessage, found []tableSyntax) []tableSyntax {
	if !bytes.Contains(tree, []byte(`"BASE_TABLE"`)) && !bytes.Contains(tree, []byte(`"TABLE_FUNCTION"`)) {
		return found
	}
	var children []json.RawMessage
	var fields map[string]json.RawMessage
	if json.Unmarshal(tree, &children) != nil && json.Unmarshal(tree, &fields) == nil {
		var table tableSyntax
		if kind := string(fields["type"]); (kind == `"BASE_TABLE"` || kind == `"TABLE_FUNCTION"`) &&
			json.Unmarshal(tree, &table) == nil {
			found = append(found, table)
		}
		for _, field := range fields {
			children = append(children, field)
		}
	}
	for _, child := range children {
		found = findTables(child, found)
	}
	return found
}

// reference is a place where a statement reads Parquet files.
type reference struct {
	// start and end enclose the name or the call, without any alias, in the statement's text.
	start, end int
	// alias is the AS clause that keeps the table's name if that text is replaced.
	alias string
	// paths are the files, globs or folders, or nil if the call does more than name them.
	paths []string
	// safe is text that reads the same rows, NaNs included.
	safe string
}

// references finds where a statement reads Parquet, in the order of its text.
func (s *session) references(ctx context.Context, sql string, tokens []token, tree []byte) ([]reference, error) {
	tables := findTables(tree, nil)
	var refs []reference
	for i, t := range tokens {
		at := slices.IndexFunc(tables, func(table tableSyntax) bool { return table.Location == uint64(t.start) })
		if at < 0 {
			continue
		}
		table := tables[at]
		ref, found := callReference(sql, tokens[i:], table)
		if table.Type == "BASE_TABLE" {
			var err error
			if ref, found, err = s.nameReference(ctx, tokens[i:], table); err != nil {
				return nil, err
			}
		}
		if found {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

func (s *session) nameReference(ctx context.Context, tokens []token, table tableSyntax) (reference, bool, error) {
	// The parts of a name such as sales.parquet stand between dots.
	length := 2*len(table.Name.Path) - 1
	name := strings.Join(table.Name.Path, ".")
	if length < 1 || length > len(tokens) || table.At != nil ||
		strings.Join(each(tokens[:length], token.unquoted), "") != name {
		return reference{}, false, nil
	}
	path, err := s.pathOf(ctx, name)
	if path == "" || err != nil {
		return reference{}, false, err
	}
	ref := reference{start: tokens[0].start, end: tokens[length-1].end(), paths: []string{path}}
	alias := name
	if _, isView := s.tables[strings.ToLower(name)]; !isView {
		ref.safe = readParquet([]string{pattern(path)})
		if stem, _, _ := strings.Cut(filepath.Base(path), "."); stem != "" && globEscapes.Replace(path) == path {
			alias = stem
		}
	}
	if table.Alias == "" {
		ref.alias = " AS " + quoteName(alias)
	}
	return ref, true, nil
}

func callReference(sql string, tokens []token, table tableSyntax) (reference, bool) {
	name := strings.ToLower(table.Function.Name)
	if name != "read_parquet" && name != "parquet_scan" || !strings.EqualFold(tokens[0].text, name) ||
		len(table.Function.Arguments) == 0 {
		return reference{}, false
	}
	depth := 0
	closing := slices.IndexFunc(tokens, func(t token) bool {
		switch t.text {
		case "(":
			depth++
		case ")":
			depth--
		}
		return t.text == ")" && depth == 0
	})
	if closing < 0 {
		return reference{}, false
	}
	ref := reference{start: tokens[0].start, end: tokens[closing].end()}
	options := len(table.Function.Arguments) - 1
	if slices.ContainsFunc(tokens[:closing], func(t token) bool { return strings.EqualFold(t.text, "can_have_nan") }) {
		options--
	} else if table.Ordinal != "WITH_ORDINALITY" {
		ref.safe = fmt.Sprintf("%s, %s)", sql[ref.start:tokens[closing-1].end()], canHaveNaN)
	}
	if options == 0 && table.Ordinal != "WITH_ORDINALITY" {
		ref.paths = table.Function.Arguments[0].Expression.paths()
	}
	if table.Alias == "" {
		ref.alias = " AS " + name
	}
	return ref, true
}

// replace returns sql with other text in the reference's place.
func (r reference) replace(sql, text string) string {
	return sql[:r.start] + " " + text + r.alias + " " + sql[r.end:]
}

// safeText returns the statement with every reference in its safe form.
func safeText(sql string, refs []reference) string {
	for _, ref := range slices.Backward(refs) {
		if ref.safe != "" {
			sql = ref.replace(sql, ref.safe)
		}
	}
	return sql
}
