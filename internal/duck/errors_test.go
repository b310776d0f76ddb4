package duck

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

// understate writes a file whose column k has values up to 1099, and whose footer says 1001.
func understate(t *testing.T, db *DB, path string) {
	err := db.Exec(t.Context(), "COPY (FROM range(1000, 1100) r(k)) TO '"+path+"'")
	data, unread := os.ReadFile(path)
	if err = errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	word := func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	footer := data[len(data)-8-int(binary.LittleEndian.Uint32(data[len(data)-8:])):]
	copy(footer, bytes.ReplaceAll(footer, word(1099), word(1001)))
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestErrorsHaveTheirCauses(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	db, err := Open(Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	understate(t, db, folder+"/false.parquet")
	err = db.Exec(ctx, strings.ReplaceAll(`COPY (SELECT 1 a, 2 v) TO '@/a' (FORMAT parquet, PARTITION_BY a);
		COPY (SELECT 1 b, 2 v) TO '@/b' (FORMAT parquet, PARTITION_BY b)`, "@", folder))
	if err != nil {
		t.Fatal(err)
	}
	all := []error{ErrQuery, ErrValue, ErrInput, ErrPermission, ErrAborted, ErrStatistics, ErrPartitions, errUnknownName}
	seen := map[error]bool{}
	// The statements share a session, in this order.
	for _, c := range []struct {
		sql      string
		prepared bool
		want     []error
	}{
		{"SELECT 'x'::INTEGER", false, []error{ErrQuery, ErrValue, ErrInput}},
		{"SELECT 127::TINYINT + 1::TINYINT", false, []error{ErrQuery, ErrValue, ErrInput}},
		{"FROM read_parquet('@/absent.parquet')", false, []error{ErrInput}},
		{"SELECT lower(1)", true, []error{ErrQuery, ErrInput}},
		{"SELECT a < b FROM (SELECT 'x' a, 1 b)", false, []error{ErrQuery, ErrInput}},
		{"SELECT cast(absent AS INTEGER)", false, []error{ErrQuery}}, // the excerpt's words do not count
		{"FROM absent(0)", true, []error{ErrQuery, errUnknownName}},
		{"FROM read_parquet('@/?/*/*.parquet', hive_partitioning = true)", false, []error{ErrQuery, ErrPartitions}},
		{"SELECT k, count(*) FROM '@/false.parquet' GROUP BY k", false, []error{ErrQuery, ErrValue, ErrInput, ErrStatistics}},
		{"SET enable_external_access = false; FROM glob('@/*')", false, []error{ErrQuery, ErrPermission}},
		{"BEGIN; SELECT error('no')", false, []error{ErrQuery, ErrValue, ErrInput}},
		{"SELECT 1", false, []error{ErrQuery, ErrAborted}},
	} {
		err := db.WithSession(ctx, func(conn *Conn) error {
			if sql := strings.ReplaceAll(c.sql, "@", folder); !c.prepared {
				return conn.Exec(ctx, sql)
			}
			_, err := conn.Names(ctx, c.sql)
			return err
		})
		got := slices.DeleteFunc(slices.Clone(all), func(cause error) bool { return !errors.Is(err, cause) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v has the causes %q, want %q", c.sql, err, got, c.want)
		}
		for _, cause := range got {
			seen[cause] = true
		}
	}
	for cause, wording := range wordings {
		if !seen[cause] {
			t.Errorf("no statement meets the wording %q", wording)
		}
	}
}
