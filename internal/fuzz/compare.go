package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// fault is a way in which the engine is wrong. Those of one kind are likely to have one cause.
type fault struct{ kind, detail string }

// difference compares the rows of two answers to a query. Want may have its slacks.
func difference(q query, got, want answer) *fault {
	if len(got.rows) != len(want.rows) {
		return &fault{"the number of rows", fmt.Sprintf("%d rows, want %d", len(got.rows), len(want.rows))}
	}
	outputs := q.outputs()
	if !q.ordered() {
		got.rows, want.rows = sortRows(outputs, got.rows), sortRows(outputs, want.rows)
	}
	for i, row := range want.rows {
		slacks := row[len(outputs):]
		for j, p := range outputs {
			slack := null
			if p.slack != "" && len(slacks) > 0 {
				slack, slacks = slacks[0], slacks[1:]
			}
			if !p.accepts(got.rows[i][j], row[j], slack) {
				return &fault{"a value of " + p.label(), fmt.Sprintf("row %d, column %d (%s): %.80q, want %.80q with slack %s", i, j+1, got.types[j], got.rows[i][j], row[j], slack)}
			}
		}
	}
	return nil
}

func (p term) label() string {
	if p.role == aggregate {
		name, _, _ := strings.Cut(p.sql, "(")
		return name
	}
	return map[role]string{groupKey: "a key", sortKey: "a sorted row", shown: "a sorted row"}[p.role]
}

// sortRows orders rows by their exact cells, among which are all the keys.
func sortRows(outputs []term, rows [][]string) [][]string {
	return slices.SortedFunc(slices.Values(rows), func(a, b []string) int {
		for j, p := range outputs {
			if order := strings.Compare(p.canonical(a[j]), p.canonical(b[j])); order != 0 && p.slack == "" {
				return order
			}
		}
		return 0
	})
}

// canonical drops the sign of a zero that has no certain one. A sum's depends on where it started.
func (o output) canonical(cell string) string {
	if cell == "-0" && (o.signless || o.slack != "") {
		return "0"
	}
	return cell
}

func (o output) accepts(got, want, slack string) bool {
	if same := o.canonical(got) == o.canonical(want); same || o.slack == "" || got == null || want == null {
		return same
	}
	x, errX := strconv.ParseFloat(got, 64)
	y, errY := strconv.ParseFloat(want, 64)
	room, _ := strconv.ParseFloat(slack, 64) // NULL is none
	if math.IsInf(room, 0) || math.IsNaN(room) {
		return true // the magnitudes overflow, so the order of the rows decides
	}
	return errX == nil && errY == nil && !math.IsInf(y, 0) && math.Abs(x-y) <= max(room, o.floor*math.Abs(y))
}
