package shard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/each"
)

// byPart checks that partials are the plan's and have not failed, and returns those of each part in
// row order, without the repeated ones.
func (p *Plan) byPart(partials []*Partial) ([][]*Partial, error) {
	parts := make([][]*Partial, len(p.doc.Parts))
	for _, partial := range partials {
		h := partial.header
		if h.Plan != p.ID() {
			return nil, fmt.Errorf("%w: %s is of another plan, %.12s, and this is %.12s", ErrCoverage, partial.name, h.Plan, p.ID())
		}
		i, rows, err := p.locate(h.Shards)
		if err != nil || rows.First != h.FirstRow || rows.Rows != h.Rows || h.Complete && h.Shards != Parts(p)[i].Span {
			return nil, partial.damaged(fmt.Errorf("its rows are not those of the plan's %v", h.Shards))
		}
		parts[i] = append(parts[i], partial)
	}
	for i, own := range parts {
		slices.SortStableFunc(own, func(a, b *Partial) int {
			x, y := a.header, b.header
			return cmp.Or(x.Shards.First-y.Shards.First, x.Shards.End-y.Shards.End, x.Partition.Of-y.Partition.Of, x.Partition.Index-y.Partition.Index)
		})
		for _, partial := range own {
			if err := partial.Err(); err != nil {
				return nil, err
			}
		}
		parts[i] = slices.CompactFunc(own, func(a, b *Partial) bool { return a.header == b.header })
	}
	return parts, nil
}

// cover makes sure that partials in row order hold each group of a partition of some shards just once.
func cover(partials []*Partial, shards Span, only host.Partition) error {
	finest := only.Of
	for _, p := range partials {
		finest = max(finest, p.header.Partition.Of)
	}
	for index := only.Index; index < finest; index += only.Of {
		var gaps []Span
		var last *Partial
		reached := shards.First
		for _, p := range partials {
			switch h := p.header; {
			case index%h.Partition.Of != h.Partition.Index:
				continue
			case h.Shards.First < shards.First || h.Shards.End > shards.End:
				return fmt.Errorf("%w: %s has more than %v", ErrCoverage, p.name, shards)
			case h.Shards.First < reached:
				return fmt.Errorf("%w: %s and %s overlap in %v", ErrCoverage, last.name, p.name, Span{h.Shards.First, min(reached, h.Shards.End)})
			case h.Complete != partials[0].header.Complete:
				return fmt.Errorf("%w: only one of %s and %s is complete", ErrCoverage, partials[0].name, p.name)
			case h.Shards.First > reached:
				gaps = append(gaps, Span{reached, h.Shards.First})
			}
			last, reached = p, p.header.Shards.End
		}
		if reached < shards.End {
			gaps = append(gaps, Span{reached, shards.End})
		}
		if gaps != nil {
			return gapError(gaps, host.Partition{Index: index, Of: finest})
		}
	}
	return nil
}

func gapError(gaps []Span, in host.Partition) error {
	const mostListed = 8
	list := strings.Join(each.Of(gaps[:min(len(gaps), mostListed)], Span.String), ", ")
	if len(gaps) > mostListed {
		list += " and more"
	}
	if in.Of > 1 {
		list += fmt.Sprintf(" in partition %d of %d", in.Index, in.Of)
	}
	return fmt.Errorf("%w: there is a gap, with no partial for %s", ErrCoverage, list)
}
