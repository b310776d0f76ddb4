package trickle

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/laketable"
	"github.com/ducksplit/ducksplit/internal/selftest"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// leastSplitRows is the fewest rows for which a query is even bound for a device that nobody has asked for.
const leastSplitRows = 1 << 20

// splitter runs queries over a lake's stored tables on a device and on DuckDB at once, as an engine does.
type splitter struct {
	opts DeviceOptions
	// own is the pool that it uses unless opts have one. It opens nothing before a query needs it.
	own      *pool.Pool
	tables   *laketable.Tables
	executor func() *exec.Executor
	// splits counts the queries that a device was given a part of.
	splits atomic.Int64
}

func newSplitter(l *lake.Lake, db *catalog.DB, opts DeviceOptions) *splitter {
	opts.Device = cmp.Or(opts.Device, string(pool.Auto))
	return &splitter{opts: opts, tables: laketable.Over(l), executor: sync.OnceValue(func() *exec.Executor { return exec.New(db) }), own: pool.New(pool.Options{
		Device: device.Options{Memory: opts.DeviceMemory, Threads: each.Cores(), Budget: db.Budget()}, CUDA: cuda.Options{Ordinal: opts.GPU},
		SelfTest: func(gpu backend.Backend, folder string) pool.SelfTest {
			return selftest.NewTrial(gpu, folder, slog.New(slog.DiscardHandler))
		},
	})}
}

// insists reports whether the caller has asked for a device.
func (s *splitter) insists() bool { return s.opts.Share != nil || pool.Name(s.opts.Device).Specific() }

// run returns the result of a query at a snapshot, or nil if DuckDB alone is to run it.
func (s *splitter) run(ctx context.Context, db *catalog.DB, sql string, snapshot int64) (*duck.Rows, error) {
	sql, release, err := s.tables.ResolveAt(ctx, db, sql, snapshot)
	if err != nil {
		return nil, ctx.Err() // DuckDB finds any mistake again, and quotes the caller's own text
	}
	defer release()
	p, err := s.executor().Prepare(ctx, sql)
	if err != nil || !p.Query || !p.Splittable() {
		return nil, ctx.Err()
	}
	devices, name := cmp.Or(s.opts.Devices, s.own), pool.Name(s.opts.Device)
	if !s.insists() && !exec.WantsDevice(devices, p, name) {
		return nil, nil
	}
	s.splits.Add(1)
	rows, _, err := s.executor().Execute(ctx, p, func(part *exec.Prepared, follows bool) (exec.Options, error) {
		choice, err := exec.Choose(devices, part, exec.Request{Device: name, Share: s.opts.Share, Transient: true, Follows: follows, Threads: each.Cores()})
		return exec.Options{Choice: choice, Share: s.opts.Share, Threads: each.Cores(), Rerun: true}, err
	})
	return rows, err
}

// compute is bind for a whole query. One that splits is run now, and the query that is returned reads its result.
func (n *names) compute(ctx context.Context, scope *duck.Scope, sql string) (string, error) {
	worthwhile, err := n.worthSplitting(ctx, sql)
	var rows *duck.Rows
	if worthwhile {
		rows, err = n.splitter.run(ctx, n.db, sql, n.txn.Snapshot.ID)
	}
	if err != nil {
		return "", err
	}
	if rows == nil {
		return n.bind(ctx, scope, sql)
	}
	from, end := n.db.Expose(true, rows)
	scope.Defer(func() { end(); rows.Release() })
	columns := make([]string, len(rows.Names))
	for i, name := range rows.Names {
		columns[i] = sqltext.ColumnName(i) + " AS " + sqltext.Name(name)
	}
	return fmt.Sprintf("SELECT * FROM (SELECT %s FROM %s)", sqltext.Commas(columns), from), nil
}

// worthSplitting reports whether a query reads only tables that are as the snapshot has them, and enough rows.
func (n *names) worthSplitting(ctx context.Context, sql string) (bool, error) {
	if n.splitter.opts.Device == string(pool.None) || slices.ContainsFunc(slices.Collect(sqlparse.Lex(sql)), func(t sqlparse.Token) bool { return t.Is("query", "query_table") }) {
		return false, nil
	}
	var rows int64
	for _, t := range sqlparse.TableNames(sql) {
		name := strings.Join(t.Path, ".")
		table, isCTE := lake.Lookup(n.txn.Tables, name), sqlparse.DefinesCTE(sql, name)
		if table == nil && isCTE {
			continue
		} else if table == nil || isCTE {
			return false, nil
		}
		d, err := n.draft(ctx, name)
		if err != nil || d.Changed() {
			return false, nil //nolint:nilerr // binding meets it again
		}
		d.Blind = false // what the run writes to the table may depend on what it reads
		if err := n.lake.Read(ctx, func(t lake.Tx) { rows += t.NextRowID(d.ID) }); err != nil {
			return false, err
		}
	}
	return rows >= leastSplitRows || rows > 0 && n.splitter.insists(), nil
}
