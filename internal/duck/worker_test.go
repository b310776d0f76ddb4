package duck

import "testing"

func TestAWorkerDoesNotBringAnotherSessionsClock(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := Open(Options{})
	must(err)
	defer db.Close()
	busy, err := db.NewSession()
	must(err)
	other, err := db.NewSession()
	must(err)
	const zone, set = "SELECT current_setting('TimeZone')", "SET SESSION TimeZone = 'Pacific/Chatham'"
	var want string
	must(busy.WithSession(t.Context(), func(c *Conn) error {
		want, err = c.Text(t.Context(), zone)
		return err
	}))
	must(other.WithSession(t.Context(), func(c *Conn) error {
		must(c.Exec(t.Context(), set))
		return c.ShareClock(t.Context(), set)
	}))
	must(other.Exec(t.Context(), "SELECT 1"))
	if got, err := busy.Texts(t.Context(), zone); err != nil || got[0][0] != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}
