package split

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
)

// NewArm returns an arm, for either end, that claims chunk rows at a time and
// calls scan on each claim in turn. It keeps their partials until it has the
// last, then merges them by rule in row order. It stops at a failed partial.
//
// The arm's result will be merged again with the other arm's, so rule.Combine
// must return a partial, as those built on mergerule's helpers do. A step that
// discards state, such as HAVING, belongs only in the rule given to [Execute].
func NewArm[P any](name string, chunk int64, rule mergerule.Rule[P], scan func(context.Context, Range) (P, error)) Arm[P] {
	return Arm[P]{Name: name, Run: func(ctx context.Context, claims *Claims) (P, error) {
		var none P
		if chunk <= 0 {
			return none, fmt.Errorf("the chunk of %d rows is not positive", chunk)
		}
		var partials []P
		for claim, ok := claims.Next(chunk); ok; claim, ok = claims.Next(chunk) {
			partial, err := scan(ctx, claim)
			if err == nil {
				err = reject(rule, partial)
			}
			if err != nil {
				return none, fmt.Errorf("scan %v: %w", claim, err)
			}
			partials = append(partials, partial)
		}
		if err := ctx.Err(); err != nil || len(partials) == 0 {
			return none, err
		}
		if claims == claims.ledger.tail {
			slices.Reverse(partials)
		}
		return rule.Merge(partials...)
	}}
}

// Execute checks rule against the query's outputs, runs the arms as [Run] does,
// and merges their partials. If the check refuses, no arm is started.
//
// A failed partial cancels the other arm at once. Execute then returns that
// partial, with an [*ArmError] that matches [mergerule.ErrFailedPartial].
func Execute[P any](ctx context.Context, rule mergerule.Rule[P], outputs []mergerule.Output, rows int64, lead, tail Arm[P], opts Options) (P, Report, error) {
	var none P
	if err := rule.Check(outputs); err != nil {
		return none, Report{Rows: rows}, err
	}
	parts, report, err := Run(ctx, rows, rejecting(rule, lead), rejecting(rule, tail), opts)
	if failed, ok := errors.AsType[*failedError[P]](err); ok {
		return failed.partial, report, err
	}
	if err != nil {
		return none, report, err
	}
	partials := make([]P, len(parts))
	for i, part := range parts {
		partials[i] = part.Partial
	}
	merged, err := rule.Merge(partials...)
	return merged, report, err
}

// rejecting returns an arm that fails where the given one would return a failed
// partial. What an arm with no rows returns is not a partial, and is not examined.
func rejecting[P any](rule mergerule.Rule[P], arm Arm[P]) Arm[P] {
	if run := arm.Run; run != nil {
		arm.Run = func(ctx context.Context, claims *Claims) (P, error) {
			partial, err := run(ctx, claims)
			if err == nil && claims.Held().Rows > 0 {
				err = reject(rule, partial)
			}
			return partial, err
		}
	}
	return arm
}

// reject returns a failedError if the partial has failed.
func reject[P any](rule mergerule.Rule[P], partial P) error {
	if rule.Failed != nil && rule.Failed(partial) {
		return &failedError[P]{partial}
	}
	return nil
}

// failedError carries a failed partial out through Run.
type failedError[P any] struct{ partial P }

func (*failedError[P]) Error() string { return mergerule.ErrFailedPartial.Error() }
func (*failedError[P]) Unwrap() error { return mergerule.ErrFailedPartial }
