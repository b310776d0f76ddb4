package host

import "slices"

// frame is where a statement holds its query.
type frame struct {
	before, query, after string
	// runs says that the statement runs the query, and keeps that it stores it for later.
	runs, keeps bool
}

func (f frame) bare() bool { return f.before == "" }

func (f frame) around(query string) string {
	if f.bare() {
		return query
	}
	return f.before + " " + query + " " + f.after
}

// frameOf finds the query in CREATE TABLE, CREATE VIEW, INSERT, COPY, PREPARE or EXPLAIN, and takes
// any other statement to be one. DuckDB's parser then says whether that text is a query.
func frameOf(sql string, tokens []token) frame {
	var top []int // the tokens that no bracket encloses
	for i, depth := 0, 0; i < len(tokens); i++ {
		if depth == 0 {
			top = append(top, i)
		}
		depth += tokens[i].nesting()
	}
	first := func(from int, match func(i int) bool) int {
		if at := slices.IndexFunc(top, func(i int) bool { return i >= from && match(i) }); at >= 0 {
			return top[at]
		}
		return len(tokens)
	}
	word := func(i int, words ...string) bool { return i < len(tokens) && tokens[i].is(words...) }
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
			return frame{}
		}
	case word(0, "COPY") && word(1, "("):
		start, end = 2, closing(tokens)
	case word(0, "PREPARE"), word(0, "EXPLAIN"):
		start = first(1, func(i int) bool { return opensQuery(i) || word(i, "CREATE", "INSERT", "COPY", "UPDATE", "DELETE") })
		if start >= end {
			return frame{}
		}
		inner := frameOf(sql, tokens[start:])
		inner.runs, inner.keeps = false, word(0, "PREPARE")
		return inner
	}
	if start >= end {
		return frame{}
	}
	from, to := tokens[start].start, tokens[end-1].end()
	return frame{sql[:from], sql[from:to], sql[to:], runs, !runs}
}
