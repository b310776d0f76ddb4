package host

import (
	"fmt"
	"testing"
)

func openScratch(t *testing.T) *Scratch {
	db, err := Open(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	scratch, err := db.NewScratch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(scratch.Close)
	return scratch
}

func TestSiftTakesOutOnlyEqualRows(t *testing.T) {
	const rows, small = 30000, 1 << 20
	scratch := openScratch(t)
	// Row 1000 * n + 1 differs in the last bit or byte of column n, or in being NULL there.
	table := func(hash string, changed int) string {
		return fmt.Sprintf(`SELECT %s, i, c = 1, CAST(c = 2 AS SMALLINT), CAST(c = 3 AS DECIMAL(9, 2)), CAST(c = 4 AS HUGEINT) << 100,
			'short' || (c = 5)::INTEGER, 'text that is too long for its cell ' || (c = 6)::INTEGER, nullif(c = 7, true)::INTEGER,
			CASE WHEN c = 8 THEN '' END, [i] FROM (SELECT i, (i %% 1000 = 1)::INTEGER * %d * (i // 1000) AS c FROM range(%d) r(i))`, hash, changed, rows)
	}
	for _, c := range []struct {
		name, hash, rest string
		room             int
		// left is the number of fresh rows that remain, or -1 if not all pairs can be found.
		left int64
	}{
		{"in order", "hash(i)", "", small, 8},
		{"with gaps", "hash(i)", "WHERE i % 7 <> 3 AND i NOT BETWEEN 10000 AND 16000", windowBytes, 7},
		{"shuffled", "hash(i)", "ORDER BY hash(i, 1)", windowBytes, 8},
		{"reversed", "hash(i)", "ORDER BY i DESC", windowBytes, 8},
		{"repeated", "hash(i)", ", range(2) WHERE i >= 9000 OR range = 0", windowBytes, 8 + rows - 9000},
		{"empty", "hash(i)", "WHERE false", windowBytes, 0},
		{"shuffled beyond the window", "hash(i)", "ORDER BY hash(i, 1)", small, -1},
		{"with one hash", "7::UBIGINT", "WHERE i <> 5", windowBytes, -1},
	} {
		t.Run(c.name, func(t *testing.T) {
			scope := scratch.NewScope()
			defer scope.Close()
			fresh, old := table(c.hash, 1)+c.rest, table(c.hash, 0)
			left, err := scope.sift(t.Context(), fresh, old, c.room)
			if err != nil {
				t.Fatal(err)
			}
			freshLeft, oldLeft := left.Fresh, left.Old
			if repeats := c.name == "repeated" || c.name == "with one hash"; left.Apart == repeats {
				t.Errorf("Apart is %t", left.Apart)
			}
			if c.left >= 0 && freshLeft.Count != c.left {
				t.Errorf("%d rows are left, want %d", freshLeft.Count, c.left)
			}
			wrong, err := scope.Texts(t.Context(), fmt.Sprintf(`SELECT CAST(r AS VARCHAR) FROM (SELECT row(*COLUMNS(*)) AS r, 1 AS weight FROM (%s)
				UNION ALL SELECT row(*COLUMNS(*)), -1 FROM (%s) UNION ALL SELECT row(*COLUMNS(*)), -1 FROM %s UNION ALL SELECT row(*COLUMNS(*)), 1 FROM %s)
				GROUP BY r HAVING sum(weight) <> 0 LIMIT 3`, fresh, old, freshLeft.From, oldLeft.From))
			if err != nil || len(wrong) > 0 {
				t.Errorf("the difference has changed by %v: %v", wrong, err)
			}
		})
	}
	scope := scratch.NewScope()
	defer scope.Close()
	failing := table("CASE WHEN i = 20000 THEN error('broken') ELSE hash(i) END", 0)
	for _, queries := range [][2]string{{failing, table("hash(i)", 0)}, {table("hash(i)", 0), failing}} {
		if _, err := scope.Sift(t.Context(), queries[0], queries[1]); err == nil {
			t.Error("a failing query went unreported")
		}
	}
}

func TestHeldRowsSpillInOrder(t *testing.T) {
	scratch := openScratch(t)
	scope := scratch.NewScope()
	const rows = 2*heldChunks<<rowBits + 5
	held, err := scope.Hold(t.Context(), fmt.Sprintf("SELECT range, -range FROM range(%d)", rows))
	next := int64(0)
	if err == nil {
		err = scope.Pairs(t.Context(), "FROM "+held.From, func(a, b int64) {
			if a == next && b == -a {
				next++
			}
		})
	}
	if err != nil || held.Count != rows || next != rows {
		t.Fatalf("held %d rows, %d in order, want %d: %v", held.Count, next, rows, err)
	}
	if scope.Close(); scratch.Exec(t.Context(), "FROM "+held.From) == nil {
		t.Error("the rows outlived their scope")
	}
}
