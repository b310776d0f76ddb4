package sqlparse

import "slices"

// Frame is where a statement holds its query.
type Frame struct {
	Before, Query, After string
	// Runs says that the statement runs the query, and keeps that it stores it for later.
	Runs, Keeps bool
}

// Bare reports whether the statement is just its query.
func (f Frame) Bare() bool { return f.Before == "" }

// Around returns the statement with another query.
func (f Frame) Around(query string) string {
	if f.Bare() {
		return query
	}
	return f.Before + " " + query + " " + f.After
}

// FrameOf finds the query in CREATE TABLE, CREATE VIEW, INSERT, COPY, PREPARE or EXPLAIN, and takes
// any other statement to be one. DuckDB's parser then says whether that text is a query.
func FrameOf(sql string, tokens []Token) Frame {
	var top []int // the tokens that no bracket encloses
	for i, depth := 0, 0; i < len(tokens); i++ {
		if depth == 0 {
			top = append(top, i)
		}
		depth += tokens[i].Nesting()
	}
	first := func(from int, match func(i int) bool) int {
		if at := slices.IndexFunc(top, func(i int) bool { return i >= from && match(i) }); at >= 0 {
			return top[at]
		}
		return len(tokens)
	}
	word := func(i int, words ...string) bool { return i < len(tokens) && tokens[i].Is(words...) }
	opensQuery := func(i int) bool {
		for word(i, "(") {
			i++
		}
		return word(i, "SELECT", "FROM", "WITH")
	}
	start, end, runs := 0, len(tokens), true
	switch {
	case word(0, "CREATE"):
		kind := first(1, func(i int) bool { return !word(i, "OR", "REPLACE", "TEMP", "TEMPORARY") })
		if start = end; word(kind, "TABLE", "VIEW") {
			start, runs = first(kind, func(i int) bool { return word(i, "AS") })+1, word(kind, "TABLE")
		}
	case word(0, "INSERT"):
		start = first(1, func(i int) bool { return opensQuery(i) || word(i, "VALUES") })
		end = first(start, func(i int) bool { return word(i, "RETURNING") || word(i, "ON") && word(i+1, "CONFLICT") })
		if word(start, "VALUES") {
			return Frame{}
		}
	case word(0, "COPY") && word(1, "("):
		start, end = 2, Closing(tokens)
	case word(0, "PREPARE"), word(0, "EXPLAIN"):
		start = first(1, func(i int) bool { return opensQuery(i) || word(i, "CREATE", "INSERT", "COPY", "UPDATE", "DELETE") })
		if start >= end {
			return Frame{}
		}
		inner := FrameOf(sql, tokens[start:])
		inner.Runs, inner.Keeps = false, word(0, "PREPARE")
		return inner
	}
	if start >= end {
		return Frame{}
	}
	from, to := tokens[start].Start, tokens[end-1].End()
	return Frame{sql[:from], sql[from:to], sql[to:], runs, !runs}
}
