package trickle

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// consume reads a step's delta of a table, and returns its Z-set, after "full: " if it is full.
func (r *rig) consume(opts RunOptions, table string) (zset string) {
	r.t.Helper()
	_, err := r.Run(ctx, opts, func(run *Run) error {
		d, err := run.Delta(ctx, table)
		check(r.t, err)
		if zset = sorted(query(r.t, run, "FROM "+table+"__zset")); d.IsFull {
			zset = "full: " + zset
		}
		return nil
	})
	check(r.t, err)
	return zset
}

// on makes a write as the run of the step "source" on a day.
func (r *rig) on(n int, v verb, table, sql string, opts WriteOptions) Result {
	r.t.Helper()
	result, err := r.try(RunOptions{Step: "source", Freshness: day(n)}, v, table, sql, opts)
	check(r.t, err)
	return result
}

var reader = RunOptions{Step: "reader"}

func TestARetryReplacesTheLastAttempt(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		r.on(1, (*Run).Merge, "t", "SELECT 1 AS id, 10 AS v", byID)
		r.on(2, (*Run).Merge, "t", "SELECT 1 AS id, 20 AS v", byID)
		equal(t, "the first read", r.consume(reader, "t"), "full: 1 20 1")
		equal(t, "the retry", r.on(2, (*Run).Merge, "t", "SELECT 1 AS id, 10 AS v", byID), Result{Changed: true, Updated: 1})
		equal(t, "the consumer is told", r.consume(reader, "t"), "1 10 1; 1 20 -1")
		equal(t, "history", sorted(query(t, r.at(2), "FROM t")), "1 20")

		for _, changed := range []bool{true, false, false} {
			equal(t, "an increment", r.on(3, (*Run).Upsert, "t", "SELECT id, v + 1 AS v FROM t", byID).Changed, changed)
			r.holds("FROM t", "1 11")
		}

		r.on(4, (*Run).Append, "log", values("(1), (2)", "id"), byID)
		r.on(5, (*Run).Append, "log", values("(3), (4)", "id"), byID)
		r.consume(reader, "log")
		r.leavesAlone(func() { equal(t, "a replay", r.on(5, (*Run).Append, "log", values("(4), (3)", "id"), byID), Result{}) })
		equal(t, "other rows", r.on(5, (*Run).Append, "log", values("(4), (5), (6)", "id"), byID), Result{true, 2, 0, 1})
		equal(t, "their delta", r.consume(reader, "log"), "3 -1; 5 1; 6 1")
		r.holds("SELECT id, day(_freshness AT TIME ZONE 'UTC') FROM log__stamped", "1 4; 2 4; 4 5; 5 5; 6 5")

		r.on(5, (*Run).Replace, "other", "SELECT 1 AS a, 2 AS b", WriteOptions{})
		r.holds("FROM log", "1; 2")
		for range 2 {
			r.on(6, (*Run).Replace, "other", "SELECT a + b AS c FROM other", WriteOptions{})
			r.holds("FROM other", "3")
		}

		_, err := r.Begin(ctx, RunOptions{Step: "source", Freshness: day(5)})
		refused(t, err, ErrStale, "2025-01-05", "2025-01-06")
	})
}

func TestARetryLeavesOtherWritersRows(t *testing.T) {
	r := newRig(t)
	r.on(1, (*Run).Merge, "t", values("(1, 0), (2, 0), (3, 0), (4, 0)", "id, v"), byID)
	r.on(2, (*Run).Merge, "t", values("(1, 1), (2, 1), (5, 1)", "id, v"), byID)
	r.write((*Run).Upsert, "t", values("(1, 9), (3, 9), (6, 9)", "id, v"))
	r.on(2, (*Run).Upsert, "t", "SELECT 7 AS id, 2 AS v", byID)
	r.holds("FROM t", "1 9; 2 0; 3 9; 4 0; 6 9; 7 2")
	r.checkFormat(0)
}

func TestTheDefaultFreshnessRises(t *testing.T) {
	r := newRig(t)
	last := time.Now().Add(time.Hour)
	for _, given := range []time.Time{last, {}, {}} {
		_, err := r.Run(ctx, RunOptions{Step: "s", Freshness: given}, func(run *Run) error {
			equal(t, "later", run.Freshness().After(last), given.IsZero())
			last = run.Freshness()
			return nil
		})
		check(t, err)
	}
	_, err := r.Begin(ctx, RunOptions{Freshness: last})
	refused(t, err, nil, "name of its step")
}

func TestARunCommitsWholeOrNotAtAll(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Append, "orders", "SELECT range AS id, range % 2 AS product, range * 10 AS quantity FROM range(12)")
	step := func(run *Run) error {
		if _, err := run.Delta(ctx, "orders"); err != nil {
			return err
		}
		if _, err := run.Append(ctx, "large", SQL("FROM orders__upserts WHERE quantity >= 10"), WriteOptions{}); err != nil {
			return err
		}
		_, err := run.Merge(ctx, "totals", SQL("SELECT product AS id, sum(quantity) AS units FROM large GROUP BY ALL;"), byID)
		return err
	}
	failure := errors.New("failed")
	r.leavesAlone(func() {
		_, err := r.Run(ctx, reader, func(run *Run) error { return errors.Join(step(run), failure) })
		refused(t, err, failure)
		_, err = r.Run(ctx, reader, func(run *Run) error {
			check(t, step(run))
			_, _ = run.Merge(ctx, "totals", SQL("SELECT NULL AS id, 0 AS units"), byID) // a step that ignores an error
			return nil
		})
		refused(t, err, ErrKey)
	})
	outcome, err := r.Run(ctx, reader, step)
	check(t, err)
	equal(t, "outcome", outcome, Outcome{Changed: true, Snapshot: 2})
	r.holds("FROM totals", "0 300; 1 360")
	r.write((*Run).Append, "orders", "SELECT 12 AS id, 1 AS product, 40 AS quantity")
	_, err = r.Run(ctx, reader, step)
	check(t, err)
	equal(t, "only the total that moved", r.consume(RunOptions{Step: "x"}, "totals"), "full: 0 300 1; 1 400 1")
	d, err := r.at(Latest).Delta(ctx, "totals", 2)
	check(t, err)
	rows, err := d.ZSet(ctx)
	equal(t, "its delta", fmt.Sprint(texts(t, rows, err)), "[1 360 -1 1 400 1]")
	equal(t, "step", r.at(Latest).Snapshot().Step, "reader")
	r.checkFormat(0)
}

func TestDeltas(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		r.write((*Run).Merge, "t", values("(1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')", "id, v"), "id")
		r.consume(RunOptions{Step: "reader", Freshness: day(1)}, "t")
		r.write((*Run).Merge, "t", values("(1, 'x'), (2, 'x'), (5, 'e'), (6, 'f')", "id, v"))
		r.write((*Run).Merge, "t", values("(1, 'a'), (2, 'B'), (4, 'd'), (5, 'e')", "id, v"))
		second := RunOptions{Step: "reader", Freshness: day(2)}
		r.leavesAlone(func() {
			_, err := r.Run(ctx, second, func(run *Run) error {
				_, err := run.Query(ctx, "FROM t__zset")
				refused(t, err, nil, "Delta first")
				d, err := run.Delta(ctx, "t")
				check(t, err)
				equal(t, "range", fmt.Sprint(d.IsFull, d.From, d.To), "false 1 3")
				rows, err := d.Upserts(ctx)
				equal(t, "upserts", sorted(texts(t, rows, err)), "2 B; 5 e")
				rows, err = d.Deletes(ctx)
				equal(t, "deletes", sorted(texts(t, rows, err)), "3")
				equal(t, "in SQL", sorted(query(t, run, "SELECT sum(_weight), count(*) FROM t__zset JOIN t USING (id)")), "1 3")
				return nil
			})
			check(t, err)
			equal(t, "a retry reads it again", r.consume(second, "t"), "2 B 1; 2 b -1; 3 c -1; 5 e 1")
			equal(t, "the next run", r.consume(reader, "t"), "")
			check(t, r.Refresh(ctx, "reader", "t"))
			equal(t, "after a refresh", r.consume(reader, "t"), "full: 1 a 1; 2 B 1; 4 d 1; 5 e 1")
		})

		r.write((*Run).Replace, "plain", values("(1), (1), (2)", "n"))
		r.consume(reader, "plain")
		_, err := r.update("plain", map[string]string{"n": "n + 1"}, "")
		check(t, err)
		equal(t, "copies", r.consume(reader, "plain"), "1 -1; 1 -1; 2 1; 3 1")
		r.write((*Run).Replace, "plain", "FROM plain WHERE n = 3")
		equal(t, "republished", r.consume(reader, "plain"), "full: 3 1")
		equal(t, "not republished", r.consume(reader, "plain"), "")
	})
}

func TestSkipping(t *testing.T) {
	r := newRig(t)
	_, err := r.Step(ctx, "source")
	refused(t, err, ErrNotFound)
	for i, state := range []int{1, 1, 2, 2} {
		fresh := i%2 == 0
		_, err := r.Run(ctx, RunOptions{Step: "source"}, func(run *Run) error {
			result, err := run.Merge(ctx, "t", SQL(fmt.Sprint("SELECT 1 AS id, ", state, " AS v")), byID)
			if !result.Changed {
				run.Skip()
			}
			return err
		})
		check(t, err)
		step, err := r.Step(ctx, "source")
		check(t, err)
		equal(t, "skipped", step.Skipped, !fresh)
		r.write((*Run).Append, "unrelated", "SELECT 1")
		_, err = r.Run(ctx, reader, func(run *Run) error {
			changed, err := run.Changed(ctx, "t")
			equal(t, "changed", changed, fresh)
			return err
		})
		check(t, err)
	}
	equal(t, "snapshots", r.head(), 6)
}

func TestRetention(t *testing.T) {
	for name, opts := range map[string]WriteOptions{"runs": {RetainRuns: 2}, "age": {RetainFor: 36 * time.Hour}} {
		t.Run(name, func(t *testing.T) {
			inBothStores(t, func(t *testing.T, r *rig) {
				opts.Key = byID.Key
				run := func(n int) {
					_, err := r.Run(ctx, RunOptions{Step: "source", Freshness: day(n)}, func(run *Run) error {
						_, err1 := run.Append(ctx, "log", SQL(fmt.Sprint("SELECT ", n, " AS id")), opts)
						_, err2 := run.Merge(ctx, "state", SQL(fmt.Sprintf("FROM range(%d) r(id)", n)), opts)
						return errors.Join(err1, err2)
					})
					check(t, err)
				}
				both := func(step string) string {
					return r.consume(RunOptions{Step: step}, "log") + " | " + r.consume(RunOptions{Step: step}, "state")
				}
				run(1)
				both("slow")
				both("quick")
				run(2)
				run(3)
				r.leavesAlone(func() { run(3) })
				equal(t, "within retention", both("quick"), "1 -1; 2 1; 3 1 | 1 1; 2 1")
				run(4)
				equal(t, "behind it", both("slow"), "full: 3 1; 4 1 | full: 0 1; 1 1; 2 1; 3 1")
				r.holds("FROM log", "3; 4")
			})
		})
	}
}
