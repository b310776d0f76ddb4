package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// minPrunedFiles is where reading every footer starts to take longer than a small query.
const minPrunedFiles = 64

// Partitioned returns an origin's files with their partitions, if they are many and their paths show those plainly.
func (o *Origin) Partitioned() []source.ParquetFile {
	if !o.IsParquet() || o.options.Flat || len(o.Files) < minPrunedFiles {
		return nil
	}
	files, keys := parquetFiles(o.Files, o.options), slices.Sorted(maps.Keys(partitionsOf(o.Files[0])))
	if len(keys) == 0 || !givePlainPartitions(files, keys) {
		return nil
	}
	return files
}

// Only returns the origin of the rows in some of the Partitioned files.
func (o Origin) Only(files []source.ParquetFile) *Origin {
	o.only = files
	return &o
}

func parquetFiles(paths []string, options ParquetOptions) []source.ParquetFile {
	return each.Of(paths, func(path string) source.ParquetFile {
		return source.ParquetFile{Path: path, BinaryAsString: options.BinaryAsString}
	})
}

// parquetFragments returns Parquet files as the fragments of a table. Unless it is flat, each has the hive
// partitions that read_parquet finds for it among these files. Their types and values are DuckDB's own. It
// runs no statement unless the first path has a folder such as year=2025, and some value is not plain.
func (db *DB) parquetFragments(ctx context.Context, files []string, options ParquetOptions) ([]source.ParquetFile, error) {
	fragments := parquetFiles(files, options)
	if options.Flat || len(files) == 0 || len(partitionsOf(files[0])) == 0 {
		return fragments, nil
	}
	keys := slices.Sorted(maps.Keys(partitionsOf(files[0])))
	if givePlainPartitions(fragments, keys) {
		return fragments, nil
	}
	from := duck.ReadParquetGlobs(each.Of(files, sqltext.ExactPath), "hive_partitioning = true")
	described, err := db.Texts(ctx, "DESCRIBE FROM "+from)
	if errors.Is(err, duck.ErrPartitions) {
		return fragments, nil // DuckDB finds partitions only where all files have the same keys
	} else if err != nil {
		return nil, err
	}
	var constants []source.Constant
	var aliases, selected []string
	var types []plan.Type // of those selected, which are the constants numbered in readable
	var readable []int
	for i, column := range described {
		if aliases = append(aliases, sqltext.FileColumn(i)); slices.ContainsFunc(keys, func(key string) bool { return sqltext.SameName(key, column[0]) }) {
			constants = append(constants, source.Constant{Name: column[0], Type: plan.Type{Kind: plan.Kind(column[1])}, Value: plan.Value{Null: true}})
			if last := len(constants) - 1; constants[last].Type.Portable() {
				selected, types, readable = append(selected, sqltext.FileColumn(i)), append(types, constants[last].Type), append(readable, last)
			}
		}
	}
	// This reads every footer, but no page. A file without rows gives none, and keeps its NULLs.
	values, err := db.Query(ctx, fmt.Sprintf("SELECT %s FROM %s f(%s) WHERE file_row_number = 0",
		sqltext.Commas(append(selected, "CAST(file_index AS BIGINT)")), from, sqltext.Commas(aliases)))
	if err != nil {
		return nil, err
	}
	defer values.Release()
	for i := range fragments {
		fragments[i].Constants = slices.Clone(constants)
	}
	for row := range values.Values(append(types, plan.Type{Kind: plan.Int64})...) {
		own := fragments[row[len(readable)].Int.Int64()].Constants
		for i, at := range readable {
			own[at].Value = row[i]
		}
	}
	return fragments, nil
}

// partitionsOf returns the folders in a path that DuckDB may take for partitions, as their values by their keys.
func partitionsOf(path string) map[string]string {
	partitions := map[string]string{}
	folders := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")
	for _, folder := range slices.Backward(folders[:len(folders)-1]) { // the first of a key counts
		if key, value, found := strings.Cut(folder, "="); found && key != "" && !strings.Contains(value, "=") && !strings.ContainsAny(folder, "?\n") {
			partitions[key] = value
		}
	}
	return partitions
}

// plainKey leaves out the keys that DuckDB might unescape.
var plainKey = regexp.MustCompile(`^\w+$`)

// givePlainPartitions gives each file the partitions that its path spells, and reports true, if all have just
// these keys, and each key's values are plain and of one type.
func givePlainPartitions(files []source.ParquetFile, keys []string) bool {
	for i, key := range keys {
		if !plainKey.MatchString(key) || slices.ContainsFunc(keys[:i], func(other string) bool { return sqltext.SameName(key, other) }) {
			return false
		}
	}
	kinds, values := make([]plan.Kind, len(keys)), make([][]plan.Value, len(files))
	for i, file := range files {
		partitions := partitionsOf(file.Path)
		for k, key := range keys {
			value, kind := plainValue(partitions[key])
			if !value.Null {
				if kinds[k] = cmp.Or(kinds[k], kind); kind == "" || kind != kinds[k] {
					return false
				}
			}
			values[i] = append(values[i], value)
		}
		if len(partitions) != len(keys) {
			return false
		}
	}
	if slices.Contains(kinds, "") {
		return false
	}
	for i := range files {
		for k, key := range keys {
			files[i].Constants = append(files[i].Constants, source.Constant{Name: key, Type: plan.Type{Kind: kinds[k]}, Value: values[i][k]})
		}
	}
	return true
}

// plainWord matches text that has no escape, and special the words that DuckDB may take for a NULL or a date.
var (
	plainWord = regexp.MustCompile(`^[A-Za-z][^%+]*$`)
	special   = regexp.MustCompile(`(?i)^(null|inf|epoch)`)
)

// plainValue reads a partition's value. The kind is empty for a NULL, and for a value that takes any of
// DuckDB's rules for escapes and other spellings.
func plainValue(text string) (plan.Value, plan.Kind) {
	const secondsPerDay = 24 * 60 * 60
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text {
		return plan.Value{Int: big.NewInt(n)}, plan.Int64
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil && day.Year() > 0 {
		return plan.Value{Int: big.NewInt(day.Unix() / secondsPerDay)}, plan.Date
	}
	if plainWord.MatchString(text) && !special.MatchString(text) {
		return plan.Value{Text: text}, plan.Varchar
	}
	return plan.Value{Null: text == "__HIVE_DEFAULT_PARTITION__"}, ""
}
