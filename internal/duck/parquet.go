package duck

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// CanHaveNaN stops DuckDB from skipping a row group by a maximum that leaves out its NaNs.
const CanHaveNaN = "can_have_nan = true"

// ReadParquetGlobs returns the call that reads the files which match, NaNs included.
func ReadParquetGlobs(patterns []string, options ...string) string {
	return fmt.Sprintf("read_parquet([%s], %s)", sqltext.Commas(each.Of(patterns, sqltext.Text)), sqltext.Commas(append(options, CanHaveNaN)))
}

// ReadParquet returns the call that reads exactly these files, NaNs included.
func ReadParquet(files []string, options ...string) string {
	return ReadParquetGlobs(each.Of(files, sqltext.ExactPath), append(options, "hive_partitioning = false")...)
}

// ParquetFormat returns the options of a COPY to Parquet. DuckDB's dictionaries keep one of the values
// that compare equal, as 2 months and 60 days do, or 0.0 and -0.0. So a file that may have such gets none.
func ParquetFormat(equalValues bool) string {
	if equalValues {
		return "FORMAT parquet, DICTIONARY_SIZE_LIMIT 0"
	}
	return "FORMAT parquet"
}
