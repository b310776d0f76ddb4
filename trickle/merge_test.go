package trickle

import (
	"errors"
	"strings"
	"testing"
)

// The table is too large for its rows to be paired in one window.
func TestMergeInAnotherOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const before = "SELECT id, 'name-' || id AS name, [id, NULL] AS list FROM range(60000) r(id)"
	const after = "SELECT id, 'name-' || id AS name, [id, nullif(id % 1000 = 7, false)::BIGINT] AS list FROM range(10, 60020) r(id)"
	r.write((*Run).Merge, "t", before, "id")
	for _, repeated := range []string{"SELECT 777, 'name-777', [777, NULL]", "SELECT 777, 'other', NULL"} {
		_, err := r.try(RunOptions{}, (*Run).Merge, "t", "FROM ("+before+" UNION ALL "+repeated+") ORDER BY hash(id, name)", WriteOptions{})
		if !errors.Is(err, ErrKey) || !strings.Contains(err.Error(), "(id = 777) occurs more than once") {
			t.Errorf("with %s: %v", repeated, err)
		}
	}
	equal(t, "merge", r.write((*Run).Merge, "t", after+" ORDER BY hash(id)"), Result{Changed: true, Inserted: 20, Updated: 59, Deleted: 10})
	equal(t, "wrong rows", len(query(t, r, "(FROM t EXCEPT ALL "+after+") UNION ALL ("+after+" EXCEPT ALL FROM t)")), 0)
}

func TestMergeOfAPivotWhoseColumnsComeFromItsRows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const pivot = "PIVOT (SELECT i // 2 AS k, 'c' || i % 2 AS c, i + ? AS v FROM range(4) r(i)) ON c USING max(v)"
	r.write((*Run).Merge, "t", strings.Replace(pivot, "?", "0", 1), "k")
	equal(t, "merge", r.write((*Run).Merge, "t", strings.Replace(pivot, "?", "10", 1)), Result{Changed: true, Updated: 2})
	equal(t, "sums", sorted(query(t, r, "SELECT c0 + c1 FROM t")), "21; 25")
}

func TestFailedWritesHaveTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT 1 AS id, 2 AS v", "id")
	for _, c := range []struct {
		verb       verb
		table, sql string
		want       error
	}{
		{(*Run).Merge, "t", "SELECT 1 AS id, [2] AS v", ErrType},
		{(*Run).Merge, "keyless", "SELECT 1 AS id", ErrNoKey},
		{(*Run).Append, "t", "SELECT 2 AS id", ErrKind},
	} {
		_, err := r.try(RunOptions{}, c.verb, c.table, c.sql, WriteOptions{})
		if failed, ok := errors.AsType[*WriteError](err); !ok || failed.Table != c.table || !errors.Is(err, c.want) || errors.Is(err, ErrType) != (c.want == ErrType) { //nolint:errorlint // the very value
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}
