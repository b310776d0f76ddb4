package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// parquetFragments returns Parquet files as the fragments of a table. Unless it is flat, each has the hive
// partitions that read_parquet finds for it among these files. Their types and values are DuckDB's own. It
// runs no statement unless the first path has a folder such as year=2025.
func (db *DB) parquetFragments(ctx context.Context, files []string, flat bool) ([]source.ParquetFile, error) {
	fragments := each.Of(files, func(path string) source.ParquetFile { return source.ParquetFile{Path: path} })
	if flat || len(files) == 0 || len(partitionKeys(files[0])) == 0 {
		return fragments, nil
	}
	keys := partitionKeys(files[0])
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
	// This reads no page. A file without rows gives none, and keeps its NULLs.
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

// partitionKeys returns the keys of the folders in a path that DuckDB may take for partitions.
func partitionKeys(path string) (keys []string) {
	folders := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")
	for _, folder := range folders[:len(folders)-1] {
		if key, value, found := strings.Cut(folder, "="); found && key != "" && !strings.Contains(value, "=") && !strings.ContainsAny(folder, "?\n") {
			keys = append(keys, key)
		}
	}
	return keys
}
