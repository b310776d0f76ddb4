package textfile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// keyFolders returns the part of a path that may name partitions: its folders with an equals sign.
func keyFolders(path string) string {
	parts := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")
	return strings.Join(slices.DeleteFunc(parts[:len(parts)-1], func(folder string) bool { return !strings.Contains(folder, "=") }), "/")
}

// addPartitions makes columns of the folders named key=value. They are constants of ours, because a
// copy or a download does not lie in its original's folder.
func (s *survey) addPartitions(ctx context.Context) error {
	var distinct []string
	place, places := make([]int, len(s.files)), map[string]int{}
	for i, f := range s.files {
		folders := keyFolders(f.name)
		if folders == "" {
			return nil
		}
		if _, known := places[folders]; !known {
			places[folders], distinct = len(distinct), append(distinct, folders)
		}
		place[i] = places[folders]
	}
	found, err := s.findPartitions(ctx, distinct)
	if err != nil {
		return s.files[0].failed("cannot read the partitions that its folders name", err)
	}
	for n, p := range found {
		c := s.columnNamed(p.name)
		if c == nil {
			c = &column{name: p.name}
			s.columns = append(s.columns, c)
		} else {
			s.note(Note{File: s.files[0].name, Column: c.name, Cause: "the folders of this name give its values, and the file's own are left out"})
		}
		constant := fmt.Sprint("p", n)
		if c.convert = func(string) string { return "t." + constant }; !c.given {
			c.typ = p.typ
		}
		for i := range s.files {
			s.files[i].constants += ", " + cast(p.values[place[i]], c.typ) + " AS " + constant
		}
	}
	return nil
}

// partition is a column whose values, as SQL, go with some folders.
type partition struct {
	name, typ string
	values    []string
}

// findPartitions has DuckDB apply its own rules of names, types and NULLs, to a stand-in for a file
// in each of the folders.
func (s *survey) findPartitions(ctx context.Context, folders []string) ([]partition, error) {
	marker, err := s.create()
	if err != nil {
		return nil, err
	}
	defer marker.Close()
	root := marker.Name() + "-folders"
	defer os.RemoveAll(root)
	standIns, err := writeStandIns(root, folders)
	if err != nil {
		return nil, err
	}
	from := "read_csv(" + list(each.Of(standIns, sqltext.ExactPath)) + ", auto_detect = false, header = false, columns = {'/': 'BIGINT'})"
	described, err := s.query(ctx, "SELECT column_name, column_type FROM (DESCRIBE FROM "+from+")")
	if err != nil {
		return nil, err
	}
	var found []partition
	for _, column := range described {
		if !strings.Contains("/"+folders[0], "/"+column[0]+"=") { // the stand-ins' own, or of the temporary folder
			continue
		}
		rows, err := s.query(ctx, "SELECT coalesce('=' || "+sqltext.Name(column[0])+", '') FROM "+from+` ORDER BY "/"`)
		if err != nil {
			return nil, err
		}
		found = append(found, partition{column[0], column[1], each.Of(rows, func(row []string) string {
			if value, valid := strings.CutPrefix(row[0], "="); valid {
				return literal(value)
			}
			return "NULL"
		})})
	}
	return found, nil
}

// writeStandIns writes a file under root for each of the folders, whose one row is its number.
func writeStandIns(root string, folders []string) ([]string, error) {
	paths := make([]string, len(folders))
	for i, folder := range folders {
		paths[i] = filepath.Join(root, folder, "part")
		if err := os.MkdirAll(filepath.Dir(paths[i]), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(paths[i], []byte(strconv.Itoa(i)), 0o600); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
