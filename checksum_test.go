package ducksplit_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit"
)

// damagedFile returns a file of four row groups with checksums, in which one bit of one value is wrong.
// Row r has i = r + 10^9 and v = r + 2 × 10^9.
func damagedFile(t *testing.T, value int64) string {
	type row struct {
		I int64 `parquet:"i,plain"`
		V int64 `parquet:"v,plain"`
	}
	rows := make([]row, 4000)
	for r := range rows {
		rows[r] = row{int64(r) + 1e9, int64(r) + 2e9}
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(1000), parquet.PageBufferSize(1024)))
	data, path := file.Bytes(), filepath.Join(t.TempDir(), "t.parquet")
	data[bytes.Index(data, binary.LittleEndian.AppendUint64(nil, uint64(value)))] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestADamagedPageFailsWhicheverArmHasIt(t *testing.T) {
	t.Parallel()
	ways := map[string]ducksplit.QueryOptions{"racing": {}, "no device": {Device: ducksplit.None}}
	for _, boundary := range []int64{0, 1000, 2100, 2900, 4000} {
		ways[fmt.Sprint("boundary ", boundary)] = pinned(boundary, 4000)
	}
	inV, inI := damagedFile(t, 2e9+2501), damagedFile(t, 1e9+2501)
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device}, "")
		for _, c := range []struct{ path, sql, want string }{
			{inV, "SELECT sum(v) FROM t", ""},
			{inV, "SELECT v FROM t ORDER BY i LIMIT 1", ""},
			{inV, "SELECT 1 + n FROM (SELECT sum(v) AS n FROM t), range(1)", ""},
			{inV, "SELECT sum(i) FROM t", "4000007998000"},
			{inV, "SELECT sum(v) FROM t WHERE i BETWEEN 1000000000 AND 1000001999", "4000001999000"},
			{inI, "SELECT sum(v) FROM t WHERE i BETWEEN 1000000000 AND 1000001999", "4000001999000"},
			// The device skips the damaged row group, where DuckDB may test each value.
			{inI, "SELECT sum(v) FROM t WHERE i // 1000 < 1000002", ""},
			{inV, "SELECT sum(v) FROM t WHERE i // 1000 < 1000002", "4000001999000"},
		} {
			for way, opts := range ways {
				// A copy is a table of which nothing is known yet.
				data, err := os.ReadFile(c.path)
				path := filepath.Join(t.TempDir(), "t.parquet")
				must(t, errors.Join(err, os.WriteFile(path, data, 0o600), engine.Register(t.Context(), "t", path)))
				for range 2 {
					got, _, err := ask(engine, c.sql, opts)
					if c.want == "" && !strings.Contains(fmt.Sprint(err), "row group 2: page at offset") || c.want != "" && (err != nil || got.rows[0][0] != c.want) {
						t.Errorf("%s\n%s: got %v and %v, want %q or else the damage", c.sql, way, got.rows, err, c.want)
					}
				}
			}
		}
	})
}

func TestADamagedPageFailsItsShard(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{}, damagedFile(t, 2e9+2501))
	plan, err := engine.Plan(t.Context(), "SELECT sum(v) FROM t", ducksplit.PlanOptions{Shards: 2})
	must(t, err)
	for shard, damaged := range []bool{false, true} {
		_, _, err := engine.Partial(t.Context(), plan, shard, ducksplit.PartialOptions{Device: ducksplit.None})
		if damaged != (err != nil) || damaged && !strings.Contains(err.Error(), "checksum") {
			t.Errorf("shard %d: %v", shard, err)
		}
	}
}
