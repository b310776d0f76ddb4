package kernels

import "slices"

// GroupStatus mirrors Status in groups.h.
type GroupStatus struct{ Fault, Groups, ArenaUsed, Touched, Exported, Kept uint64 }

// GroupFrame mirrors Frame in groups.h.
type GroupFrame struct {
	Status, Begin, End, Table, SlotBits, Indexed, Groups, Touched, Arena, ArenaSize, ArenaShift, Records, Runs, Partition uint64

	Ranks     [groupRanks]GroupRank
	Threshold Standing
}

// heldWords is kHeldWords in groups.h.
const heldWords = 3

// Layout describes a program's table of groups, and the records that it exports.
type Layout struct {
	// Unmerged says that there is no table: Scan writes a record for each row.
	Unmerged bool
	// Direct tables have 1 << KeyBits slots. Others are hashed, and never need more groups.
	Direct  bool
	KeyBits int
	// SlotWords is the size of a slot in the table, and RecordWords that of an exported record.
	SlotWords, RecordWords int
	// Materialises says that Materialise must follow each Scan.
	Materialises bool
	// Picks says that some state is one row's value. Only the host's Absorb can merge such states.
	Picks bool
	// Partitions says that the program has the kernels of partitions.h.
	Partitions bool
	// Repeats says that two records may decode to one group: text from different sources has
	// different codes.
	Repeats bool
	// Leaders, unless it is 0, says that only so many of the merged groups matter: the first by Comparison.
	Leaders int64
	// Ordered says that Comparison has all the terms of their order.
	Ordered bool
	Ranks   [groupRanks]GroupRank
	// Cuts says that the first of those is a key's, and that Scan drops the rows beyond Chunk.Cutoff.
	Cuts bool
	// Counted is the layout of the table that CountDistinct fills, or nil. Its records decode to the query's
	// keys, its states and its DISTINCT aggregates.
	Counted *Layout

	keyWords, stateWords int
	fields               []field
	order                []orderTerm
	// presence says that a record stands for up to 64 groups. See keepPresence.
	presence bool
	// readers gives a partial's columns, in order.
	readers []reader
}

// MostGroups returns the number of keys that there can be.
func (l *Layout) MostGroups() int { return 1 << min(l.KeyBits, 61) }

// Same reports whether two programs for one query and table can work on the same groups. They
// differ only if a dictionary has outgrown its field of the key.
func (l *Layout) Same(other *Layout) bool { return slices.Equal(l.fields, other.fields) }

// Extends reports whether a direct table of another layout is the start of one in this layout, since only its last key has grown.
func (l *Layout) Extends(other *Layout) bool {
	last := len(l.fields) - 1
	return l.Direct && other.Direct && l.KeyBits > other.KeyBits && slices.Equal(l.fields[:last], other.fields[:last])
}

// Repack returns records of another layout, for the same query and table, in this one.
func (l *Layout) Repack(words []uint64, from *Layout) []uint64 {
	repacked := make([]uint64, len(words)/from.RecordWords*l.RecordWords)
	for to := repacked; len(to) > 0; to, words = to[l.RecordWords:], words[from.RecordWords:] {
		for i, f := range l.fields {
			to[f.word] |= from.fields[i].of(words[from.fields[i].word]) << f.shift
		}
		copy(to[l.keyWords:l.RecordWords], words[from.keyWords:])
	}
	return repacked
}
