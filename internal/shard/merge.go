package shard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Merging says what to make of some partials.
type Merging struct {
	// Shards are those of the partials, and Partition the groups that are wanted of them.
	Shards    Span           `json:"shards"`
	Partition host.Partition `json:"partition"`
	// Partitions, unless it is less than Partition.Of, is into how many the groups are now to fall.
	Partitions int `json:"partitions"`
	// Settle says that the shards are all of a part's, so that only what finishing needs is kept.
	// It is for partials that can be partitioned.
	Settle bool `json:"settle"`
}

// Merge folds the partials of consecutive shards into one for each of the new partitions, in their order.
func (env Env) Merge(ctx context.Context, p *Plan, partials []*Partial, m Merging) ([]*Partial, error) {
	parts, err := p.byPart(partials)
	if err != nil {
		return nil, err
	}
	h, err := p.header(m.Shards)
	if err != nil {
		return nil, err
	}
	i, _, _ := p.locate(m.Shards)
	partials, m.Partitions = parts[i], max(m.Partitions, m.Partition.Of)
	if !valid(m.Partition) || !valid(host.Partition{Of: m.Partitions}) || m.Settle && (m.Shards != Parts(p)[i].Span || m.Partitions > m.Partition.Of) ||
		slices.ContainsFunc(partials, func(p *Partial) bool { return p.header.Settled }) {
		return nil, fmt.Errorf("%w: they cannot be merged as %+v", ErrCoverage, m)
	}
	if err := cover(partials, m.Shards, m.Partition); err != nil {
		return nil, err
	}
	s, err := env.open(ctx, p)
	if err != nil {
		return nil, err
	}
	defer s.close()
	q, err := s.bind(ctx, i)
	if err != nil {
		return nil, err
	}
	if q.Sorts() || !host.Partitions(q) && (m.Partitions > 1 || m.Settle) {
		return nil, fmt.Errorf("%w: those of this query cannot be merged as %+v", ErrCoverage, m)
	}
	loaded, err := s.load(ctx, q, partials)
	if err != nil {
		return nil, err
	}
	h.Partition, h.Settled = m.Partition, m.Settle
	rows, types := loaded[0], q.PartialTypes()
	if m.Settle {
		types = host.SettledTypes(q)
		rows, err = s.own(s.db.SettleGroups(ctx, q, loaded, m.Partition))
	} else if len(loaded) > 1 || partials[0].header.Partition != m.Partition {
		rows, err = s.own(s.db.Refold(ctx, q, loaded, m.Partition))
	}
	if err != nil {
		return nil, err
	}
	if m.Partitions > m.Partition.Of {
		return s.cut(ctx, q, rows, h, m.Partitions)
	}
	records, err := rows.Records(types)
	if err != nil {
		return nil, err
	}
	merged, err := encode(h, host.HeldFields(types), records)
	return []*Partial{merged}, err
}

// cut makes a partial of each finer partition within the header's.
func (s *session) cut(ctx context.Context, q *plan.Query, rows *host.Rows, h header, partitions int) (partials []*Partial, err error) {
	if rows, err = s.own(s.db.Cut(ctx, q, rows, partitions)); err != nil {
		return nil, err
	}
	types := q.PartialTypes()
	records, err := rows.Records(append(types, plan.Type{Kind: plan.Int64}))
	if err != nil {
		return nil, err
	}
	schema, pieces := arrow.NewSchema(host.HeldFields(types), nil), make([][]arrow.RecordBatch, partitions)
	for _, record := range records {
		indexes := record.Column(len(types)).(*array.Int64).Int64Values()
		record = array.NewRecordBatch(schema, record.Columns()[:len(types)], record.NumRows())
		for from, to := 0, 0; from < len(indexes); from = to {
			to = sort.Search(len(indexes), func(i int) bool { return indexes[i] > indexes[from] })
			pieces[indexes[from]] = append(pieces[indexes[from]], record.NewSlice(int64(from), int64(to)))
		}
	}
	for index, step := h.Partition.Index, h.Partition.Of; index < partitions; index += step {
		h.Partition = host.Partition{Index: index, Of: partitions}
		partial, err := encode(h, schema.Fields(), pieces[index])
		if err != nil {
			return nil, err
		}
		partials = append(partials, partial)
	}
	return partials, nil
}

// Combine computes the statement's result from partials that make up all its shards, in any order and
// with any repeats. The caller releases the rows.
func (env Env) Combine(ctx context.Context, p *Plan, partials []*Partial) (*host.Rows, error) {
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
		return s.finish(ctx, queries[0], parts[0])
	}
	if err := s.db.CheckSurroundings(ctx, p.doc.Around, queries); err != nil {
		return nil, unbound(ctx, err)
	}
	results := make([]*host.Rows, len(parts))
	for i, q := range queries {
		if results[i], err = s.own(s.finish(ctx, q, parts[i])); err != nil {
			return nil, err
		}
	}
	return s.db.RunSurroundings(ctx, p.doc.Around, queries, results)
}

func (s *session) finish(ctx context.Context, q *plan.Query, partials []*Partial) (*host.Rows, error) {
	loaded, err := s.load(ctx, q, partials)
	if err != nil {
		return nil, err
	}
	if partials[0].header.Settled {
		return s.db.FinishSettled(ctx, q, loaded)
	}
	return s.db.Finish(ctx, q, loaded, false)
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
	return each.InParallel(ctx, len(paths), storage.Requests, func(ctx context.Context, i int) error { return versions[paths[i]].check(ctx, env.Store(), paths[i]) })
}

// Account returns the rule of the plan's first part, and the rows of all.
func Account(p *Plan) (rule string, rows int64) {
	for _, part := range p.doc.Parts {
		rows += part.Cuts[len(part.Cuts)-1]
	}
	return p.doc.Parts[0].Rule, rows
}
