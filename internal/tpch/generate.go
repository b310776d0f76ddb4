package tpch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// bytesPerScale is dbgen's peak at scale 1, measured. It always makes all eight tables.
const bytesPerScale = 2e9

// CheckScale returns an error for a scale that dbgen would refuse or silently round.
func CheckScale(scale float64) error {
	thousandths := math.Round(scale * 1000)
	if scale >= 0.001 && scale <= 100_000 && (scale == math.Trunc(scale) || scale < 1 && thousandths/1000 == scale) {
		return nil
	}
	return fmt.Errorf("the scale is %v, and must be a multiple of 0.001 below 1 or a whole number up to 100000", scale)
}

// NearestScale returns one that CheckScale allows, unless it is too large.
func NearestScale(scale float64) float64 {
	if scale = max(1, math.Round(1000*scale)) / 1000; scale > 1 {
		return math.Round(scale)
	}
	return scale
}

// Generate writes some tables, each to its path in one folder, as DuckDB's COPY does by default. A file appears
// whole or not at all, and no table stays in the engine. dbgen's tables take at most about a quarter
// of DuckDB's memory limit. Its state belongs to the process, so calls must not overlap.
func Generate(ctx context.Context, engine *ducksplit.Engine, scale float64, paths map[string]string) error {
	if err := CheckScale(scale); err != nil {
		return err
	}
	steps, err := stepsFor(ctx, engine, scale)
	if err == nil {
		err = generate(ctx, engine, scale, steps, paths)
	}
	if err != nil {
		return fmt.Errorf("generate TPC-H at scale %v: %w", scale, err)
	}
	return nil
}

// stepsFor returns the fewest steps that fit in memory. One is much the best, as dbgen then uses
// every thread, and the file is written only once.
func stepsFor(ctx context.Context, engine *ducksplit.Engine, scale float64) (int, error) {
	setting, err := scalar(ctx, engine, "SELECT current_setting('memory_limit')")
	if err != nil {
		return 0, err
	}
	limit, err := humanize.ParseBytes(setting)
	if err != nil {
		return 0, fmt.Errorf("read DuckDB's memory limit: %w", err)
	}
	return int(math.Ceil(4 * scale * bytesPerScale / float64(limit))), nil
}

func generate(ctx context.Context, engine *ducksplit.Engine, scale float64, steps int, paths map[string]string) error {
	tables := slices.Sorted(maps.Keys(paths))
	folder, err := os.MkdirTemp(filepath.Dir(paths[tables[0]]), ".dbgen-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	fileOf := func(table string, step int) string { return filepath.Join(folder, fmt.Sprint(table, step, ".parquet")) }
	for step := range steps {
		if err := generateStep(ctx, engine, scale, step, steps, tables, fileOf); err != nil {
			return err
		}
	}
	for _, table := range tables {
		file := fileOf(table, 0)
		if steps > 1 {
			// With union_by_name DuckDB knows that no file has NULLs, so the columns stay REQUIRED.
			files := sqltext.Numbered(steps, func(step int) string { return sqltext.Text(fileOf(table, step)) })
			scan := "read_parquet([" + sqltext.Commas(files) + "], union_by_name = true, hive_partitioning = false)"
			file = fileOf(table, steps)
			if err := run(ctx, engine, "COPY (FROM "+scan+") TO "+sqltext.Text(file)); err != nil {
				return err
			}
		}
		if err := os.Rename(file, paths[table]); err != nil {
			return err
		}
	}
	return nil
}

func generateStep(ctx context.Context, engine *ducksplit.Engine, scale float64, step, steps int, tables []string, fileOf func(string, int) string) (err error) {
	if err := run(ctx, engine, "ATTACH ':memory:' AS ducksplit_dbgen"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run(context.WithoutCancel(ctx), engine, "DETACH ducksplit_dbgen")) }()
	err = run(ctx, engine, fmt.Sprintf(
		"CALL dbgen(sf = %v, children = %d, step = %d, catalog = 'ducksplit_dbgen', schema = 'main')", scale, steps, step))
	for i := 0; i < len(tables) && err == nil; i++ {
		err = run(ctx, engine, "COPY ducksplit_dbgen.main."+tables[i]+" TO "+sqltext.Text(fileOf(tables[i], step)))
	}
	return err
}

func run(ctx context.Context, engine *ducksplit.Engine, sql string) error {
	result, err := engine.Query(ctx, sql, ducksplit.QueryOptions{Device: ducksplit.None})
	if err == nil {
		result.Release()
	}
	return err
}

// scalar runs a query for one value. A NULL reads as the empty string.
func scalar(ctx context.Context, engine *ducksplit.Engine, sql string) (string, error) {
	result, err := engine.Query(ctx, sql, ducksplit.QueryOptions{Device: ducksplit.None})
	if err != nil {
		return "", err
	}
	defer result.Release()
	rows, err := result.Text(ctx, 0, 1)
	if err != nil {
		return "", err
	}
	return rows[0][0].String, nil
}
