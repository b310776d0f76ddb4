package memory

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const mb = 1 << 20

// database is a DuckDB, and the process around it.
type database struct {
	limit, used, process, asked atomic.Int64
	fails                       atomic.Bool
}

func (d *database) MemoryLimit() int64 { return d.limit.Load() }

func (d *database) MemoryInUse() (int64, error) {
	if d.asked.Add(1); d.fails.Load() {
		return 0, errors.New("out of memory")
	}
	return d.used.Load(), nil
}

func (d *database) grow(used, process int64) {
	d.used.Store(used)
	d.process.Store(process)
}

// open returns a budget of 800 MiB, and the account of a device that gives up whatever it is asked to.
func open(t *testing.T) (*database, *Budget, *Account) {
	db := &database{}
	db.limit.Store(800 * mb)
	b := New(db)
	b.resident = db.process.Load
	t.Cleanup(b.Close)
	var a *Account
	a = b.Open(func(bytes int64) { a.Hold(bytes) })
	return db, b, a
}

func TestRowsHoldAnEighth(t *testing.T) {
	db, b, _ := open(t)
	if !b.ReserveRows(60*mb) || b.ReserveRows(41*mb) || !b.ReserveRows(40*mb) {
		t.Error("100 MiB were not granted exactly")
	}
	b.ReleaseRows(100 * mb)
	if db.limit.Store(80 * mb); b.ReserveRows(11*mb) || !b.ReserveRows(10*mb) {
		t.Error("the new limit was not followed")
	}
}

func TestADeviceGetsWhatTheRestLeave(t *testing.T) {
	db, b, a := open(t)
	check := func(want int64) {
		t.Helper()
		if a.Refresh(); a.Allowance() != want {
			t.Errorf("the allowance is %d MiB, not %d", a.Allowance()/mb, want/mb)
		}
	}
	db.grow(300*mb, 400*mb)
	if check(400 * mb); db.asked.Load() > 0 {
		t.Error("a small process ran a statement")
	}
	db.grow(500*mb, 600*mb)
	check(300 * mb)
	b.ReserveRows(50 * mb)
	b.Open(func(int64) {}).Hold(2 * mb)
	check(248 * mb)
	db.fails.Store(true)
	check(248 * mb)
	db.fails.Store(false)
	db.grow(800*mb, 900*mb)
	check(100 * mb)
}

func TestADeviceMakesWayAsDuckDBGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _, a := open(t)
		check := func(held, asked int64) {
			t.Helper()
			if time.Sleep(time.Minute); a.held.Load() != held || db.asked.Load() != asked {
				t.Errorf("it holds %d MiB after %d statements, not %d after %d", a.held.Load()/mb, db.asked.Load(), held/mb, asked)
			}
		}
		db.grow(100*mb, 600*mb)
		a.Hold(400 * mb)
		check(400*mb, 0)
		db.grow(100*mb, 5000*mb) // the program's own memory
		check(400*mb, 1)
		db.grow(650*mb, 5550*mb)
		check(150*mb, 2)
		db.limit.Store(700 * mb)
		check(50*mb, 2)
	})
}
