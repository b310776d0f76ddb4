package duck_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func TestHeldRowsSpillInOrder(t *testing.T) {
	scope := ducktest.OpenScope(t, ducktest.Open(t, duck.Options{}))
	const rows = 2*duck.HeldChunks*2048 + 5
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
	if scope.Close(); scope.Exec(t.Context(), "FROM "+held.From) == nil {
		t.Error("the rows outlived their scope")
	}
}

// A lake's table keeps its scope until the database goes.
func TestHeldTextsDoNotKeepTheirDatabaseOpen(t *testing.T) {
	db := ducktest.Open(t, duck.Options{})
	scope, gone := ducktest.OpenScope(t, db), false
	scope.HoldTexts(1, [][]sql.NullString{{{String: "a", Valid: true}}})
	db.AtClose(func() { gone = true })
	if db.Close(); !gone {
		t.Error("the database is still open")
	}
}
