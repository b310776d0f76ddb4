package duck_test

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func TestAClosedSessionGivesItsThreadsBack(t *testing.T) {
	db := ducktest.Open(t, duck.Options{Threads: 3})
	session, err := db.NewSession()
	ducktest.Check(t, err)
	ducktest.Check(t, session.ReserveThreads(2))
	session.Close()
	ducktest.Check(t, session.ReserveThreads(-2))
	if threads, err := db.Threads(t.Context()); err != nil || threads != 3 {
		t.Errorf("DuckDB has %d threads: %v", threads, err)
	}
}
