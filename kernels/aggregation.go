package kernels

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// aggregation writes the part of a row program that computes a row's key and state.
type aggregation struct {
	*generator
	layout  *Layout
	totals  bool // there are no keys
	filters bool
	// expected is how many rows are likely to be added, at the most.
	expected int64
	// keyTerms holds the terms of each word of the key, and keyUsed the bits that they take.
	keyTerms [][]string
	keyUsed  []int
	// fields maps the fold and code of each field of the state to its place, so that states share them.
	fields map[string]field
	// contributions holds what a row gives each word of state, and halfFree a half that is unused.
	contributions []string
	halfFree      *field
	// rowBits holds, for a word that is one sum of values that are not negative, their size in bits.
	rowBits      map[int]int
	folds, picks []string
	pickCases    strings.Builder
	// laying is the key or state that is being laid out. orders holds the fields that order some of those,
	// and validities, for each key that may be NULL, a field that is then zero.
	laying     plan.Ref
	orders     map[plan.Ref]fieldOrder
	validities map[int]field
	// These hold the variables and the products of moments, so that states share them.
	exactVariables map[string]exactVariable
	centres        []floatVariable
	products       []string
}

// aggregate computes the key and the state, and returns the skeletons that group by them.
func (g *generator) aggregate(q *plan.Query) []string {
	l, partial := &Layout{}, q.Partial()
	a := aggregation{generator: g, layout: l, fields: map[string]field{}, rowBits: map[int]int{}, exactVariables: map[string]exactVariable{}}
	g.program.Layout, a.orders, a.validities = l, map[plan.Ref]fieldOrder{}, map[int]field{}
	a.totals, a.filters = len(partial.Keys) == 0, len(q.Filter)+len(q.Joins) > 0
	if a.expected = a.spec.scanned(); q.Expected > 0 {
		const misjudged = 4
		a.expected = min(a.expected, misjudged*q.Expected)
	}
	if partial.Unmerged {
		return a.unmerged(q)
	}
	a.counter("") // the rows of the group
	ownFields := 0
	for i, key := range partial.Keys {
		a.laying = plan.Ref{From: plan.FromKeys, Column: i}
		if l.readers = append(l.readers, a.key(key)); i < partial.Grouping {
			ownFields = len(l.fields)
		}
	}
	for i, terms := range a.keyTerms {
		g.put("key", i, a.keepPresence(partial, g.combine("u64", "%s | %s", terms)))
	}
	l.keyWords = len(a.keyTerms)
	var positions []reader
	for i, state := range partial.States {
		a.laying = plan.Ref{From: plan.FromStates, Column: i}
		values, position := a.layOut(state)
		if l.readers = append(l.readers, values); state.Positional() {
			positions = append(positions, position)
		}
	}
	l.readers = append(l.readers, positions...)
	var count field
	if a.countsDistinct(partial) {
		count = a.adder("u32(0)", "", plan.Between(0, a.program.MostRows))
	}
	for i, code := range a.contributions {
		g.put("state", i, code)
	}
	a.chooseTable()
	if len(partial.Distincts) == 0 {
		a.rankGroups(l, q)
		a.cutRows()
	} else if a.countsDistinct(partial) {
		if l.Counted = a.countedLayout(partial, ownFields, count); l.Counted != nil {
			a.rankGroups(l.Counted, q)
		}
	}
	a.declare()
	return a.skeletons()
}

// chooseTable completes the layout, once the key and the state are known.
func (a *aggregation) chooseTable() {
	l := a.layout
	l.stateWords, l.Picks = len(a.folds), len(a.picks) > 0
	body := l.stateWords
	if l.Picks {
		body += 1 + heldWords*len(a.picks)
	}
	l.RecordWords, l.SlotWords = l.keyWords+body, body
	l.Direct = a.indexable(l.KeyBits, body)
	tagged := !l.Direct && a.spec.Target == CUDA
	if !l.Direct {
		l.SlotWords = l.RecordWords
	}
	if tagged {
		l.SlotWords++
	}
	l.Materialises = l.Picks || tagged
	l.Partitions = a.spec.Target == CPU && !l.Direct
}

// indexable reports whether a table is to be direct. Clearing and exporting it must cost no more than scanning its rows does.
func (a *aggregation) indexable(keyBits, slotWords int) bool {
	slots, most := int64(1)<<min(keyBits, 32), 4*a.expected/int64(max(a.spec.Tables, 2))
	if a.layout.Picks && a.filters { // their slots are wide, and may be nearly all empty
		most /= int64(4 * slotWords)
	}
	if a.layout.Picks && a.spec.Target == CPU { // a large table of them is slower than partitions
		most = min(most, 16<<20/int64(8*slotWords))
	}
	return keyBits == 0 || keyBits < 32 && slots <= max(most, 1024) && slots*int64(8*slotWords) <= a.spec.DirectBytes
}

// declare describes the layout to the skeletons, in the terms of row.h.
func (a *aggregation) declare() {
	l := a.layout
	fmt.Fprintf(&a.declarations, "constexpr bool kDirect = %t;\nconstexpr int kKeyWords = %d, kStateWords = %d, kPicks = %d;\n",
		l.Direct, l.keyWords, l.stateWords, len(a.picks))
	a.table("Fold", "fold_of", a.folds)
	sizes := make([]string, len(a.folds))
	for word := range sizes { // in the steps that matter, so that the source seldom changes
		switch bits := a.rowBits[word]; {
		case bits == 0 || bits > 32:
			sizes[word] = "64"
		case bits > 24:
			sizes[word] = "32"
		default:
			sizes[word] = "24"
		}
	}
	a.table("int", "row_bits_of", sizes)
	a.table("Pick", "pick_of", a.picks)
	fmt.Fprintf(&a.declarations, "constexpr int kCentres = %d, kProducts = %d;\nconstexpr bool kCompensated = %t;\n", len(a.centres), len(a.products), a.spec.Compensated)
	a.table("Centre", "centre_of", each.Of(a.centres, func(c floatVariable) string { return fmt.Sprintf("{%d, %d, %d}", c.count, c.pivot, c.sum) }))
	a.table("Product", "product_of", a.products)
	// Inlining picks makes the host's loops several times faster, but dozens would be slow to compile.
	const inlinedPicks = 6
	linkage := "DS_COLD"
	if a.spec.Target == CPU && len(a.picks) <= inlinedPicks {
		linkage = "DS_FN"
	}
	fmt.Fprintf(&a.declarations, "\n#define DS_PICK %s", linkage)
	fmt.Fprintf(&a.declarations, "\nDS_PICK Cell pick_cell(const Args& a, int pick, u64 i) {\n%s  switch (pick) {\n%s  }\n  return {};\n}\n", a.findTuple(), &a.pickCases)
	a.members.WriteString("  u64 key[DS_LENGTH(kKeyWords)];\n  u64 state[kStateWords];\n")
	if l.Partitions {
		fmt.Fprintf(&a.declarations, "constexpr u32 kPartitions = %d;\n", Partitions)
	}
}

// skeletons returns the files of src that suit the layout, and notes their entry points.
func (a *aggregation) skeletons() []string {
	scan := "*/hashed"
	switch {
	case a.totals:
		scan = "*/totals"
	case a.spec.Target == CPU:
		scan = "*/groups"
	case a.layout.Direct:
		scan = "*/direct"
	}
	a.program.Kernels = append(a.program.Kernels, Scan, Materialise, ExportGroups, Absorb)
	files := []string{"moments.h", "groups.h", "*/table", scan}
	if a.layout.Partitions {
		files = append(files, "*/partitions")
		a.program.Kernels = append(a.program.Kernels, ScanRecords, SortRun, MergePartition)
	}
	if a.layout.Counted != nil {
		files = append(files, "distinct.h", "*/distinct")
		a.program.Kernels = append(a.program.Kernels, CountDistinct)
	}
	return files
}

// word adds a word to the state, to which a row contributes code unless null holds. It returns the
// word's index in the state.
func (a *aggregation) word(fold, code, null string) int {
	code = unless(code, null)
	f, known := a.fields[fold+code]
	if !known {
		f = field{word: len(a.folds), bits: 64}
		a.fields[fold+code], a.folds, a.contributions = f, append(a.folds, "Fold::"+fold), append(a.contributions, code)
	}
	return f.word
}

// adder adds a sum with the given bounds to the state. Two that fit 32 bits share a word, which
// halves their atomics and their room in the cache.
func (a *aggregation) adder(code, null string, total plan.Bounds) field {
	size := 64
	if total.Min.Sign() >= 0 {
		size = max(1, new(big.Int).Div(total.Max, big.NewInt(max(a.program.MostRows, 1))).BitLen())
	}
	// Totals have no room to save, and the host adds up small values fastest apart.
	if !total.Fits(plan.Type{Kind: plan.Uint32}) || a.spec.Target == CPU && a.totals {
		word := a.word("kAdd", code, null)
		a.rowBits[word] = size
		return field{word: word, bits: 64}
	}
	code = unless(code, null)
	f, known := a.fields["half"+code]
	switch {
	case known:
	case a.halfFree != nil:
		f, a.halfFree = *a.halfFree, nil
		a.contributions[f.word] = fmt.Sprintf("u64(%s) | u64(%s) << 32", a.contributions[f.word], code)
	default:
		f = field{word: len(a.folds), bits: 32}
		a.folds, a.contributions = append(a.folds, "Fold::kAdd"), append(a.contributions, code)
		a.halfFree = &field{f.word, 32, 32}
	}
	a.fields["half"+code] = f
	return f
}
