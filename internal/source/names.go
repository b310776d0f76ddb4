package source

import (
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// distinctNames names columns as DuckDB does: a name that is taken gains _1, _2 and so on.
func distinctNames(names []string) []string {
	distinct, taken, repeats := make([]string, len(names)), make(map[string]bool, len(names)), map[string]int{}
	for i, name := range names {
		for key := sqltext.Fold(name); taken[key]; key = sqltext.Fold(name) {
			repeats[key]++
			name += "_" + strconv.Itoa(repeats[key])
		}
		distinct[i], taken[sqltext.Fold(name)] = name, true
	}
	return distinct
}

// indexOf returns the position of a name among some that are distinct, or -1.
func indexOf(names []string, name string) int {
	return slices.IndexFunc(names, func(own string) bool { return sqltext.SameName(own, name) })
}
