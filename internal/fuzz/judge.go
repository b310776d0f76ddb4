package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// mode is a way to run a query.
type mode struct {
	// boundary is the number of rows that the device takes, unless the arms race.
	boundary int
	racing   bool
	// cold frees the table's columns first, pin loads them, and transient leaves none behind.
	cold, pin, transient bool
}

// outcome is what became of a query that the engine did not get wrong.
type outcome struct {
	report ducksplit.Report
	// remark names the licence in docs/sql.md that the engine made use of, if any.
	remark string
}

const (
	bothFail    = "an error on both sides"
	kernelError = "a pinned share kept an error that DuckDB's optimiser avoids"
	noRoom      = "a pinned share found no room"
	unneeded    = "DuckDB alone failed, in a row that WHERE rejects"
	partWay     = "a sum overflowed part of the way on one side"
	noJoin      = "the device took rows, but DuckDB ran the joins"
)

var (
	// sumOverflow goes by words, since DuckDB gives every overflow one type of error.
	sumOverflow = regexp.MustCompile(`(?i)overflow in (hugeint addition|(a )?sum|avg)`)
	// particulars matches what differs between two messages with one cause.
	particulars = regexp.MustCompile(`(?s)\n.*|"[^"]*"|'[^']*'|/[^ ,]+|-?\d[\d.,e+]*`)
)

func gist(message string) string {
	return fmt.Sprintf("%.140s", particulars.ReplaceAllString(message, "_"))
}

func errorFault(kind string, err error) *fault {
	return &fault{kind + ": " + gist(err.Error()), err.Error()}
}

// ask runs a query on the engine. The answer has no types, unless its schema is new to want's.
func (r *round) ask(ctx context.Context, statements []string, m mode, want answer) (a answer, report ducksplit.Report, err error) {
	opts := ducksplit.QueryOptions{Transient: m.transient}
	if !m.racing {
		opts.Share = ducksplit.Share(float64(m.boundary) / float64(max(r.table.rows, 1)))
	}
	if m.cold {
		err = r.engine.Unpin(ctx, "t")
	}
	if m.pin && err == nil && r.options.DeviceMemory == 0 {
		_, err = r.engine.Pin(ctx, "t")
	}
	var result *ducksplit.Result
	for _, statement := range statements {
		if err == nil {
			result, err = r.engine.Query(ctx, statement, opts)
		}
		if err != nil {
			return a, report, err
		}
		defer result.Release()
	}
	// SQL types cost a statement, and nearly follow from Arrow's.
	signature := strings.Join(want.types, " ")
	for _, field := range result.Schema().Fields() {
		a.names, signature = append(a.names, field.Name), signature+field.Type.Fingerprint()
	}
	if a.types = r.types[signature]; a.types == nil {
		if a.types, err = result.Types(ctx); err != nil {
			return a, report, err
		}
		r.types[signature] = a.types
	}
	a.rows, err = readRows(result)
	return a, result.Report(), err
}

// judge runs a query on both sides, and holds the engine to docs/sql.md.
func (r *round) judge(ctx context.Context, q query, m mode) (outcome, *fault) {
	want, wantErr := r.oracle.ask(ctx, q.sql(tieBroken))
	got, report, err := r.ask(ctx, q.statements(asWritten), m, want)
	o := outcome{report: report}
	switch {
	case err != nil:
		return r.judgeError(ctx, q, m, err, wantErr)
	case wantErr != nil:
		return r.judgeAnswer(ctx, q, o, got, wantErr)
	case !slices.Equal(got.names, want.names) || !slices.Equal(got.types, want.types):
		return o, &fault{"names or types", fmt.Sprintf("columns %q %q, want %q %q", got.names, got.types, want.names, want.types)}
	case !m.racing && report.Split && q.wrapper == "" && !r.joins && !r.analyst && report.DeviceRows() != int64(m.boundary):
		return o, &fault{"the boundary", fmt.Sprintf("the arms are %+v", report.Arms)}
	case difference(q, got, want) == nil:
		return o, nil
	}
	if report.Rule == "" { // DuckDB has decided the ties, as it likes
		if got, _, err = r.ask(ctx, q.statements(measured), m, want); err != nil {
			return o, errorFault("an error with a tie-break", err)
		}
	}
	if want, err = r.oracle.ask(ctx, q.sql(measured)); err != nil {
		return o, errorFault("the oracle cannot measure its slack", err)
	}
	return o, difference(q, got, want)
}

// judgeError judges an error of the engine's.
func (r *round) judgeError(ctx context.Context, q query, m mode, ours, theirs error) (outcome, *fault) {
	ofValue := errors.Is(ours, device.ErrValue) || errors.Is(ours, duck.ErrValue)
	remark := kernelError
	if r.joins && theirs == nil && errors.Is(ours, duck.ErrValue) { // the order of joins and filters decides which rows fail
		if failure, err := r.oracle.overFiles(ctx, q.sql(asWritten), r.folders); err == nil && failure != nil && gist(failure.Error()) == gist(ours.Error()) {
			theirs = failure
		}
	}
	switch {
	case errors.Is(ours, ducksplit.ErrNoRoom) && !m.racing && r.options.DeviceMemory > 0:
		remark = noRoom
	case theirs != nil && (ofValue || gist(ours.Error()) == gist(theirs.Error())):
		return outcome{remark: bothFail}, nil
	case ofValue && sumOverflow.MatchString(ours.Error()):
		return outcome{remark: partWay}, nil
	case m.racing || !errors.Is(ours, device.ErrValue):
		return outcome{}, errorFault("an error that DuckDB does not have", ours)
	case r.joins || r.analyst: // a filter may have met a row that has no partner
	default:
		if failure, err := r.oracle.unoptimised(ctx, q.bare().sql(asWritten)); failure == nil || err != nil {
			return outcome{}, errorFault("a kernel's error that no row explains", errors.Join(ours, err))
		}
	}
	m.racing = true
	_, f := r.judge(ctx, q, m)
	return outcome{remark: remark}, f
}

// judgeAnswer judges an answer to a query on which DuckDB fails.
func (r *round) judgeAnswer(ctx context.Context, q query, o outcome, got answer, theirs error) (outcome, *fault) {
	o.remark = unneeded
	want, err := r.oracle.ask(ctx, q.sql(lenient))
	if err != nil && sumOverflow.MatchString(err.Error()) {
		o.remark, q = partWay, q.roughly()
		want, err = r.oracle.ask(ctx, q.sql(lenient))
	}
	if err != nil {
		return o, errorFault("an answer where DuckDB fails", theirs)
	}
	return o, difference(q, got, want)
}

// maxShrinks bounds the attempts to shrink a query, each of which may compile a kernel.
const maxShrinks = 16

// shrink returns a query with fewer clauses and terms that has the same kind of fault.
func shrink(q query, f *fault, try func(query) *fault) (query, *fault) {
	attempts := 0
	adopt := func(smaller query, valid bool) {
		if !valid || attempts == maxShrinks {
			return
		}
		attempts++
		if same := try(smaller); same != nil && same.kind == f.kind {
			q, f = smaller, same
		}
	}
	adopt(q.bare(), true)
	for size := (len(q.terms) + 1) / 2; size > 0; size = min(size/2, len(q.terms)) {
		for end := len(q.terms); end > 0; end -= size {
			adopt(q.with(slices.Delete(slices.Clone(q.terms), max(end-size, 0), end)...))
		}
	}
	return q, f
}
