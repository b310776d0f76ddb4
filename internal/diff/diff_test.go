package diff

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func roomOf(window, partitions, partition int) budget {
	return budget{Window: window, Partitions: partitions, Partition: partition}
}

func TestDiffTakesOutOnlyEqualRows(t *testing.T) {
	const rows = 30000
	ample, small := roomOf(64<<20, 32<<20, 1<<20), roomOf(1<<20, 32<<20, 1<<20)
	scratch := ducktest.OpenScope(t, ducktest.Open(t, duck.Options{})).Scratch
	// Row 1000 * n + 1 differs in the last bit or byte of column n, or in being NULL there. Row 9001 has
	// the same bytes, in other columns. Row 10001 is longer than a page, and so is 10002.
	table := func(hash string, changed int) string {
		return fmt.Sprintf(`SELECT %s, i, c = 1, CAST(c = 2 AS SMALLINT), CAST(c = 3 AS DECIMAL(9, 2)), CAST(c = 4 AS HUGEINT) << 100,
			'short' || (c = 5)::INTEGER, 'text that is too long for its cell ' || (c = 6)::INTEGER, nullif(c = 7, true)::INTEGER,
			CASE WHEN c = 8 THEN '' END, if(c = 9, 'a', 'ab'), if(c = 9, 'bc', 'c'), if(i IN (10001, 10002), repeat('x', 40000), '') || (c = 10)::INTEGER, [i]
			FROM (SELECT i, (i %% 1000 = 1)::INTEGER * %d * (i // 1000) AS c FROM range(%d) r(i))`, hash, changed, rows)
	}
	const shuffled = "ORDER BY hash(i, 1)"
	for _, c := range []struct {
		name, hash, rest string
		room             budget
		// left is the number of fresh rows that remain, or -1 if not all pairs can be found.
		left int64
	}{
		{"in order", "hash(i)", "", small, 10},
		{"with gaps", "hash(i)", "WHERE i % 7 <> 3 AND i NOT BETWEEN 10000 AND 16000", ample, 8},
		{"shuffled within the window", "hash(i)", shuffled, ample, 10},
		{"reversed", "hash(i)", "ORDER BY i DESC", small, 10},
		{"repeated", "hash(i)", ", range(2) WHERE i >= 9000 OR range = 0", ample, 10 + rows - 9000},
		{"repeated in the partitions", "hash(i)", ", range(2) WHERE i = 29999 OR range = 0 ORDER BY i DESC", small, 11},
		{"repeated with other values", "hash(i // 2)", "ORDER BY i DESC", small, 10},
		{"empty", "hash(i)", "WHERE false", small, 0},
		{"shuffled", "hash(i)", shuffled, small, 10},
		{"in a file", "hash(i) & ~252::UBIGINT", shuffled, roomOf(1<<20, 1<<16, 1<<20), 10},
		{"dealt again", "hash(i) & ~255::UBIGINT", shuffled, roomOf(1<<20, 1<<16, 1<<18), 10},
		{"with one hash", "7::UBIGINT", "WHERE i <> 5", ample, -1},
		{"with one hash and no room", "7::UBIGINT", "WHERE i <> 5", roomOf(1<<20, 1<<16, 1<<18), -1},
	} {
		t.Run(c.name, func(t *testing.T) {
			left := checkDiff(t, scratch, table(c.hash, 1)+c.rest, table(c.hash, 0), c.room)
			if repeats := strings.HasPrefix(c.name, "repeated") || strings.HasPrefix(c.name, "with one hash"); left.Apart == repeats {
				t.Errorf("Apart is %t", left.Apart)
			}
			if c.left >= 0 && left.Fresh.Count != c.left {
				t.Errorf("%d rows are left, want %d", left.Fresh.Count, c.left)
			}
		})
	}
	scope := scratch.NewScope()
	defer scope.Close()
	sound, failing := table("hash(i)", 0), table("CASE WHEN i = 29000 THEN error('broken') ELSE hash(i) END", 0)
	for _, queries := range [][2]string{
		{failing, sound}, {sound, failing}, {sound + shuffled, failing}, {sound, "nonsense"}, {"nonsense", sound},
		{"SELECT 1::UBIGINT, [1]", "SELECT 1::UBIGINT, ['a']"},
	} {
		if _, err := rowsWithin(t.Context(), scope, queries[0], queries[1], small); err == nil {
			t.Errorf("no error for %q", queries)
		}
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	crowded := table("7::UBIGINT", 0)
	if _, err := rowsWithin(t.Context(), scope, crowded+shuffled, crowded, roomOf(1, 1, 1)); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("with no temporary folder: %v", err)
	}
}

// checkDiff checks that the rows which are left differ just as the queries do.
func checkDiff(t *testing.T, scratch *duck.Scratch, fresh, old string, room budget) Result {
	scope := scratch.NewScope()
	defer scope.Close()
	left, err := rowsWithin(t.Context(), scope, fresh, old, room)
	if err != nil {
		t.Fatal(err)
	}
	wrong, err := scope.Texts(t.Context(), fmt.Sprintf(`SELECT CAST(r AS VARCHAR) FROM (
		SELECT row(*COLUMNS(* EXCLUDE h)) AS r, 1 AS weight FROM (%s) t(h) UNION ALL SELECT row(*COLUMNS(* EXCLUDE h)), -1 FROM (%s) t(h)
		UNION ALL SELECT row(*COLUMNS(*)), -1 FROM %s UNION ALL SELECT row(*COLUMNS(*)), 1 FROM %s)
		GROUP BY r HAVING sum(weight) <> 0 LIMIT 3`, fresh, old, left.Fresh.From, left.Old.From))
	if err != nil || len(wrong) > 0 {
		t.Errorf("the difference has changed by %v: %v", wrong, err)
	}
	return left
}

func TestDiffKeepsNestedValues(t *testing.T) {
	table := func(changed int) string {
		return fmt.Sprintf(`SELECT hash(i), i, v, create_sort_key(v, 'ASC NULLS LAST') FROM (SELECT i, CASE WHEN i %% 11 > 0 THEN {
			lists: [CASE WHEN n %% 5 < 4 THEN [{text: nullif(repeat('ab', m + n), 'abab'), wide: -m::HUGEINT} FOR m IN range(n)] END FOR n IN range(i %% 7)],
			map: CASE WHEN i %% 3 > 0 THEN MAP {'k' || i: CASE WHEN i %% 4 > 0 THEN {x: i / 3} END} END, long: range(if(i = 77, 9000, 0)),
			changed: i %% 2 * %d} END AS v FROM range(12000) r(i))`, changed)
	}
	left := checkDiff(t, ducktest.OpenScope(t, ducktest.Open(t, duck.Options{})).Scratch, table(1)+" ORDER BY i DESC", table(0), roomOf(1, 32<<20, 1<<20))
	if want := int64(6000 - 545); left.Fresh.Count != want || left.Old.Count != want || !left.Apart {
		t.Errorf("left %+v, want %d of each", left, want)
	}
}

func TestDiffReadsEachRowOnce(t *testing.T) {
	const rows = 50000
	scope := ducktest.OpenScope(t, ducktest.Open(t, duck.Options{}))
	var read atomic.Int64
	counted := scope.Ask(func(_, _ []int64, verdicts []bool) {
		read.Add(int64(len(verdicts)))
		clear(verdicts)
	}, "0", "range")
	left, err := rowsWithin(t.Context(), scope, fmt.Sprintf("SELECT hash(%d - range), %[1]d - range, %s FROM range(%[1]d)", rows, counted),
		fmt.Sprintf("SELECT hash(range + 1), range + 1, false FROM range(%d)", rows), roomOf(1, 32<<20, 1<<20))
	if err != nil || left.Fresh.Count+left.Old.Count > 0 || read.Load() != rows {
		t.Errorf("read %d rows of %d, and left %+v: %v", read.Load(), rows, left, err)
	}
}

func TestBothSidesOfADiffSpill(t *testing.T) {
	const rows = (duck.HeldChunks + 10) * 2048
	scope := ducktest.OpenScope(t, ducktest.Open(t, duck.Options{Threads: 4}))
	table := func(value int) string {
		return fmt.Sprintf("SELECT hash(range), range, %d FROM range(%d)", value, rows)
	}
	left, err := Rows(t.Context(), scope, table(1), table(2))
	if err != nil || left.Fresh.Count != rows || left.Old.Count != rows {
		t.Fatalf("left %+v, want %d of each: %v", left, rows, err)
	}
	scope.Close()
	for _, held := range []duck.Held{left.Fresh, left.Old} {
		if !strings.Contains(held.From, ".main.t") || scope.Exec(t.Context(), "FROM "+held.From) == nil {
			t.Errorf("%s has not spilled, or has outlived its scope", held.From)
		}
	}
}
