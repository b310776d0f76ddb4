package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/split"
)

// Chooser gives the options for one of a statement's plans. It is asked just before that runs, since one may leave
// columns resident for the next.
// follows is for Request.Follows.
type Chooser func(p *Prepared, follows bool) (Options, error)

// Execute runs a statement of any kind, and accounts for each of p.Planned(). The caller releases the rows.
func (e *Executor) Execute(ctx context.Context, p *Prepared, options Chooser) (*duck.Rows, []Outcome, error) {
	var chosen []Choice
	defer func() {
		for _, c := range chosen {
			c.compilePostponed()
		}
	}()
	rows, outcomes, err := e.execute(ctx, p, func(p *Prepared, follows bool) (Options, error) {
		opts, err := options(p, follows)
		chosen = append(chosen, opts.Choice)
		return opts, err
	})
	if err != nil && ctx.Err() == nil && p.Query && slices.ContainsFunc(p.Planned(), (*Prepared).overtaken) {
		// Another session has written meanwhile. One statement of DuckDB's sees one version of the table.
		outcomes = p.unsplit(Choice{Grounds: "another statement may have changed the table meanwhile"}, nil)
		rows, err = p.Run(ctx)
	}
	return rows, outcomes, err
}

// overtaken reports whether a plan is over a table that DuckDB stores, and a statement may have changed that since.
func (p *Prepared) overtaken() bool {
	return p.Table != nil && p.Table.Files()[0].Relation != nil && p.Table.Changed() != nil
}

func (e *Executor) execute(ctx context.Context, p *Prepared, options Chooser) (*duck.Rows, []Outcome, error) {
	if len(p.Parts) > 0 {
		return e.runParts(ctx, p, options)
	}
	if p.Steps != nil {
		start, way := time.Now(), resident.InPlace
		rows, outcomes, err := e.runSteps(ctx, p, p, options)
		if rows == nil && err == nil {
			start, way = time.Now(), resident.OnHost
			rows, err = lastWord(outcomes[0].Handover)(p.Run(ctx))
		}
		if err == nil {
			p.race.record(way, time.Since(start))
		}
		return rows, outcomes, err
	}
	opts, err := options(p, false)
	if err != nil {
		return nil, nil, err
	}
	rows, outcome, err := e.Run(ctx, p, opts)
	if p.Plan == nil && err != nil {
		e.forget(p) // it may have been refused for what will pass, such as a missing file
	}
	if p.Derived && p.Job != nil && mayNotCount(err) {
		outcome = unsplit(p, opts.Choice, err)
		rows, err = lastWord(err)(p.asTrusted().Run(ctx))
	} else if p.Job != nil && errors.Is(err, duck.ErrValue) {
		// The host has met it in the plan. In the statement as written it may not: it applies a
		// HAVING on keys before it aggregates, for one.
		if alone, failure := p.asTrusted().Run(ctx); failure == nil {
			return alone, []Outcome{unsplit(p, opts.Choice, err)}, nil
		}
	}
	return rows, []Outcome{outcome}, err
}

// VerifyPages checks the page checksums for what could be split of a statement that DuckDB is to run
// alone, so that damage is an error whether or not a device takes part.
func (p *Prepared) VerifyPages(ctx context.Context) error {
	for _, part := range p.Planned() {
		if part.Job != nil {
			if err := part.Job.VerifyPages(ctx, part.allRows()); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayNotCount reports whether an error is of an expression, which DuckDB alone may never evaluate
// for that row: it drops outputs that nothing reads, and moves conditions into inner queries.
func mayNotCount(err error) bool {
	return errors.Is(err, device.ErrValue) || errors.Is(err, duck.ErrValue)
}

// lastWord passes on the outcome of a second try, unless the first one's error has prevented it.
func lastWord(first error) func(*duck.Rows, error) (*duck.Rows, error) {
	return func(rows *duck.Rows, err error) (*duck.Rows, error) {
		if first != nil && errors.Is(err, duck.ErrAborted) {
			return nil, first
		}
		return rows, err
	}
}

// unsplit accounts for a plan that DuckDB has run in its own way, because of an error if there is one.
func unsplit(p *Prepared, choice Choice, cause error) Outcome {
	if p.Job != nil {
		p.Job.Use()
	}
	rows := p.allRows()
	groups := p.groupsIn(rows)
	outcome := Outcome{Choice: choice, Rows: rows.Rows, Arms: []split.ArmReport{onHost(rows, 0)}, Groups: groups, GroupsRead: groups}
	if outcome.Handover = cause; mayNotCount(cause) {
		outcome.Handover = fmt.Errorf("%w, which DuckDB need not evaluate: %s", device.ErrValue, duck.Headline(cause))
	}
	return outcome
}

// unsplit does so for each of the statement's plans.
func (p *Prepared) unsplit(choice Choice, cause error) []Outcome {
	return each.Of(p.Planned(), func(part *Prepared) Outcome { return unsplit(part, choice, cause) })
}

// runPart returns no rows, and no error, if DuckDB is to compute the part along with the rest.
func (e *Executor) runPart(ctx context.Context, part, whole *Prepared, options Chooser) (*duck.Rows, []Outcome, error) {
	if part.Steps != nil {
		return e.runSteps(ctx, part, whole, options)
	}
	opts, err := options(part, false)
	if err != nil {
		return nil, nil, err
	}
	if part.Job == nil || opts.Device == nil && opts.Share == nil {
		return nil, part.unsplit(opts.Choice, nil), part.VerifyPages(ctx)
	}
	rows, outcome, err := e.Run(ctx, part, opts)
	if mayNotCount(err) || err != nil && part.overtaken() {
		return nil, part.unsplit(opts.Choice, err), nil
	}
	return rows, []Outcome{outcome}, err
}

// runParts runs the parts in turn, and then what surrounds them. A part that gets no device stays
// where it is, so that DuckDB optimises it along with the rest.
func (e *Executor) runParts(ctx context.Context, p *Prepared, options Chooser) (*duck.Rows, []Outcome, error) {
	parts := make([]bind.Part, len(p.Parts))
	defer func() {
		for _, part := range parts {
			part.Rows.Release()
		}
	}()
	var outcomes []Outcome
	var failure error
	computed, verify := false, false
	noting := func(part *Prepared, follows bool) (Options, error) {
		opts, err := options(part, follows)
		verify = opts.Verify
		return opts, err
	}
	for i, part := range p.Parts {
		rows, own, err := e.runPart(ctx, part, p, noting)
		switch {
		case failure != nil && errors.Is(err, duck.ErrAborted):
			own = part.unsplit(Choice{}, failure)
		case err != nil:
			return nil, nil, err
		case rows == nil:
			failure = cmp.Or(failure, own[0].Handover)
		}
		parts[i], outcomes, computed = bind.Part{Statement: part.asTrusted(), Rows: rows}, append(outcomes, own...), computed || rows != nil
	}
	doubtful := slices.ContainsFunc(p.Parts, (*Prepared).doubtful)
	if !computed && !doubtful {
		rows, err := lastWord(failure)(p.Run(ctx))
		return rows, outcomes, err
	}
	var rows *duck.Rows
	var err error
	if verify {
		err = e.verifyAround(ctx, p, parts)
	}
	if err == nil {
		rows, err = lastWord(failure)(p.Around(ctx, parts))
	}
	if mayNotCount(err) && p.Repeatable() && !doubtful {
		outcomes = p.unsplit(Choice{}, err)
		rows, err = lastWord(err)(p.Run(ctx))
	}
	return rows, outcomes, err
}
