package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Storage is what a table's settings say of its files. The zero value stands for the defaults.
type Storage struct {
	// parquet has options of DuckDB's COPY.
	parquet      []string
	rowGroupRows int
	// TargetBytes is the size above which a file is cut into several.
	TargetBytes int64
	// RewriteAt is the part of its rows that a file must have lost to be written again.
	RewriteAt float64
	// Manual keeps maintenance from the table, unless that is asked for by its name.
	Manual bool
	// flat keeps the files of all partitions in one folder.
	flat bool
}

// storageSettings has, for each setting, what reads a value into a Storage and returns it as the format spells it.
var storageSettings = map[string]func(s *Storage, value string) (string, error){
	"parquet_compression": func(s *Storage, value string) (string, error) {
		codecs := []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4", "lz4_raw"}
		if value = strings.ToLower(value); !slices.Contains(codecs, value) {
			return "", errors.New("one of " + sqltext.Commas(codecs))
		}
		s.parquet = append(s.parquet, "COMPRESSION "+value)
		return value, nil
	},
	"parquet_compression_level": func(s *Storage, value string) (string, error) {
		level, err := strconv.ParseUint(value, 10, 8)
		if err != nil || level > 22 {
			return "", errors.New("a level of zstd, up to 22")
		}
		if slices.Contains(s.parquet, "COMPRESSION zstd") { // DuckDB refuses a level for any other
			s.parquet = append(s.parquet, fmt.Sprint("COMPRESSION_LEVEL ", level))
		}
		return fmt.Sprint(level), nil
	},
	"parquet_version": func(s *Storage, value string) (string, error) {
		if value = "V" + strings.TrimLeft(value, "Vv"); value != "V1" && value != "V2" {
			return "", errors.New("1 or 2")
		}
		s.parquet = append(s.parquet, "PARQUET_VERSION "+value)
		return value, nil
	},
	"parquet_row_group_size": func(s *Storage, value string) (string, error) {
		rows, err := strconv.ParseUint(value, 10, 31)
		if err != nil || rows == 0 {
			return "", errors.New("a number of rows")
		}
		s.rowGroupRows = int(rows)
		return fmt.Sprint(rows), nil
	},
	"target_file_size": func(s *Storage, value string) (string, error) {
		bytes, err := humanize.ParseBytes(value)
		if s.TargetBytes = int64(bytes); err != nil || s.TargetBytes <= 0 {
			return "", errors.New("a size such as 512MB")
		}
		return fmt.Sprint(bytes), nil
	},
	"rewrite_delete_threshold": func(s *Storage, value string) (_ string, err error) {
		if s.RewriteAt, err = strconv.ParseFloat(value, 64); err != nil || !(s.RewriteAt >= 0 && s.RewriteAt <= 1) {
			return "", errors.New("a fraction from 0 to 1")
		}
		s.RewriteAt = max(s.RewriteAt, math.SmallestNonzeroFloat64)
		return value, nil
	},
	"auto_compact":      func(s *Storage, value string) (string, error) { return parseOff(&s.Manual, value) },
	"hive_file_pattern": func(s *Storage, value string) (string, error) { return parseOff(&s.flat, value) },
}

func parseOff(off *bool, value string) (string, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return "", errors.New("true or false")
	}
	*off = !on
	return strconv.FormatBool(on), nil
}

// read takes in a setting, and returns its value as the format spells it.
func (s *Storage) read(key, value string) (string, error) {
	spelt, err := storageSettings[key](s, value)
	if err != nil {
		err = fmt.Errorf("%s is %w, not %q", key, err, value)
	}
	return spelt, err
}

// Storage returns the settings that are in force for a table's files.
func (l *Lake) Storage(ctx context.Context, table *Table) (s Storage, err error) {
	values, err := l.settings(ctx, table)
	for _, key := range slices.Sorted(maps.Keys(storageSettings)) { // a codec before its level
		if value, set := values[key]; set && err == nil {
			_, err = s.read(key, value)
		}
	}
	return s, err
}
