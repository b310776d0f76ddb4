package textfile

import (
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// folderKeys returns what the folders named key=value in a path say. NULL is the empty string.
func folderKeys(path string) map[string]string {
	keys := map[string]string{}
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		if key, value, _ := strings.Cut(folder, "="); key != "" && strings.Count(folder, "=") == 1 {
			if plain, err := url.PathUnescape(value); err == nil {
				value = plain
			}
			if among(value, "null", "__HIVE_DEFAULT_PARTITION__") {
				value = ""
			}
			keys[key] = value
		}
	}
	return keys
}

// addPartitions makes a column of each folder key that every file has, as DuckDB does. They are
// constants of ours because a copy does not lie in its original's folder.
func (s *survey) addPartitions() {
	keys := make([]map[string]string, len(s.files))
	for i, f := range s.files {
		keys[i] = folderKeys(f.name)
	}
	for _, key := range slices.Sorted(maps.Keys(keys[0])) {
		everywhere, integers, dates := true, true, true
		for _, k := range keys {
			value, found := k[key]
			n, _ := strconv.ParseInt(value, 10, 64)
			_, err := time.Parse(time.DateOnly, value)
			everywhere = everywhere && found
			integers, dates = integers && (value == "" || value == strconv.FormatInt(n, 10)), dates && (value == "" || err == nil)
		}
		if !everywhere || s.columnNamed(key) != nil {
			continue
		}
		c := &column{name: key, typ: varchar}
		if integers {
			c.typ = "BIGINT"
		} else if dates {
			c.typ = "DATE"
		}
		for i := range s.files {
			s.files[i].constants += ", " + cast("nullif("+literal(keys[i][key])+", '')", c.typ) + " AS " + fieldName(len(s.columns))
		}
		s.columns = append(s.columns, c)
	}
}
