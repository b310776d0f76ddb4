package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
)

type counts map[string]int

// The keys of a summary's Counts.
const (
	seeds    = "seeds"
	tables   = "tables"
	queries  = "queries"
	split    = "split"
	resident = "resident"
)

// summary accounts for some seeds. Each query is a different pair of table and SQL, and is counted
// once among Rules, Reasons, Remarks and Faults.
type summary struct {
	Counts counts
	// Rules has the queries in which the device took rows and the answer was DuckDB's, and Reasons
	// those in which it took none.
	Rules, Reasons, Remarks, Faults counts
	// Shapes and Kernels have the digests of the split queries' shapes and row programs.
	Shapes, Kernels counts
	// Unbound has the generated expressions that are not valid SQL.
	Unbound counts
	// Examples has an account of each kind of fault.
	Examples map[string]string

	// seen holds the queries that have been run on the present table.
	seen map[string]bool
}

func newSummary() *summary {
	return &summary{counts{}, counts{}, counts{}, counts{}, counts{}, counts{}, counts{}, counts{}, map[string]string{}, map[string]bool{}}
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (t *summary) all() []counts {
	return []counts{t.Counts, t.Rules, t.Reasons, t.Remarks, t.Faults, t.Shapes, t.Kernels, t.Unbound}
}

func (t *summary) faults() (total int) {
	for _, n := range t.Faults {
		total += n
	}
	return total
}

// add takes in the summary of another seed, and returns the accounts of the faults of new kinds.
func (t *summary) add(other *summary) (news []string) {
	t.Counts[seeds]++
	for i, from := range other.all() {
		for key, n := range from {
			t.all()[i][key] += n
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(other.Examples)) {
		if t.Examples[kind] == "" {
			t.Examples[kind], news = other.Examples[kind], append(news, other.Examples[kind])
		}
	}
	return news
}

func (t *summary) String() string {
	return fmt.Sprintf("%d seeds, %d tables, %d queries, %d split (%d on resident columns), %d shapes, %d kernels, %d faults",
		t.Counts[seeds], t.Counts[tables], t.Counts[queries], t.Counts[split], t.Counts[resident], len(t.Shapes), len(t.Kernels), t.faults())
}

func (t *summary) report(w io.Writer) {
	section := func(title string, c counts) {
		if len(c) > 0 {
			fmt.Fprintf(w, "\n%s\n", title)
		}
		for _, key := range slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(c[b]-c[a], cmp.Compare(a, b)) }) {
			fmt.Fprintf(w, "%8d  %s\n", c[key], key)
		}
	}
	section("Split, with DuckDB's answer", t.Rules)
	section("Not split, with DuckDB's answer", t.Reasons)
	section("Errors that are allowed", t.Remarks)
	section("Expressions that did not bind, and were left out", t.Unbound)
	section("Faults", t.Faults)
	fmt.Fprintf(w, "\n%s\n", t)
}
