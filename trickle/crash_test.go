package trickle

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/storage"
)

var inFull = flag.Bool("crash.full", false, "fail every operation, and kill and race for longer")

// either picks the size of a test's short form, or of its full one.
func either(short, full int) int {
	if *inFull {
		return full
	}
	return short
}

// The lake under these tests is at a turn, n, which decides all its rows. Some turns inline their rows
// and deletes, and others write files.
const (
	lastTurn = "(SELECT coalesce(max(n), 0) AS n FROM log)"
	logRows  = "unnest(range(CASE WHEN n % 2 = 0 THEN 11 ELSE 1 END)) AS line"
	stateAt  = `SELECT id, (1 - id % 2) * (n // 3) + (id = n + 5)::INTEGER AS v, id % 7 AS w FROM (SELECT n, unnest(range(n, n + 40)) AS id FROM ` + lastTurn + ")"
)

// victim is the writer that is killed. Its turns also take a third table through its life, again and again.
const victim = "victim"

// lifeOfSide returns the changes of each turn, and shapesOfSide what they leave.
func lifeOfSide(snapshot int64) [][]edit {
	return [][]edit{
		{dropTable("moved")},
		{writing((*Run).Merge, "side", "SELECT i::INTEGER AS id, i::INTEGER AS v FROM range(20) r(i)", WriteOptions{Key: byID.Key, PartitionBy: []string{"bucket(2, v)"}})},
		{renameColumn("side", "v", "w"), setType("side", "id", "BIGINT")},
		{setType("side", "w", "VARCHAR")},
		{setKey("side", "w"), dropColumn("side", "id"), renameTable("side", "moved")},
		{dropTable("moved"), restoreTable("moved", snapshot)},
	}
}

var shapesOfSide = []string{"", "side [id] [{id INTEGER} {v INTEGER}]", "side [id] [{id BIGINT} {w INTEGER}]", "side [id] [{id BIGINT} {w VARCHAR}]",
	"moved [w] [{w VARCHAR}]", "moved [w] [{w VARCHAR}]"}

// sideIsAt checks the third table after a turn of the victim's.
func (r *rig) sideIsAt(n int) {
	r.t.Helper()
	tables, err := r.at(Latest).Tables(ctx)
	check(r.t, err)
	var shape string
	for _, t := range tables {
		if t.Name != "log" && t.Name != "state" {
			shape += fmt.Sprint(t.Name, " ", t.Key, t.Columns)
			r.holds(fmt.Sprintf("SELECT count(*), sum(%s::INTEGER) FROM %s", t.Columns[len(t.Columns)-1].Name, t.Name), "20 190")
		}
	}
	equal(r.t, fmt.Sprint("the third table at turn ", n), shape, shapesOfSide[n%len(shapesOfSide)])
}

// takeTurn commits the next turn, and returns its number.
func (r *rig) takeTurn(writer string) (n int, err error) {
	opts := RunOptions{Step: writer}
	if writer == victim {
		opts.Step = ""
	}
	_, err = r.Run(ctx, opts, func(run *Run) error {
		next := "SELECT 1::BIGINT AS n"
		if lake.Lookup(run.txn.Tables, "log") != nil {
			next = "SELECT n + 1 AS n FROM " + lastTurn
		}
		rows, err := run.Query(ctx, next)
		if err != nil {
			return err
		}
		n, _ = strconv.Atoi(texts(r.t, rows, nil)[0]) // it is a number
		_, err = run.Append(ctx, "log", SQL(fmt.Sprintf("SELECT n, '%s' AS writer, %s FROM (SELECT %d::BIGINT AS n)", writer, logRows, n)), WriteOptions{})
		if err == nil {
			_, err = run.Merge(ctx, "state", SQL(stateAt), WriteOptions{Key: []string{"id"}, ClusterBy: []string{"w"}})
		}
		if err == nil && writer == victim {
			for _, e := range lifeOfSide(run.txn.Snapshot.ID)[n%len(shapesOfSide)] {
				_, err = e(run)
			}
		}
		return err
	})
	return n, err
}

// turn returns the turn that the lake is at, having seen that its rows are exactly that turn's.
func (r *rig) turn() int {
	r.t.Helper()
	if len(r.at(Latest).names.txn.Tables) == 0 {
		return 0
	}
	differ := func(a, b string) string {
		return fmt.Sprintf("(SELECT count(*) FROM (((%s) EXCEPT ALL (%s)) UNION ALL ((%[2]s) EXCEPT ALL (%[1]s))))", a, b)
	}
	found := query(r.t, r, fmt.Sprintf("SELECT n, %s, %s FROM %s", differ("FROM state", stateAt),
		differ("SELECT n, line FROM log", "SELECT n, "+logRows+" FROM (SELECT unnest(range(1, n + 1)) AS n FROM "+lastTurn+")"), lastTurn))[0]
	turn, wrong, _ := strings.Cut(found, " ")
	equal(r.t, "the wrong rows of state and log at turn "+turn, wrong, "0 0")
	n, err := strconv.Atoi(turn)
	check(r.t, err)
	return n
}

// survived checks a lake after a failure: it is sound, and at the turn that was acknowledged, or at
// most so many later.
func (r *rig) survived(acknowledged, underWay int) int {
	r.t.Helper()
	n := r.turn()
	if n < acknowledged || n > acknowledged+underWay {
		r.t.Fatalf("the lake is at turn %d, with %d acknowledged and %d under way", n, acknowledged, underWay)
	}
	r.isSound()
	return n
}

// A trial is work that is made to fail, on a lake that has had some turns.
type trial struct {
	name  string
	turns int
	// gains is the turns that the work adds.
	gains int
	work  func(*rig) error
}

var trials = []trial{
	{"first write", 0, 1, func(r *rig) error { _, err := r.takeTurn("writer"); return err }},
	{"write", 2, 1, func(r *rig) error { _, err := r.takeTurn("writer"); return err }},
	{"checkpoint", 4, 0, func(r *rig) error { _, err := r.Checkpoint(ctx); return err }},
}

// prepared returns a new lake for a trial.
func (tr trial) prepared(t *testing.T) *rig {
	r := newRig(t)
	r.forgetAtOnce()
	for range tr.turns {
		_, err := r.takeTurn("writer")
		check(t, err)
	}
	return r
}

// inTurn runs each trial with a fault at each of its operations, or in the short form at one in so
// many. attempt does the work on the lake in a folder, and reports whether it got as far as the fault.
func inTurn(t *testing.T, oneIn int, attempt func(t *testing.T, tr trial, folder string, at int) (struck bool, err error)) {
	for _, tr := range trials {
		model := tr.prepared(t)
		check(t, model.Close())
		for at, struck := either(oneIn/2, 0)+1, true; struck; at += either(oneIn, 1) {
			struck = false
			t.Run(fmt.Sprint(tr.name, "/", at), func(t *testing.T) {
				var r *rig
				if folder := t.TempDir(); *onServers {
					r = tr.prepared(t)
				} else {
					check(t, os.CopyFS(folder, os.DirFS(model.folder)))
					r = openRig(t, folder, Options{}, nil)
				}
				var err error
				if struck, err = attempt(t, tr, r.folder, at); !struck {
					check(t, err)
				}
				if err == nil {
					r.survived(tr.turns+tr.gains, 0)
					return
				}
				n := r.survived(tr.turns, tr.gains)
				check(t, tr.work(r))
				equal(t, "the turn once the work is done again", r.turn(), n+tr.gains)
			})
		}
	}
}

// saboteur fails one operation of a lake's store or catalog. Those that last beyond a transaction can
// fail before they take effect or after, and count as two.
type saboteur struct {
	datafile.Store
	// left counts down to the fault. It is below zero once that has struck, and until it is armed.
	left    int
	writing bool
}

var errSabotage = fmt.Errorf("sabotage: %w", syscall.ENOSPC)

func (s *saboteur) strike() error {
	if s.left--; s.left == 0 {
		return errSabotage
	}
	return nil
}

func (s *saboteur) around(lasting bool, do func() error) error {
	err := s.strike()
	if err == nil {
		err = do()
	}
	if err == nil && lasting {
		err = s.strike()
	}
	return err
}

func (s *saboteur) intercept(statement string, run func() error) error {
	verb, _, _ := strings.Cut(statement, " ")
	if s.writing = s.writing && verb != "BEGIN"; verb == "INSERT" || verb == "DELETE" || verb == "CREATE" {
		s.writing = true
	}
	return s.around(verb == "COMMIT" && s.writing, run)
}

// Put can also find the disk full half-way through its file.
func (s *saboteur) Put(ctx context.Context, path string, write func(string) error) error {
	return s.around(true, func() error {
		return s.Store.Put(ctx, path, func(local string) error {
			if err := write(local); err != nil || s.strike() == nil {
				return err
			}
			return errors.Join(errSabotage, os.Truncate(local, 100))
		})
	})
}

func (s *saboteur) Remove(ctx context.Context, path string) error {
	return s.around(true, func() error { return s.Store.Remove(ctx, path) })
}

func (s *saboteur) Get(ctx context.Context, path string) (string, error) {
	local, err := s.Store.Get(ctx, path)
	return local, cmp.Or(err, s.strike())
}

func (s *saboteur) Stat(ctx context.Context, path string) (storage.Object, error) {
	entry, err := s.Store.Stat(ctx, path)
	return entry, cmp.Or(err, s.strike())
}

func (s *saboteur) List(ctx context.Context, folder string) ([]storage.Object, error) {
	entries, err := s.Store.List(ctx, folder)
	return entries, cmp.Or(err, s.strike())
}

func TestCrashAtEachOperation(t *testing.T) {
	inTurn(t, 61, func(t *testing.T, tr trial, folder string, at int) (bool, error) {
		s := &saboteur{Store: datafile.NewStore(shared)}
		r := openRigWith(t, folder, Options{}, lake.Options{Store: s, Intercept: s.intercept})
		s.left = at
		err := tr.work(r)
		if s.left <= 0 && !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got the error %v, want the one that was planted", err)
		}
		return s.left <= 0, err
	})
}

// A postponed lake's first commit leaves no lake unless it takes effect, and is in nobody's way.
func TestCrashInAPostponedLake(t *testing.T) {
	for at, struck := 1, true; struck; at += either(17, 1) {
		s := &saboteur{Store: datafile.NewStore(shared)}
		r := openRigWith(t, t.TempDir(), Options{Postpone: true}, lake.Options{Intercept: s.intercept})
		s.left = at
		_, err := r.try(RunOptions{}, (*Run).Replace, "t", "SELECT 1", WriteOptions{})
		struck, s.left = s.left <= 0, -1
		equal(t, "it failed", errors.Is(err, errSabotage), struck)
		if left, _, err := openAtSite(r.folder, Options{MustExist: true}, lake.Options{}); !errors.Is(err, ErrNotFound) {
			check(t, err)
			made := &rig{Lake: left, t: t}
			made.isSound()
			made.holds("FROM t", "1")
			check(t, left.Close())
		}
		next := openRig(t, r.folder, Options{Postpone: true}, nil)
		next.write((*Run).Replace, "t", "SELECT 2")
		r.write((*Run).Replace, "t", "SELECT 3")
		next.holds("FROM t", "3")
	}
}

// The catalog fails at the end of the first commit, and the same open lake then tries again.
func TestAPostponedLakeOutlivesItsFirstCommit(t *testing.T) {
	for _, tookEffect := range []bool{false, true} {
		armed, recorded := true, false
		r := openRigWith(t, t.TempDir(), Options{Postpone: true}, lake.Options{Intercept: func(statement string, run func() error) error {
			if recorded = recorded || strings.HasPrefix(statement, "INSERT INTO ducksplit_write"); !armed || !recorded || statement != "COMMIT" {
				return run()
			}
			if armed = false; tookEffect {
				check(t, run())
			}
			return errSabotage
		}})
		_, err := r.try(RunOptions{}, (*Run).Append, "t", "SELECT 1 AS id", WriteOptions{})
		refused(t, err, errSabotage)
		if tookEffect {
			r.holds("FROM t", "1")
		} else {
			_, _, err = openAtSite(r.folder, Options{MustExist: true}, lake.Options{})
			refused(t, err, ErrNotFound)
		}
		r.write((*Run).Append, "t", "SELECT 2 AS id")
		r.holds("FROM t", map[bool]string{false: "2", true: "1; 2"}[tookEffect])
		r.isSound()
	}
}

func TestPostponedLakesRaceToBeMade(t *testing.T) {
	folder := t.TempDir()
	rigs := []*rig{openRig(t, folder, Options{Postpone: true}, nil), openRig(t, folder, Options{Postpone: true}, nil)}
	var group errgroup.Group
	for i := range 4 {
		group.Go(func() error {
			_, err := rigs[i%2].try(RunOptions{}, (*Run).Append, "t", fmt.Sprintf("SELECT %d AS id", i), WriteOptions{})
			return err
		})
	}
	check(t, group.Wait())
	for _, r := range rigs {
		r.holds("FROM t", "0; 1; 2; 3")
		r.isSound()
	}
}

// A read that fails at its very end has its rows, which must not hide the failure.
func TestMaintenanceReportsEachFailedCommit(t *testing.T) {
	for at, left := 1, 0; left <= 0; at++ {
		r := openRigWith(t, t.TempDir(), Options{}, lake.Options{Intercept: func(statement string, run func() error) error {
			if statement == "COMMIT" {
				if left--; left == 0 {
					return errSabotage
				}
			}
			return run()
		}})
		r.write((*Run).Append, "t", "SELECT 1 AS id")
		left = at
		if _, err := r.Flush(ctx, ""); left <= 0 {
			refused(t, err, errSabotage)
		} else {
			check(t, err)
		}
	}
}
