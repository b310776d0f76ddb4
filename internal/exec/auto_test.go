package exec

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// rig runs queries of a table t, whose 600,000 rows are in a hundred row groups.
type rig struct {
	*testing.T
	executor *Executor
	devices  *pool.Pool
}

func newRig(t *testing.T) rig {
	db, err := catalog.Open(catalog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r := rig{t, New(db), pool.New(pool.Options{})}
	t.Cleanup(db.Close)
	t.Cleanup(func() { r.check(r.devices.Close(errors.New("closed"))) })
	path := filepath.Join(t.TempDir(), "t.parquet")
	r.check(db.Exec(t.Context(), "COPY (SELECT i % 7 AS k, i % 1000 AS v FROM range(600000) r(i)) TO "+sqltext.Text(path)+" (ROW_GROUP_SIZE 6144)"))
	r.check(db.Register(t.Context(), "t", path))
	return r
}

func (r rig) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r rig) choose(sql string, transient bool) (*Prepared, Choice) {
	p, err := r.executor.Prepare(r.Context(), sql)
	r.check(err)
	c, err := Choose(r.devices, p, Request{Device: pool.Auto, Transient: transient})
	r.check(err)
	return p, c
}

func (r rig) run(p *Prepared, opts Options) (string, Outcome) {
	opts.Threads = 2
	rows, outcome, err := r.executor.Run(r.Context(), p, opts)
	r.check(err)
	defer rows.Release()
	return rows.Texts()[0][0], outcome
}

func TestASmallQueryGetsTheDeviceWhenItComesAgain(t *testing.T) {
	r := newRig(t)
	p, first := r.choose("SELECT sum(v)::VARCHAR FROM t WHERE v > 1", false)
	if r.run(p, Options{Choice: first, Keep: true}); first.Device != nil {
		t.Errorf("the first run has the device: %s", first.Grounds)
	}
	if _, c := r.choose("SELECT sum(v)::VARCHAR FROM t WHERE v > 2", false); c.Device == nil {
		t.Errorf("the same shape with another literal has no device: %s", c.Grounds)
	}
	if _, c := r.choose("SELECT sum(v)::VARCHAR FROM t WHERE v > 2", true); c.Device != nil {
		t.Errorf("a query that keeps nothing has the device: %s", c.Grounds)
	}
	if _, c := r.choose("SELECT max(v)::VARCHAR FROM t", false); c.Device != nil {
		t.Errorf("another shape has the device: %s", c.Grounds)
	}
}

func TestExtremesInTheFootersAreLeftToDuckDB(t *testing.T) {
	r := newRig(t)
	for sql, want := range map[string]bool{
		"SELECT min(k), max(v), count(*) FROM t":              false,
		"SELECT min(k), count(v), max(v) FROM t WHERE v >= 0": false,
		"SELECT min(k), max(v), sum(v) FROM t":                true,
		"SELECT min(k), max(v + k) FROM t":                    true,
		"SELECT min(k), max(v) FROM t WHERE v > 1":            true,
		"SELECT min(k), max(v) FILTER (k > 1) FROM t":         true,
		"SELECT max(v) FROM t GROUP BY k":                     true,
	} {
		if _, c := r.choose(sql, false); (c.Device != nil) != want {
			t.Errorf("%s: %s", sql, c.Grounds)
		}
	}
}

func TestSpeedsSeenOverruleTheEstimate(t *testing.T) {
	r := newRig(t)
	const sql = "SELECT sum(v * k)::VARCHAR FROM t"
	p, c := r.choose(sql, true)
	if c.Device == nil || c.Watch == nil {
		t.Fatalf("the first run is not the device's, with a watch: %+v", c)
	}
	p.Job.Use()
	p.Job.Record(resident.OnHost, time.Second)
	p.Job.Record(resident.Reading, 2*time.Second)
	if _, c := r.choose(sql, true); !strings.Contains(c.Grounds, "DuckDB has been faster") {
		t.Errorf("with nothing to keep: %s", c.Grounds)
	}
	if _, c = r.choose(sql, false); c.Device == nil {
		t.Errorf("the columns are not made resident: %s", c.Grounds)
	}
	p.Job.Record(resident.Reading, 2*time.Second)
	if _, c := r.choose(sql, false); c.Device != nil {
		t.Errorf("columns that do not stay are read again: %s", c.Grounds)
	}
	r.run(p, Options{Choice: Choice{Device: c.Device}, Share: new(1.0), Keep: true})
	for run, wanted := range []bool{true, true, false} { // one slow run may be chance
		if _, c := r.choose(sql, false); (c.Device != nil) != wanted {
			t.Errorf("after %d slow runs on resident columns: %s", run, c.Grounds)
		}
		p.Job.Record(resident.InPlace, 2*time.Second)
	}
}

func TestDuckDBTakesOverFromADeviceThatIsBehind(t *testing.T) {
	r := newRig(t)
	p, c := r.choose("SELECT sum(v * k)::VARCHAR FROM t", true)
	want, _ := r.run(p, Options{})
	// With a pinned share the device is sure to start, and with no margin to lose.
	got, outcome := r.run(p, Options{Choice: Choice{Device: c.Device, Alone: true, Watch: &Watch{}, Way: c.Way}, Share: new(1.0)})
	if got != want || !errors.Is(outcome.Handover, ErrBehind) || len(outcome.Arms) != 1 || outcome.Arms[0].Name != HostArm || outcome.Arms[0].Range.Rows != 600000 {
		t.Errorf("got %s, want %s: %+v", got, want, outcome)
	}
	if _, c := r.choose("SELECT sum(v * k)::VARCHAR FROM t", true); c.Device != nil {
		t.Errorf("the outcome is not remembered: %s", c.Grounds)
	}
}

func TestTheWatchWeighsWhatIsLeft(t *testing.T) {
	const rows, perRow = 1e8, 100e-9
	for name, c := range map[string]struct {
		elapsed        time.Duration
		host           float64
		sampled, stops bool
	}{
		"quick for each value": {100 * time.Millisecond, 0, false, false},
		"slower than DuckDB":   {500 * time.Millisecond, perRow / 2, true, true},
		"about as fast":        {500 * time.Millisecond, perRow * 0.9, true, false},
	} {
		sampled := false
		w := watcher{Watch: defaultWatch, rows: rows, values: 4 * rows, threads: 2, done: rows / 20, sample: func() (float64, error) { sampled = true; return c.host, nil }}
		if stops := w.behind(c.elapsed); stops != c.stops || sampled != c.sampled {
			t.Errorf("%s: sampled %t, stops %t", name, sampled, stops)
		}
	}
}
