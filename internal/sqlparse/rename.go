package sqlparse

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// RenameTables puts one quoted word in the place of each table's name for which rename has one. Columns can
// still be qualified as they were: by the name's last part, or by all of it.
func RenameTables(sql string, rename func(TableName) string) string {
	type edit struct {
		start, end int
		text       string
	}
	var edits []edit
	var tokens []Token
	names := TableNames(sql)
	for _, n := range names {
		word, own := rename(n), n.Path[len(n.Path)-1]
		if word == "" || len(n.Path) == 1 && sqltext.SameName(word, own) {
			continue
		}
		if tokens == nil {
			tokens = slices.Collect(Lex(sql))
		}
		first, _ := slices.BinarySearchFunc(tokens, n.First.Start, func(t Token, start int) int { return t.Start - start })
		text := sqltext.Name(word)
		if first > 0 && tokens[first-1].Is("FROM", "JOIN", "USING", ",", "(") && (!n.rest.Aliased() || n.rest.Peek().Is("AT", "TABLESAMPLE", "PIVOT", "UNPIVOT")) {
			columns := qualifiedBy(tokens, n.Path)
			// Tables of one name in two schemas are told apart only by all of it.
			if len(columns) > 0 && slices.ContainsFunc(names, func(other TableName) bool {
				return sqltext.SameName(other.Path[len(other.Path)-1], own) && !slices.EqualFunc(other.Path, n.Path, sqltext.SameName)
			}) {
				own = strings.Join(n.Path, ".")
			}
			text += " AS " + sqltext.Name(own)
			for _, at := range columns {
				if !slices.ContainsFunc(names, func(other TableName) bool { return other.First == tokens[at] }) {
					edits = append(edits, edit{tokens[at].Start, tokens[at+2*len(n.Path)-2].End(), sqltext.Name(own)})
				}
			}
		}
		edits = append(edits, edit{n.First.Start, n.rest.Offset(), " " + text + " "})
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var renamed strings.Builder
	done := 0
	for _, e := range edits {
		if e.start >= done { // a table that is read twice has its columns edited twice
			renamed.WriteString(sql[done:e.start] + e.text)
			done = e.end
		}
	}
	return renamed.String() + sql[done:]
}

// qualifiedBy returns the positions at which a name of several parts is followed by a dot.
func qualifiedBy(tokens []Token, path []string) (found []int) {
	for at := 0; len(path) > 1 && at+2*len(path) < len(tokens); at++ {
		matches := at == 0 || !tokens[at-1].Is(".")
		for i, part := range path {
			t := tokens[at+2*i]
			matches = matches && tokens[at+2*i+1].Is(".") && !t.IsString() && sqltext.SameName(t.Unquoted(), part)
		}
		if matches {
			found = append(found, at)
		}
	}
	return found
}

// DefinesCTE reports whether SQL seems to have a common table expression of a name.
func DefinesCTE(sql, name string) bool {
	for c := NewCursor(sql); c.More(); {
		if !c.Next().Is("WITH", "RECURSIVE", ",") {
			continue
		}
		ahead := c
		if t := ahead.Next(); t.IsName() && sqltext.SameName(t.Unquoted(), name) {
			if ahead.skipBrackets(); ahead.Accept("AS") && ahead.Accept("(", "MATERIALIZED", "NOT") {
				return true
			}
		}
	}
	return false
}

// Without returns SQL less each occurrence of a phrase outside its strings and comments.
func Without(sql string, phrase ...string) string {
	var left strings.Builder
	for c := NewCursor(sql); c.More(); {
		if from := c.Offset(); c.skip(phrase...) {
			left.WriteString(" ")
		} else {
			c.Next()
			left.WriteString(sql[from:c.Offset()])
		}
	}
	return left.String()
}
