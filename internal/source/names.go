package source

import (
	"slices"
	"strconv"
)

// fold lowers the case of ASCII letters, which is all that DuckDB does to compare names.
func fold(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// distinctNames names columns as DuckDB does: a name that is taken gains _1, _2 and so on.
func distinctNames(names []string) []string {
	distinct, taken, repeats := make([]string, len(names)), make(map[string]bool, len(names)), map[string]int{}
	for i, name := range names {
		for key := fold(name); taken[key]; key = fold(name) {
			repeats[key]++
			name += "_" + strconv.Itoa(repeats[key])
		}
		distinct[i], taken[fold(name)] = name, true
	}
	return distinct
}

// indexOf returns the position of a name among some that are distinct, or -1.
func indexOf(names []string, name string) int {
	name = fold(name)
	return slices.IndexFunc(names, func(own string) bool { return len(own) == len(name) && fold(own) == name })
}
