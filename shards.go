package ducksplit

import (
	"context"
	"errors"
	"time"

	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/shard"
)

type (
	// Plan fixes a query, its exact input and its shards, for any machine that sees the input at the
	// same paths. It is immutable, and has these methods:
	//
	//	Bytes() []byte   its file, for ReadPlan, which docs/format.md describes
	//	ID() string      a digest of all that it fixes
	//	SQL() string     the statement as it was written
	//	Shards() int     the number of shards
	//	Failed(shard int, cause error) (*Partial, error)
	//	                 the partial that tells Combine that a shard has failed
	Plan = shard.Plan
	// Partial is what a shard yields, or its failure. It is immutable, and has these methods:
	//
	//	Bytes() []byte   its Arrow IPC file, for ReadPartial, which must not be changed
	//	Err() error      the failure of a failed partial, or else nil
	Partial = shard.Partial
)

// ReadPlan returns the plan whose Bytes these are.
func ReadPlan(data []byte) (*Plan, error) { return shard.ReadPlan(data) }

// ReadPartial returns the partial whose Bytes these are, and goes on using them. Errors, also later
// ones, call it by the name.
func ReadPartial(ctx context.Context, name string, data []byte) (*Partial, error) {
	return shard.ReadPartial(ctx, name, data)
}

// PlanOptions configure a Plan. The zero value works.
type PlanOptions struct {
	// Shards is their number. Zero means one for each 2^25 rows that statistics do not rule out.
	Shards int
}

// Plan cuts a query into shards. It fixes the files' versions or the lake's snapshot, the parameters,
// the time and the session's settings. It computes the build sides of joins, which travel in the plan.
// A query that cannot be cut is ErrRefused.
func (e *Engine) Plan(ctx context.Context, sql string, opts PlanOptions, args ...Arg) (*Plan, error) {
	sql, release, err := e.lake.Resolve(ctx, e.db, sql)
	if err != nil {
		return nil, err
	}
	defer release()
	statement, err := e.prepare(ctx, sql, QueryOptions{Strict: true}, args, e.executor.PrepareForShards)
	if err != nil {
		return nil, err
	}
	p, err := shard.Env{DB: e.db, Executor: e.executor}.NewPlan(ctx, statement, opts.Shards, func(step *exec.Prepared, _ bool) (exec.Options, error) {
		query := QueryOptions{OnDeviceError: RerunOnHost, Transient: true}
		c, err := e.choose(step, query, false)
		return e.execOptions(c, query), err
	})
	if _, refused := errors.AsType[shard.Refusal](err); refused {
		err = e.refuse(ctx, statement, err)
	}
	return p, e.db.Unmask(err)
}

// PartialOptions configure one shard. The zero value works.
type PartialOptions struct {
	// Device, Share and OnDeviceError are as in QueryOptions, with Share a fraction of the shard's rows.
	Device        Device
	Share         *float64
	OnDeviceError OnDeviceError
	// Roots, unless nil, are the only folders, files and s3:// prefixes whose files may be read. A
	// symbolic link counts as where it leads.
	Roots []string
}

// Partial computes one of a plan's shards, counting from 0, on the engine's device and on DuckDB. The
// plan need not be trusted: it sees nothing of the engine's session, and DuckDB can reach only the
// shard's files. The report is of the shard's rows, which are numbered as in the whole table.
func (e *Engine) Partial(ctx context.Context, p *Plan, number int, opts PartialOptions) (*Partial, Report, error) {
	start := time.Now()
	query := QueryOptions{Device: opts.Device, Share: opts.Share, OnDeviceError: opts.OnDeviceError, Transient: true}
	if err := query.validate(); err != nil {
		return nil, Report{}, err
	}
	c := exec.Choice{Grounds: "the shard has no rows"}
	computed, err := shard.Env{DB: e.db, Executor: e.executor}.Compute(ctx, p, number, opts.Roots, func(p *exec.Prepared) (_ exec.Options, err error) {
		c, err = e.choose(p, query, false)
		return e.execOptions(c, query), err
	})
	if err != nil {
		return nil, Report{}, err
	}
	e.warnOfHandover(ctx, computed.Outcome)
	computed.Outcome.Choice = c
	report := planReport(computed.Rule, computed.Outcome)
	report.Seconds = time.Since(start).Seconds()
	return computed.Partial, report, nil
}

// Combine computes a plan's result from the partials of all its shards. Their order does not matter,
// and a repeated one is ignored. It fails with the failure of a failed partial, with ErrCoverage, or
// with ErrChanged. The result's report has only the rule, the rows and the time.
func (e *Engine) Combine(ctx context.Context, p *Plan, partials ...*Partial) (*Result, error) {
	start := time.Now()
	rows, err := shard.Env{DB: e.db}.Combine(ctx, p, partials)
	if err != nil {
		return nil, err
	}
	report := Report{Reason: "each shard has a report of its own", Seconds: time.Since(start).Seconds()}
	report.Rule, report.Rows = shard.Account(p)
	return newResult(rows, report)
}
