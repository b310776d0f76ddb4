package kernels

import (
	"fmt"
	"slices"
	"strings"
)

// GroupStatus mirrors Status in groups.h.
type GroupStatus struct{ Fault, Groups, ArenaUsed, Touched, Exported uint64 }

// GroupFrame mirrors Frame in groups.h.
type GroupFrame struct {
	Status, Begin, End, Table, SlotBits, Groups, Touched, Arena, ArenaSize, Records, Runs, Partition uint64
}

// heldWords is kHeldWords in groups.h.
const heldWords = 3

// Layout describes a program's table of groups, and the records that it exports.
type Layout struct {
	// Direct tables have 1 << KeyBits slots. Others are hashed, and never need more groups.
	Direct  bool
	KeyBits int
	// SlotWords is the size of a slot in the table, and RecordWords that of an exported record.
	SlotWords, RecordWords int
	// Settles says that Settle must follow each Scan.
	Settles bool
	// Picks says that some state is one row's value. Absorb cannot merge such states.
	Picks bool
	// Partitions says that the program has the kernels of partitions.h.
	Partitions bool
	// Repeats says that two records may decode to one group: text from different sources has
	// different codes.
	Repeats bool

	keyWords, stateWords int
	fields               []field
	// readers gives a partial's columns, in order.
	readers []reader
}

// Same reports whether two programs for one query and table can work on the same groups. They
// differ only if a dictionary has outgrown its part of the key.
func (l *Layout) Same(other *Layout) bool { return slices.Equal(l.fields, other.fields) }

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

// aggregation writes the part of a row program that computes a row's key and state.
type aggregation struct {
	*generator
	layout *Layout
	// keyTerms holds the parts of each word of the key, and keyUsed the bits that they take.
	keyTerms [][]string
	keyUsed  []int
	// words maps the fold and code of each word of state to its index, so that states share words.
	words        map[string]int
	folds, picks []string
	pickCases    strings.Builder
}

// aggregate computes the key and the state, and returns the skeletons that group by them.
func (g *generator) aggregate() []string {
	l := &Layout{}
	a := aggregation{generator: g, layout: l, words: map[string]int{}}
	g.program.Layout = l
	a.word("kAdd", "1", "") // the rows of the group
	partial := g.query.Partial()
	l.readers = each(partial.Keys, a.key)
	for i, terms := range a.keyTerms {
		g.put("key", i, g.combine("u64", "%s | %s", terms))
	}
	l.keyWords = len(a.keyTerms)
	var positions []reader
	for _, state := range partial.States {
		values, position := states[state.Kind](&a, state)
		if l.readers = append(l.readers, values); state.Positional() {
			positions = append(positions, position)
		}
	}
	l.readers = append(l.readers, positions...)

	l.stateWords, l.Picks = len(a.folds), len(a.picks) > 0
	body := l.stateWords
	if l.Picks {
		body += 1 + heldWords*len(a.picks)
	}
	l.RecordWords, l.SlotWords = l.keyWords+body, body
	// Clearing and exporting a direct table must cost no more than scanning the rows does.
	slots := int64(1) << min(l.KeyBits, 32)
	l.Direct = l.KeyBits == 0 || l.KeyBits < 32 && slots <= max(2*g.spec.Rows, 1024) && slots*int64(8*body) <= g.spec.DirectBytes
	tagged := !l.Direct && g.spec.Target == CUDA
	if !l.Direct {
		l.SlotWords = l.RecordWords
	}
	if tagged {
		l.SlotWords++
	}
	l.Settles = l.Picks || tagged

	fmt.Fprintf(&g.declarations, "constexpr bool kDirect = %t;\nconstexpr int kKeyWords = %d, kStateWords = %d, kPicks = %d;\n",
		l.Direct, l.keyWords, l.stateWords, len(a.picks))
	g.table("Fold", "fold_of", a.folds)
	g.table("Pick", "pick_of", a.picks)
	fmt.Fprintf(&g.declarations, "\nDS_COLD Cell pick_cell(const Args& a, int pick, u64 i) {\n  switch (pick) {\n%s  }\n  return {};\n}\n", &a.pickCases)
	g.members.WriteString("  u64 key[DS_LENGTH(kKeyWords)];\n  u64 state[kStateWords];\n")
	scan := "*/hashed"
	switch {
	case len(partial.Keys) == 0:
		scan = "*/totals"
	case g.spec.Target == CPU:
		scan = "*/groups"
	case l.Direct:
		scan = "*/direct"
	}
	g.program.Kernels = []string{Scan, Settle, ExportGroups, Absorb}
	if l.Partitions = g.spec.Target == CPU && !l.Direct && !l.Picks; !l.Partitions {
		return []string{"groups.h", "*/table", scan}
	}
	fmt.Fprintf(&g.declarations, "constexpr u32 kPartitions = %d;\n", Partitions)
	g.program.Kernels = append(g.program.Kernels, ScanRecords, SortRun, AbsorbPartition)
	return []string{"groups.h", "*/table", scan, "*/partitions"}
}

// word adds a word to the state, to which a row contributes code unless null holds. It returns the
// word's index in the state.
func (a *aggregation) word(fold, code, null string) int {
	if null != "" {
		code = fmt.Sprintf("%s ? 0 : %s", null, code)
	}
	index, known := a.words[fold+code]
	if !known {
		index = len(a.folds)
		a.words[fold+code], a.folds = index, append(a.folds, "Fold::"+fold)
		a.put("state", index, code)
	}
	return index
}
