package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/split"
)

// Planned returns the statement's parts, or the statement itself if it has none.
func (p *Prepared) Planned() []*Prepared {
	if len(p.Parts) > 0 {
		return p.Parts
	}
	return []*Prepared{p}
}

// Splittable reports whether a device can take part in the statement, or in a part of it.
func (p *Prepared) Splittable() bool {
	return slices.ContainsFunc(p.Planned(), func(part *Prepared) bool { return part.Job != nil })
}

// Awaits reports whether the statement would have a Job, if its text were stored.
func (p *Prepared) Awaits() bool { return p.Plan != nil && errors.Is(p.Refusal, host.ErrUnstored) }

// Execute runs a statement of any kind, and accounts for each of p.Planned(). It asks for the options
// of each, by its index, just before it runs, since one may leave columns resident for the next.
// The caller releases the rows.
func (e *Executor) Execute(ctx context.Context, p *Prepared, options func(int) (Options, error)) (*host.Rows, []Outcome, error) {
	if len(p.Parts) > 0 {
		return e.runParts(ctx, p, options)
	}
	opts, err := options(0)
	if err != nil {
		return nil, nil, err
	}
	rows, outcome, err := e.Run(ctx, p, opts)
	if p.Derived && p.Job != nil && mayNotCount(err) {
		outcome = unsplit(p, err)
		rows, err = lastWord(err)(e.db.Run(ctx, p.asTrusted()))
	} else if p.Job != nil && host.BlamesValue(err) {
		// The host has met it in the plan. In the statement as written it may not: it applies a
		// HAVING on keys before it aggregates, for one.
		if alone, failure := e.db.Run(ctx, p.asTrusted()); failure == nil {
			return alone, []Outcome{unsplit(p, err)}, nil
		}
	}
	return rows, []Outcome{outcome}, err
}

// mayNotCount reports whether an error is of an expression, which DuckDB alone may never evaluate
// for that row: it drops outputs that nothing reads, and moves conditions into inner queries.
func mayNotCount(err error) bool { return errors.Is(err, device.ErrValue) || host.BlamesValue(err) }

// lastWord passes on the outcome of a second try, unless the first one's error has prevented it.
func lastWord(first error) func(*host.Rows, error) (*host.Rows, error) {
	return func(rows *host.Rows, err error) (*host.Rows, error) {
		if first != nil && host.BlamesTransaction(err) {
			return nil, first
		}
		return rows, err
	}
}

func (p *Prepared) doubtful() bool { return p.Table != nil && p.Table.Doubtful() }

// asTrusted returns the statement in a form that relies on no false statistics.
func (p *Prepared) asTrusted() *host.Statement {
	if p.doubtful() {
		return p.Wary()
	}
	return p.Statement
}

// unsplit accounts for a plan that DuckDB has run in its own way, because of an error if there is one.
func unsplit(p *Prepared, cause error) Outcome {
	var outcome Outcome
	if p.Table != nil {
		outcome.Rows, outcome.Groups, outcome.GroupsRead = p.Table.Rows(), len(p.Table.RowGroups()), len(p.Table.RowGroups())
	}
	if cause != nil {
		headline, _, _ := strings.Cut(cause.Error(), "\n")
		outcome.Handover = fmt.Errorf("%w, which DuckDB need not evaluate: %s", device.ErrValue, headline)
	}
	outcome.Arms = []split.ArmReport{{Name: HostArm, Range: split.Range{Rows: outcome.Rows}, Claims: 1}}
	return outcome
}

// runParts runs the parts in turn, and then what surrounds them. A part that gets no device stays
// where it is, so that DuckDB optimises it along with the rest.
func (e *Executor) runParts(ctx context.Context, p *Prepared, options func(int) (Options, error)) (*host.Rows, []Outcome, error) {
	parts, outcomes := make([]host.Part, len(p.Parts)), make([]Outcome, len(p.Parts))
	defer func() {
		for _, part := range parts {
			part.Rows.Release()
		}
	}()
	var failure error
	lent, verify := false, false
	for i, part := range p.Parts {
		opts, err := options(i)
		if err != nil {
			return nil, nil, err
		}
		outcomes[i], verify = unsplit(part, nil), opts.Verify
		if part.Job != nil && (opts.Device != nil || opts.Share != nil) {
			rows, outcome, err := e.Run(ctx, part, opts)
			switch {
			case err == nil:
				parts[i].Rows, outcomes[i], lent = rows, outcome, true
			case mayNotCount(err) || failure != nil && host.BlamesTransaction(err):
				outcomes[i], failure = unsplit(part, err), cmp.Or(failure, err)
			default:
				return nil, nil, err
			}
		}
		parts[i].Statement = part.asTrusted()
	}
	doubtful := slices.ContainsFunc(p.Parts, (*Prepared).doubtful)
	if !lent && !doubtful {
		rows, err := lastWord(failure)(e.db.Run(ctx, p.Statement))
		return rows, outcomes, err
	}
	var rows *host.Rows
	var err error
	if verify {
		err = e.verifyAround(ctx, p, parts)
	}
	if err == nil {
		rows, err = lastWord(failure)(e.db.Around(ctx, p.Statement, parts))
	}
	if mayNotCount(err) && p.Repeatable() && !doubtful {
		for i, part := range p.Parts {
			outcomes[i] = unsplit(part, err)
		}
		rows, err = lastWord(err)(e.db.Run(ctx, p.Statement))
	}
	return rows, outcomes, err
}

// verifyAround compares the statement's whole query with DuckDB's own, before anything is written.
// Each part has been verified by itself, within the bounds that hold for it.
func (e *Executor) verifyAround(ctx context.Context, p *Prepared, parts []host.Part) error {
	varies := slices.ContainsFunc(parts, func(part host.Part) bool {
		q := part.Plan
		return q.Limit != plan.NoLimit || q.Offset > 0 ||
			slices.ContainsFunc(q.Partial().States, func(s plan.State) bool { return s.Positional() || s.Type.Floating() })
	})
	switch difference, err := e.db.AroundDifference(ctx, p.Statement, parts, !varies); {
	case err != nil:
		return fmt.Errorf("verify on DuckDB: %w", err)
	case difference != "":
		return fmt.Errorf("%w: %s", ErrMismatch, difference)
	}
	return nil
}
