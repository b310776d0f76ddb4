package shard

import (
	"context"
	"maps"
	"slices"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Combine computes the statement's result from partials that make up all its shards, in any order and
// with any repeats. The caller releases the rows.
func (env Env) Combine(ctx context.Context, p *Plan, partials []*Partial) (*duck.Rows, error) {
	parts, err := p.byPart(partials)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = cover(parts[i], Parts(p)[i].Span, host.Partition{Of: 1})
	}
	if err == nil {
		err = env.checkInput(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	s, err := env.open(ctx, p)
	if err != nil {
		return nil, err
	}
	defer s.close()
	queries := make([]*plan.Query, len(parts))
	for i := range queries {
		if queries[i], err = s.bind(ctx, i); err != nil {
			return nil, err
		}
	}
	if p.doc.Around == nil {
		return s.conclude(ctx, 0, queries[0], parts[0])
	}
	if err := bind.CheckSurroundings(ctx, s.db, p.doc.Around, s.outermost(queries)); err != nil {
		return nil, unbound(ctx, err)
	}
	results := make([]*duck.Rows, len(parts))
	for i, q := range queries {
		if results[i], err = s.own(s.conclude(ctx, i, q, parts[i])); err != nil {
			return nil, err
		}
	}
	return bind.RunSurroundings(ctx, s.db, p.doc.Around, s.outermost(queries), results)
}

// conclude returns the result of a part.
func (s *session) conclude(ctx context.Context, i int, q *plan.Query, partials []*Partial) (*duck.Rows, error) {
	rows, err := s.finish(ctx, q, partials)
	if steps := s.steps[i]; steps != nil && err == nil {
		return steps.conclude(ctx, rows)
	}
	return rows, err
}

func (s *session) finish(ctx context.Context, q *plan.Query, partials []*Partial) (*duck.Rows, error) {
	loaded, err := s.load(ctx, q, partials)
	if err != nil {
		return nil, err
	}
	if partials[0].header.Complete {
		return s.arm.FinishComplete(ctx, q, loaded)
	}
	return s.arm.Finish(ctx, q, loaded, false)
}

// checkInput makes sure that the answer would be that of the files as they are. A lake's snapshot
// stays what it was, even once its files are cleaned up.
func (env Env) checkInput(ctx context.Context, p *Plan) error {
	versions := map[string]version{}
	for _, part := range p.doc.Parts {
		for _, v := range append(each.Of(part.Files, func(f file) version { return f.version }), part.Texts...) {
			if v.Path != "" && part.Fields == nil {
				versions[v.Path] = v
			}
		}
	}
	paths := slices.Sorted(maps.Keys(versions))
	return each.InParallel(ctx, len(paths), storage.Requests, func(ctx context.Context, i int) error {
		return versions[paths[i]].check(ctx, env.Store(), paths[i])
	})
}
