package shard

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Merging says what to make of some partials.
type Merging struct {
	// Shards are those of the partials, and Partition the groups that are wanted of them.
	Shards    Span           `json:"shards"`
	Partition host.Partition `json:"partition"`
	// Partitions, unless it is less than Partition.Of, is into how many the groups are now to fall.
	Partitions int `json:"partitions"`
	// Complete says that the shards are all of a part's, so that only what finishing needs is kept.
	// It is for partials that can be partitioned.
	Complete bool `json:"settle"`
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
	if !valid(m.Partition) || !valid(host.Partition{Of: m.Partitions}) || m.Complete && (m.Shards != Parts(p)[i].Span || m.Partitions > m.Partition.Of) ||
		slices.ContainsFunc(partials, func(p *Partial) bool { return p.header.Complete }) {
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
	if q.Sorts() || q.Unmerged() || !host.Partitions(q) && (m.Partitions > 1 || m.Complete) {
		return nil, fmt.Errorf("%w: those of this query cannot be merged as %+v", ErrCoverage, m)
	}
	loaded, err := s.load(ctx, q, partials)
	if err != nil {
		return nil, err
	}
	h.Partition, h.Complete = m.Partition, m.Complete
	rows, types := loaded[0], q.PartialTypes()
	if m.Complete {
		types = host.CompleteTypes(q)
		rows, err = s.own(s.arm.CompleteGroups(ctx, q, loaded, m.Partition))
	} else if len(loaded) > 1 || partials[0].header.Partition != m.Partition {
		rows, err = s.own(s.arm.Refold(ctx, q, loaded, m.Partition))
	}
	if err != nil {
		return nil, err
	}
	if m.Partitions > m.Partition.Of {
		return s.cut(ctx, q, rows, h, m.Partitions)
	}
	records, err := transfer.Records(rows, types)
	if err != nil {
		return nil, err
	}
	merged, err := encode(h, transfer.RecordFields(types), records)
	return []*Partial{merged}, err
}

// cut makes a partial of each finer partition within the header's.
func (s *session) cut(ctx context.Context, q *plan.Query, rows *duck.Rows, h header, partitions int) (partials []*Partial, err error) {
	if rows, err = s.own(s.arm.Cut(ctx, q, rows, partitions)); err != nil {
		return nil, err
	}
	types := q.PartialTypes()
	records, err := transfer.Records(rows, append(types, plan.Type{Kind: plan.Int64}))
	if err != nil {
		return nil, err
	}
	schema, pieces := arrow.NewSchema(transfer.RecordFields(types), nil), make([][]arrow.RecordBatch, partitions)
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
