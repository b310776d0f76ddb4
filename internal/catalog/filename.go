package catalog

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// FilenameColumn is a virtual column of DuckDB's readers, which a star leaves out. Text is read through a
// subquery, which can have no such thing. So where some SQL has that word, a text that it names by its
// path gets a real column, and the stars over it exclude that.
const FilenameColumn = "filename"

func namesFilename(sql string) bool {
	for t := range sqlparse.Lex(sql) {
		if !t.IsString() && sqltext.SameName(t.Unquoted(), FilenameColumn) {
			return true
		}
	}
	return false
}

// AddsFilename reports whether some SQL that names the dataset's path gets the column.
func (d *Dataset) AddsFilename(sql string) bool {
	return d.text != nil && d.text.WithFilename != "" && namesFilename(sql)
}

// RelationFor is Relation for some SQL that names the dataset's path.
func (d *Dataset) RelationFor(sql string) string {
	if d.AddsFilename(sql) {
		return "(" + d.text.WithFilename + ")"
	}
	return d.Relation()
}

// showsFilename reports whether some SQL has a star that hideFilename has not seen to.
func showsFilename(sql string) bool {
	tokens := slices.Collect(sqlparse.Lex(sql))
	for i := 1; i < len(tokens); i++ {
		if tokens[i].Is("*") && tokens[i-1].Is("SELECT", "DISTINCT", ",", ".") && (i+1 == len(tokens) || !tokens[i+1].Is("EXCLUDE")) {
			return true
		}
	}
	return false
}
