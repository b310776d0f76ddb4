package catalog

import (
	"strings"

	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// maxAnticipated bounds the files whose footers a database ever reads ahead.
const maxAnticipated = 64

// Anticipate starts to read the footers that a query or a view names, on another core, while DuckDB parses it. It does so once for
// each file, and not once a setting may have put files out of bounds.
func (s *Session) Anticipate(sql string) {
	c := sqlparse.NewCursor(sql)
	if wanted := c.Accept("CREATE") && c.Accept("VIEW") || sqlparse.MayMerge(sql); !wanted || s.altered || len(s.anticipated) >= maxAnticipated {
		return
	}
	for t := range sqlparse.Lex(sql) {
		path := t.Unquoted()
		if table := s.tables[sqltext.Fold(path)]; table != nil && table.Dataset.name == table.path { // so it is local
			path = table.parquet
		} else if !t.IsString() {
			continue
		}
		if strings.HasSuffix(path, ".parquet") && !s.anticipated[path] && len(s.anticipated) < maxAnticipated {
			s.anticipated[path] = true
			source.Anticipate(path)
		}
	}
}
