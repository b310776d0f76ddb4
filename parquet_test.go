package ducksplit_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit"
)

// agreeOnBothArms runs queries over the table at a path with the boundary in its middle.
func agreeOnBothArms(t *testing.T, o *oracle, engine *ducksplit.Engine, device ducksplit.Device, path string, rows int64, queries ...string) {
	t.Helper()
	o.view(path)
	must(t, engine.Register(t.Context(), "t", path))
	for _, query := range queries {
		got, report, err := ask(engine, query, pinned(rows/2, rows))
		if err != nil {
			t.Fatalf("%s\n%s: %v", path, query, err)
		}
		checkArms(t, report, device, rows/2, rows)
		if difference := (comparison{ordered: true}).difference(got, o.answer(query)); difference != "" {
			t.Errorf("%s\n%s: %s", path, query, difference)
		}
	}
}

func TestParquetTypesInEveryCodec(t *testing.T) {
	t.Parallel()
	const rows = `SELECT i, make_timestamptz(i % 90 * 1000003) AS zoned, make_timestamp_ns(-i) AS nanos, TIME '23:00' + to_seconds(i % 7) AS clock,
		md5((i % 50)::VARCHAR)::UUID AS id, if(i % 9 = 0, NULL, unhex(md5(i::VARCHAR))) AS bytes, NULL::INTEGER AS nothing, [i] AS list FROM range(5000) t(i)`
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := newOracle(t), open(t, ducksplit.Options{Device: device}, "")
		for i, codec := range []string{"uncompressed", "snappy", "gzip", "brotli", "zstd", "lz4_raw"} {
			path := o.write(filepath.Join(t.TempDir(), codec+".parquet"), rows, "COMPRESSION "+codec, fmt.Sprint("PARQUET_VERSION v", 1+i%2), "ROW_GROUP_SIZE 2048")
			agreeOnBothArms(t, o, engine, device, path, 5000,
				"SELECT id, clock, max(zoned), min(nanos), max(bytes), count(nothing) FROM t GROUP BY ALL ORDER BY ALL",
				"SELECT * EXCLUDE list FROM t ORDER BY bytes DESC, i LIMIT 9")
		}
		_, report, err := ask(engine, "SELECT max(list) FROM t", ducksplit.QueryOptions{Share: ducksplit.Share(0.5)})
		if err != nil || report.Split || !strings.Contains(report.Reason, "BIGINT[]") {
			t.Errorf("a nested column gives the reason %q and the error %v", report.Reason, err)
		}
	})
}

func TestParquetLayouts(t *testing.T) {
	t.Parallel()
	type row struct {
		Key   string `parquet:"k,dict"`
		Value int64  `parquet:"v,delta"`
	}
	type swapped struct {
		Value int64  `parquet:"V,split"`
		Extra bool   `parquet:"extra"`
		Key   string `parquet:"k,delta"`
	}
	const hugeRows, files = 2_200_000, 2000
	folder := t.TempDir()
	huge := make([]row, hugeRows)
	for i := range huge {
		huge[i] = row{"abcde"[i%5:], int64(i) * 7919 % 1_000_003}
	}
	must(t, parquet.WriteFile(filepath.Join(folder, "huge.parquet"), huge, parquet.SkipPageBounds("v"), parquet.DataPageVersion(1)))
	var kinds [2]bytes.Buffer
	must(t, parquet.Write(&kinds[0], huge[:3], parquet.SkipPageBounds("v")))
	must(t, parquet.Write(&kinds[1], []swapped{{5, true, "z"}, {-1 << 40, false, "abcde"}, {6, true, ""}}))
	for i := range files {
		must(t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("part%04d.parquet", i)), kinds[i%3%2].Bytes(), 0o600))
	}
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := newOracle(t), open(t, ducksplit.Options{Device: device, Threads: 3}, "")
		const query = "SELECT k, count(*), sum(v), first(v), last(v) FROM t GROUP BY k ORDER BY k"
		if agreeOnBothArms(t, o, engine, device, filepath.Join(folder, "part00*.parquet"), 300, query); device == ducksplit.CPU {
			agreeOnBothArms(t, o, engine, device, filepath.Join(folder, "part*.parquet"), 3*files, query)
			agreeOnBothArms(t, o, engine, device, filepath.Join(folder, "huge.parquet"), hugeRows, query)
		}
	})
}

func TestPagesAreDecodedOnTheGPU(t *testing.T) {
	t.Parallel()
	needCUDA(t)
	const rows, groups = 12288, 2
	const table = `SELECT i * 4 AS id, (hash(i) % 100000 * 0.01)::DECIMAL(15, 2) AS price, nullif(i % 50, 7)::INTEGER AS few, hash(i) % 999 / 7 AS x,
		hash(i) % 3 = 0 AS flag, ['air', 'rail', NULL][i % 3 + 1] AS mode, if(i % 9 = 0, NULL, 'née ' || hash(i) % 30000 || repeat('!', i % 30)) AS note
		FROM range(12288) r(i)`
	const query = `SELECT mode, sum(id), sum(price), count(few), sum(few), max(x), count_if(flag), sum(length(note)), count_if(note LIKE '%12%')
		FROM t GROUP BY mode ORDER BY mode`
	o, opts := newOracle(t), pinned(1, 1)
	opts.Transient = true
	engine := open(t, ducksplit.Options{Device: ducksplit.CUDA, Decode: ducksplit.DecodeOnDevice}, "")
	for i, codec := range []string{"snappy", "snappy", "lz4_raw", "lz4_raw", "zstd"} {
		path := o.write(filepath.Join(t.TempDir(), "t.parquet"), table, "COMPRESSION "+codec, fmt.Sprint("PARQUET_VERSION v", 1+i%2), fmt.Sprint("ROW_GROUP_SIZE ", rows/groups))
		o.view(path)
		must(t, engine.Register(t.Context(), "t", path))
		got, report, err := ask(engine, query, opts)
		must(t, err)
		if difference := (comparison{ordered: true}).difference(got, o.answer(query)); difference != "" {
			t.Errorf("%s: %s", codec, difference)
		}
		stored, err := strconv.ParseInt(o.answer("SELECT sum(total_compressed_size) FROM parquet_metadata('" + path + "')").rows[0][0], 10, 64)
		must(t, err)
		if d := report.Device; d.PagesDecoded != 7*groups || codec != "zstd" && d.UploadedBytes > stored*12/10 {
			t.Errorf("%s, of %d bytes: %+v", codec, stored, d)
		}
		agreeOnBothArms(t, o, engine, ducksplit.CUDA, path, rows, query, query) // which keeps the columns, and then finds them
	}
}

func TestAutoTriesBothPlacesToDecode(t *testing.T) {
	t.Parallel()
	needCUDA(t)
	const groups = 32
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf("FROM range(%d) r(i)", 2048*groups), "ROW_GROUP_SIZE 2048")
	for _, c := range []struct {
		place       ducksplit.Decode
		least, most int64
	}{{ducksplit.DecodeOnDevice, groups, groups}, {ducksplit.DecodeOnHost, 0, 0}, {ducksplit.DecodeAuto, 1, groups - 1}} {
		engine := open(t, ducksplit.Options{Device: ducksplit.CUDA, Decode: c.place, Threads: 2}, path)
		if pages := expect(t, engine, "SELECT sum(i) FROM t", pinned(1, 1), "2147450880").Device.PagesDecoded; pages < c.least || pages > c.most {
			t.Errorf("with %s, the GPU has decoded %d pages", c.place, pages)
		}
	}
}
