package lake

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// FileRef is a data file or a delete file, as the catalog names it.
type FileRef struct {
	ID   int64
	Path string
}

// FileRefs returns the files of a kind, "data" or "delete", that meet a condition on f, whether
// or not a snapshot has their tables.
func (l *Lake) FileRefs(t Tx, kind, condition string) (files []FileRef) {
	var f FileRef
	var schema, table string
	var relative [3]bool
	t.Each(fmt.Sprintf(`SELECT f.%s_file_id, coalesce(s.path, ''), coalesce(s.path_is_relative, true),
			coalesce(t.path, ''), coalesce(t.path_is_relative, true), f.path, f.path_is_relative
		FROM ducklake_%[1]s_file f JOIN ducklake_table t ON t.table_id = f.table_id JOIN ducklake_schema s ON s.schema_id = t.schema_id
		WHERE %s ORDER BY 1`, kind, condition), nil, []any{&f.ID, &schema, &relative[0], &table, &relative[1], &f.Path, &relative[2]}, func() {
		f.Path = l.Resolve(l.Resolve(l.Resolve(l.DataPath, schema, relative[0]), table, relative[1]), f.Path, relative[2])
		files = append(files, f)
	})
	return slices.CompactFunc(files, func(a, b FileRef) bool { return a.ID == b.ID }) // a renamed table has several rows
}

// Release schedules the deletion of a file that the catalog no longer names.
func (l *Lake) Release(t Tx, id int64, path string) {
	path, relative := strings.CutPrefix(path, l.DataPath)
	t.Exec("INSERT INTO ducklake_files_scheduled_for_deletion VALUES (?, ?, ?, "+t.Parameter(catalogdb.TimeType)+")", id, path, relative, schema.FormatTime(time.Now()))
}

// newName returns the name for a new file. Files are told apart by their names alone, which are unique,
// since a path has many spellings.
func (l *Lake) newName(suffix string) (string, error) {
	id, err := uuid.NewV7()
	text := id.String()
	if !l.moved.Load() {
		mark := l.catalog.Mark()
		text = text[:len(text)-len(mark)] + mark
	}
	return "ducklake-" + text + suffix + ".parquet", err
}

// Wrote reports whether a file has the name of one that we wrote for this catalog.
func (l *Lake) Wrote(file string) bool {
	match := fileName.FindStringSubmatch(path.Base(file))
	return match != nil && match[1] == l.catalog.Mark()
}

var fileName = regexp.MustCompile(`^ducklake-[0-9a-f-]{28}([0-9a-f]{8})(-delete)?\.parquet$`)

// FileNames returns the names of the files that some tables of the catalog hold.
func (t Tx) FileNames(tables ...string) map[string]bool {
	names := map[string]bool{}
	var file string
	for _, table := range tables {
		t.Each("SELECT path FROM "+table, nil, []any{&file}, func() { names[path.Base(file)] = true })
	}
	return names
}

// The catalog tables that name files.
const (
	DataFiles      = "ducklake_data_file"
	DeleteFiles    = "ducklake_delete_file"
	ScheduledFiles = "ducklake_files_scheduled_for_deletion"
)
