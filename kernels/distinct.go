package kernels

import (
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/mergerule"
)

// DistinctCount describes how the records of a count of distinct values add up to complete groups. Such a group's
// record has a key without the value, the sums of the words of state, and then the number of values.
type DistinctCount struct {
	// Layout decodes those records to the query's keys, its states and its DISTINCT aggregates.
	Layout *Layout
	// KeyMask has, for each word of the key, the bits of the query's own keys.
	KeyMask []uint64
	// validity is zero in a record whose value is NULL. It is nil if none is.
	validity *field
}

// Counts returns 1 if the value of an exported record counts, and otherwise 0.
func (t *DistinctCount) Counts(record []uint64) uint64 {
	if t.validity != nil && t.validity.of(record[t.validity.word]) == 0 {
		return 0
	}
	return 1
}

// distinctCount returns nil unless the partial's last key is the only argument of DISTINCT aggregates, which count
// it, and its states add. The query's own keys take so many of the layout's fields.
func (a *aggregation) distinctCount(partial plan.Partial, ownFields int) *DistinctCount {
	l := a.layout
	if len(partial.Keys) != partial.Grouping+1 || l.presence || l.Repeats ||
		slices.ContainsFunc(partial.Distincts, func(d plan.DistinctAggregate) bool { return d.Function != "count" || d.Key != partial.Grouping }) ||
		slices.ContainsFunc(partial.States, func(s plan.State) bool { return s.Kind != mergerule.Count && s.Kind != mergerule.Sum }) ||
		slices.ContainsFunc(a.folds, func(fold string) bool { return fold != "Fold::kAdd" }) {
		return nil
	}
	t := &DistinctCount{Layout: &Layout{RecordWords: l.RecordWords + 1}, KeyMask: make([]uint64, l.keyWords)}
	for _, f := range l.fields[:ownFields] {
		t.KeyMask[f.word] |= math.MaxUint64 >> (64 - f.bits) << f.shift
	}
	if validity, nullable := a.validities[partial.Grouping]; nullable {
		t.validity = &validity
	}
	count := field{word: l.RecordWords, bits: 64}
	t.Layout.readers = slices.Delete(slices.Clone(l.readers), partial.Grouping, partial.Grouping+1)
	for i, aggregate := range partial.Distincts {
		a.orders[plan.Ref{From: plan.FromDistincts, Column: i}] = fieldOrder{field: count}
		t.Layout.readers = append(t.Layout.readers, func(d *Decoder, c *source.Column) error {
			values{low: d.field(count)}.store(aggregate.Type, c)
			return nil
		})
	}
	return t
}
