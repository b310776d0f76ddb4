package ducksplit_test

import (
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
)

// executed returns the oracle's answer to a prepared statement.
func (w twins) executed(query, args string) (a answer) {
	w.exec("PREPARE p AS DESCRIBE " + query)
	rows, err := w.db.Query("EXECUTE p(" + args + ")")
	must(w.t, err)
	defer rows.Close()
	for rows.Next() {
		var name, sqlType string
		var unused sql.NullString
		must(w.t, rows.Scan(&name, &sqlType, &unused, &unused, &unused, &unused))
		a.names, a.types = append(a.names, name), append(a.types, sqlType)
	}
	must(w.t, rows.Err())
	w.exec("PREPARE p AS SELECT concat_ws(chr(31), *COLUMNS(*)) FROM (SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM (" + query + "))")
	a.rows, err = w.texts("EXECUTE p(" + args + ")")
	must(w.t, err)
	return a
}

func TestParameters(t *testing.T) {
	t.Parallel()
	w := newTwins(t)
	type args = []ducksplit.Arg
	const hostile = "x' OR true OR '\\"
	noon := time.Date(2020, 3, 1, 12, 0, 0, 5000, time.FixedZone("", -13*3600))
	for _, c := range []struct {
		shape, query, spelt string
		args                args
	}{
		{"whole", "SELECT max(small + ?), max(d * ?) FROM t", "1::BIGINT, 1.5", args{ducksplit.Value(1), ducksplit.Decimal(big.NewInt(15), 2, 1)}},
		{"whole", "SELECT max(small + $1), max(f * $1) FROM t", "(-3)::TINYINT", args{ducksplit.Value(int8(-3))}},
		{"whole", "SELECT count(*) FROM t WHERE day > $since AND tag <> $Tag", "since := '2020-02-01', tag := 'tag 1'",
			args{ducksplit.Value("tag 1").Named("tag"), ducksplit.Value("2020-02-01").Named("SINCE")}},
		{"whole", "SELECT count(*), $1 FROM t WHERE tag = $1", `'x'' OR true OR ''\'`, args{ducksplit.Value(hostile)}},
		{"whole", "SELECT count(*) FROM t WHERE i > ?", "NULL", args{{}}},
		{"whole", "SELECT i FROM t ORDER BY i DESC LIMIT ? OFFSET ?", "2, 1", args{ducksplit.Value(2), ducksplit.Value(uint8(1))}},
		{"whole", "SELECT count(*), ?, ?, ?, ? FROM read_parquet(?)", "DATE '2020-03-01', TIMESTAMP '2020-03-01 12:00:00.000005', TIMESTAMPTZ '2020-03-02 01:00:00.000005Z', true, '" + w.path + "'",
			args{ducksplit.Date(noon), ducksplit.Timestamp(noon), ducksplit.TimestampTZ(noon), ducksplit.Value(true), ducksplit.Value(w.path)}},
		{"whole", "SELECT count(*), ?, ?, ?, ?, ?, ? FROM t", `-170141183460469231731687303715884105727, 18446744073709551615::UBIGINT, '-inf'::DOUBLE, 0.1::FLOAT, '\x00\xFF'::BLOB, INTERVAL 90 SECONDS`,
			args{ducksplit.HugeInt(new(big.Int).Sub(big.NewInt(1), new(big.Int).Lsh(big.NewInt(1), 127))), ducksplit.Value(uint64(math.MaxUint64)),
				ducksplit.Value(math.Inf(-1)), ducksplit.Value(float32(0.1)), ducksplit.Value([]byte{0, 255}), ducksplit.Value(90 * time.Second)}},
		{"+", "SELECT *, ?1 FROM (SELECT sum(i + ?1) FROM t), range(?2)", "7::INTEGER, 2", args{ducksplit.Value(int32(7)), ducksplit.Value(2)}},
		{"+-", "SELECT median(i) FROM t WHERE tag IN ? AND i NOT IN ?", "['tag 1', 'it''s'], []::BIGINT[]", args{ducksplit.List("tag 1", "it's"), ducksplit.List[int]()}},
	} {
		want := w.executed(c.query, c.spelt)
		result, err := w.engine.Query(t.Context(), c.query, halfVerified, c.args...)
		if err != nil {
			t.Errorf("%s: %v", c.query, err)
			continue
		}
		got := answerOf(t, result)
		if difference := (comparison{ordered: true}).difference(got, want); difference != "" || shapeOf(result.Report()) != c.shape {
			t.Errorf("%s: %s %+v", c.query, difference, result.Report())
		}
		_, _, err = ask(w.engine, "PREPARE p AS "+c.query, halfVerified)
		must(t, err)
		got, report, err := ask(w.engine, "EXECUTE p("+c.spelt+")", halfVerified)
		if difference := (comparison{ordered: true}).difference(got, want); err != nil || difference != "" || shapeOf(report) != c.shape {
			t.Errorf("EXECUTE %s: %v %s %+v", c.query, err, difference, report)
		}
	}

	one := ducksplit.Value(1)
	for want, c := range map[string]struct {
		query string
		args  args
	}{
		"no parameter $2": {"SELECT sum(i + ?) FROM t", args{one, one}},
		"two values":      {"SELECT sum(i + ?) FROM t", args{one, one.Named("1")}},
		"not provided":    {"SELECT sum(i + ? + ?) FROM t", args{one}},
		"ORDER BY":        {"SELECT i FROM t ORDER BY ? LIMIT 1", args{one}},
		"not UTF-8":       {"SELECT ?", args{ducksplit.Value("\xff")}},
		"range":           {"SELECT ?", args{ducksplit.Decimal(big.NewInt(100), 2, 0)}},
		"no type":         {"SELECT ?", args{ducksplit.Decimal(big.NewInt(1), 39, 0)}},
		"Conversion":      {"SELECT count(*) FROM t WHERE day > ?", args{ducksplit.Value("soon")}},
	} {
		if _, err := w.engine.Query(t.Context(), c.query, halfVerified, c.args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one with %q", c.query, err, want)
		}
	}
}

// answerOf reads a result, and releases it.
func answerOf(t *testing.T, result *ducksplit.Result) (a answer) {
	defer result.Release()
	for _, field := range result.Schema().Fields() {
		a.names = append(a.names, field.Name)
	}
	var err error
	a.types, err = result.Types(t.Context())
	must(t, err)
	rows, err := result.Text(t.Context(), 0, result.NumRows())
	must(t, err)
	a.rows = make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			a.rows[i] = append(a.rows[i], map[bool]string{true: cell.String, false: null}[cell.Valid])
		}
	}
	return a
}

func TestNewValuesCompileNothing(t *testing.T) {
	t.Parallel()
	cache := filepath.Join(t.TempDir(), "kernels")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU, CacheDir: cache}, sample(t, newOracle(t)))
	if _, err := engine.Prepare(t.Context(), "SELECT ? FROM nowhere"); err == nil {
		t.Error("a statement without its table was prepared")
	}
	stmt, err := engine.Prepare(t.Context(), "SELECT count(*) FROM t WHERE i < $below AND tag <> $tag")
	if must(t, err); !slices.Equal(stmt.Parameters(), []string{"below", "tag"}) {
		t.Errorf("parameters %q", stmt.Parameters())
	}
	var first []string
	for n, below := range []int{5, 100, 300, 9000} {
		result, err := stmt.Query(t.Context(), pinned(1, 1), ducksplit.Value(below).Named("below"), ducksplit.Value(fmt.Sprint("tag ", n)).Named("tag"))
		must(t, err)
		if got := answerOf(t, result).rows[0][0]; got != fmt.Sprint(below*4/5) {
			t.Errorf("below %d: %s", below, got)
		}
		files, err := filepath.Glob(cache + "/*")
		if must(t, err); n == 0 {
			first = files
		}
		if len(files) == 0 || !slices.Equal(files, first) {
			t.Errorf("below %d: the cache holds %q, and held %q", below, files, first)
		}
	}
}
