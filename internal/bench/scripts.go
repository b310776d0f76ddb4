package bench

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit"
)

// script is one run of a cold case that times something other than a statement alone. e has the arm's options and
// tables, and is not open. If it has a check, the run verifies its answer.
type script func(ctx context.Context, arm Arm, e *timedEngine, sql string) (sample, error)

// timeFromOpening adds to a statement's time that of opening its database and defining its views and macros.
func timeFromOpening(ctx context.Context, arm Arm, e *timedEngine, sql string) (sample, error) {
	start := time.Now()
	run, err := openSide(ctx, arm, e)
	if err != nil {
		return sample{}, err
	}
	defer run.close()
	opening := time.Since(start)
	first, err := run.statement(ctx, sql)
	first.elapsed += opening
	return first, err
}

// side is an open database of either kind. background may run at the same time as statement.
type side struct {
	statement  func(context.Context, string) (sample, error)
	background func(context.Context, string) error
	close      func()
}

func openSide(ctx context.Context, arm Arm, e *timedEngine) (side, error) {
	if arm == Stock {
		db, err := openStock(ctx, e.opts, "VIEW", e.tables)
		return side{db.run, db.runOnNewConnection, db.close}, err
	}
	statement := func(ctx context.Context, sql string) (sample, error) {
		return e.query(ctx, sql, ducksplit.QueryOptions{})
	}
	background := func(ctx context.Context, sql string) error {
		unchecked := timedEngine{engine: e.engine}
		_, err := unchecked.query(ctx, sql, ducksplit.QueryOptions{})
		return err
	}
	return side{statement, background, e.close}, e.open(ctx)
}

// beside times a statement while another hashes some numbers. That one is then cancelled.
func beside(numbers int64) script {
	const headStart = 20 * time.Millisecond
	return func(ctx context.Context, arm Arm, e *timedEngine, sql string) (sample, error) {
		db, err := openSide(ctx, arm, e)
		if err != nil {
			return sample{}, err
		}
		defer db.close()
		long, cancel := context.WithCancel(ctx)
		ended := make(chan error)
		go func() { ended <- db.background(long, fmt.Sprintf("SELECT max(hash(i)) FROM range(%d) r(i)", numbers)) }()
		time.Sleep(headStart)
		run, err := db.statement(ctx, sql)
		cancel()
		if failure := <-ended; !errors.Is(failure, context.Canceled) {
			err = cmp.Or(err, failure)
		}
		return run, err
	}
}

// lookUps times a statement through database/sql for some ids, evenly spaced among a table's. The statement ends
// in "= ?", and returns the integer amount of one row.
func lookUps(count, ids int64) script {
	step := ids / count
	return func(ctx context.Context, arm Arm, e *timedEngine, statement string) (sample, error) {
		db, err := openDriver(arm, e.opts)
		if err != nil {
			return sample{}, err
		}
		defer db.Close()
		if err := db.PingContext(ctx); err != nil {
			return sample{}, err
		}
		var sum int64
		start := time.Now()
		for i := range count {
			var amount int64
			if err := db.QueryRowContext(ctx, statement, i*step).Scan(&amount); err != nil {
				return sample{}, err
			}
			sum += amount
		}
		run := sample{elapsed: time.Since(start), rows: count}
		if e.check == nil {
			return run, nil
		}
		all := fmt.Sprintf("%s IN (FROM range(0, %d, %d))", strings.TrimSuffix(statement, " = ?"), count*step, step)
		want, err := stockInteger(ctx, "SELECT sum(amount)::BIGINT FROM ("+all+")")
		return run, cmp.Or(err, expect("the sum of the amounts", sum, want))
	}
}

func openDriver(arm Arm, opts ducksplit.Options) (*sql.DB, error) {
	dsn := fmt.Sprintf("?threads=%d", opts.Threads)
	if opts.Memory > 0 {
		dsn += fmt.Sprintf("&memory_limit=%dB", opts.Memory)
	}
	var connector driver.Connector
	var err error
	if arm == Stock {
		connector, err = duckdb.NewConnector(dsn, nil)
	} else {
		connector, err = ducksplit.NewConnector(dsn, opts)
	}
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
