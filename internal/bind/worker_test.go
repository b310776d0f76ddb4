package bind

import (
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func TestWorkersHaveTheSessionsTimeZone(t *testing.T) {
	db := openCatalog(t, catalog.Options{})
	scope := ducktest.OpenScope(t, db.DB)
	const ask = "SELECT current_setting('TimeZone')"
	for _, sql := range []string{
		"SET TimeZone = 'Asia/Tokyo'", "PRAGMA TimeZone = 'America/Lima'", "SET TIME ZONE 'Africa/Cairo'",
		"EXPLAIN ANALYZE SET TimeZone = 'Asia/Dubai'", "RESET TimeZone",
	} {
		runWhole(t, db, sql)
		want := runWhole(t, db, ask).Texts()[0][0]
		held, err := scope.Hold(t.Context(), ask)
		ducktest.Check(t, err)
		whole, err := db.Texts(t.Context(), ask)
		ducktest.Check(t, err)
		if streamed := held.Spell(); streamed[0][0].String != want || whole[0][0] != want {
			t.Errorf("after %s, a stream has %v and a query %s, want %s", sql, streamed, whole, want)
		}
	}
}

func TestAStreamsErrorNamesAnObjectByItsURL(t *testing.T) {
	db := openCatalog(t, catalog.Options{})
	const url = "test://bucket/missing.parquet"
	_, err := ducktest.OpenScope(t, db.DB).Hold(t.Context(), "FROM "+duck.ReadParquet([]string{db.RemoteCache().Local(url)}))
	if err == nil || !strings.Contains(err.Error(), url) {
		t.Errorf("got %v", err)
	}
}
