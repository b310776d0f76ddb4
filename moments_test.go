package ducksplit_test

import (
	"math"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// Group 0 is most of the table, and its only rows in the leading stretch are outliers. Each warp meets one
// of those first, so it is the pivot whichever is ahead. With two values the moments are known exactly.
func TestMomentsKeepTheirBoundWhateverComesFirst(t *testing.T) {
	t.Parallel()
	const (
		rows, stretch, outliers = 1 << 20, 1 << 14, 512
		count                   = rows - stretch + outliers
		spread                  = float64(outliers) * (count - outliers) / count / count
		bound                   = 0x1p-33 // of the 2^-30 that is promised, since errors grow with the rows
	)
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), `SELECT if(i < 16384, i % 32 * 32, 0) AS k, i < 16384 AND k = 0 AS outlier,
		if(outlier, 1234567.891e0, 0.1e0) AS x, if(outlier, -300.123e0, 0.7e0) AS y, if(i = 0, 1234567.891e0, 0.1e0) AS z
		FROM range(1048576) r(i)`, "ROW_GROUP_SIZE 1048576")
	const dx, dy = 1234567.891 - 0.1, -300.123 - 0.7
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device}, path)
		for _, c := range []struct {
			sql  string
			want float64
		}{
			{"SELECT var_pop(z) FROM t", dx * dx * (rows - 1) / rows / rows},
			{"SELECT var_pop(x) FROM t GROUP BY k // 2 ORDER BY count(*) DESC LIMIT 1", spread * dx * dx},          // in shared memory
			{"SELECT var_pop(x) FROM t GROUP BY k * 16 ORDER BY count(*) DESC LIMIT 1", spread * dx * dx},          // in global memory
			{"SELECT var_pop(x) FROM t GROUP BY (k > 0)::DOUBLE ORDER BY count(*) DESC LIMIT 1", spread * dx * dx}, // hashed
			{"SELECT covar_pop(x, y) FROM t GROUP BY k * 16 ORDER BY count(*) DESC LIMIT 1", spread * dx * dy},
			{"SELECT corr(x, y) FROM t GROUP BY k * 16 ORDER BY count(*) DESC LIMIT 1", -1},
		} {
			for _, columns := range []string{"cold", "resident"} {
				got, report, err := ask(engine, c.sql, pinned(rows, rows))
				if err != nil {
					t.Errorf("%s\n%s: %v", c.sql, columns, err)
					continue
				}
				checkArms(t, report, device, rows, rows)
				value, err := strconv.ParseFloat(got.rows[0][0], 64)
				if must(t, err); !(math.Abs(value/c.want-1) <= bound) {
					t.Errorf("%s\n%s: got %v, want %v", c.sql, columns, value, c.want)
				}
			}
		}
	})
}
