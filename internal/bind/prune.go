package bind

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// This file spares a query of a few partitions the footers of all the others, which DuckDB would not read.

// prunable returns the files of a table that is not open yet, if some texts may have a condition on their partitions.
func (s binder) prunable(origin *catalog.Origin, texts []string) []source.ParquetFile {
	if !s.opts.Brief || origin == nil || s.opts.Opened(origin) {
		return nil
	}
	files := origin.Partitioned()
	for _, text := range texts {
		filters := false
		for t := range sqlparse.Lex(text) {
			names := func(c source.Constant) bool { return sqltext.SameName(c.Name, t.Unquoted()) }
			if filters = t.Is("WHERE") || filters && !t.Is("GROUP", "ORDER"); filters && files != nil && slices.ContainsFunc(files[0].Constants, names) {
				return files
			}
		}
	}
	return nil
}

// prune takes out of a statement's table the files that its plan's filter rejects, if they are most of them.
func (statement *Statement) prune(files []source.ParquetFile) {
	if statement.Plan == nil {
		return
	}
	excluded := source.Excluded(statement.Plan)
	kept := slices.DeleteFunc(slices.Clone(files), func(file source.ParquetFile) bool { return excluded(file.Constants) })
	if len(kept) == 0 { // a table has a file
		kept = files[:1]
	}
	if len(kept) <= len(files)/4 {
		statement.Origin = statement.Origin.Only(kept)
	}
}
