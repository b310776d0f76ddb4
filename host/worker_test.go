package host

import (
	"strings"
	"testing"
)

func TestWorkersHaveTheSessionsTimeZone(t *testing.T) {
	db := openDB(t, Options{})
	scope := openScope(t, db)
	const ask = "SELECT current_setting('TimeZone')"
	for _, sql := range []string{
		"SET TimeZone = 'Asia/Tokyo'", "PRAGMA TimeZone = 'America/Lima'", "SET TIME ZONE 'Africa/Cairo'",
		"EXPLAIN ANALYZE SET TimeZone = 'Asia/Dubai'", "RESET TimeZone",
	} {
		runWhole(t, db, sql)
		want := runWhole(t, db, ask).texts()[0][0]
		held, err := scope.Hold(t.Context(), ask)
		check(t, err)
		whole, err := db.textQuery(t.Context(), ask)
		check(t, err)
		if streamed := held.rows.texts(); streamed[0][0] != want || whole[0][0] != want {
			t.Errorf("after %s, a stream has %s and a query %s, want %s", sql, streamed, whole, want)
		}
	}
}

func TestAStreamsErrorNamesAnObjectByItsURL(t *testing.T) {
	db := openDB(t, Options{})
	const url = "test://bucket/missing.parquet"
	_, err := openScope(t, db).Hold(t.Context(), "FROM "+ReadParquet([]string{db.remote.Local(url)}))
	if err == nil || !strings.Contains(err.Error(), url) {
		t.Errorf("got %v", err)
	}
}
