package kernels

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// EntryFunction is a function of one text input and of constants. The kernel Tabulate computes it for
// each of the input's entries, and the row program only loads the result for its row's entry.
type EntryFunction struct {
	Input int
	// Width is the size of a result in bytes.
	Width int
}

// EntryFrame mirrors Frame in entries.h.
type EntryFrame struct{ Function, Offsets, Bytes, Begin, End, Results uint64 }

// maxEntryFunctions bounds the memory of the results. Any further functions are computed for each row.
const maxEntryFunctions = 32

// fewRowsOneIn is the share of a table below which its rows are tested one by one, since they may be far fewer
// than the entries of a resident dictionary.
const fewRowsOneIn = 32

// entryFunctions collects a row program's functions of text.
type entryFunctions struct {
	// texts maps the variable of each text input to its entry, and constants has those of the constants.
	texts     map[string]textEntry
	constants map[string]bool
	// loads maps the code of each function to that which loads its result.
	loads map[string]string
	cases strings.Builder
}

type textEntry struct {
	input  int
	number string // the variable that holds the number of the row's entry
}

// byEntry returns code for the value of other code, whose result is a "u8" or a "u32". If that depends
// only on a text input, it is computed once for each entry.
func (g *generator) byEntry(ctype, code string) string {
	return g.tabulate(ctype, code, func(text string) string {
		return fmt.Sprintf("compute(entries, [&](Text %s) { return %s(%s); })", text, ctype, code)
	})
}

// bySearch is byEntry for a test that holds only where the input contains a needle, and where another
// test then does. anyCase is as in entries.h.
func (g *generator) bySearch(code, needle, confirmation string, anyCase bool) string {
	return g.tabulate("u8", code, func(text string) string {
		return fmt.Sprintf("search(entries, %s, Index<%t>(), [&](Text %s) { return u8(%s); })", needle, anyCase, text, confirmation)
	})
}

func (g *generator) tabulate(ctype, code string, call func(text string) string) string {
	f, functions := &g.entries, &g.program.EntryFunctions
	if load, known := f.loads[code]; known {
		return load
	}
	varying := slices.Compact(slices.DeleteFunc(variable.FindAllString(code, -1), func(name string) bool { return f.constants[name] }))
	if len(varying) != 1 || g.spec.scanned() < g.spec.Rows/fewRowsOneIn || len(*functions) == maxEntryFunctions {
		return code
	}
	entry, isText := f.texts[varying[0]]
	if !isText {
		return code
	}
	index, statement := len(*functions), call(varying[0])
	constants := slices.DeleteFunc(variable.FindAllString(statement, -1), func(name string) bool { return name == varying[0] })
	fmt.Fprintf(&f.cases, "    case %d: {\n%s      return %s;\n    }\n", index, g.statementsFor(strings.Join(constants, " "), "      "), statement)
	*functions = append(*functions, EntryFunction{entry.input, map[string]int{"u8": 1, "u32": 4}[ctype]})
	results := g.argument("const "+ctype+"*", fmt.Sprint("by_entry", index), func(c *Chunk) uint64 { return c.EntryResults[index] })
	f.loads[code] = fmt.Sprintf("load(%s + %s)", results, entry.number)
	return f.loads[code]
}

// isEmpty returns code that tests for the empty text. If only one entry can be that, it loads no offsets.
func (g *generator) isEmpty(text value) string {
	entry, isInput := g.entries.texts[text.code]
	if !isInput || !g.spec.Unique {
		return "(" + text.code + ".size == 0)"
	}
	empty := g.argument("u64", fmt.Sprint("empty", len(g.program.args)), func(c *Chunk) uint64 { return c.Columns[entry.input].Empty })
	return fmt.Sprintf("(%s == u32(%s))", entry.number, empty)
}

// textCall returns code for a call of a library's function, which is costly if it reads a text's bytes.
func (g *generator) textCall(e *plan.Expr, args []value, code string) string {
	switch {
	case e.Name == "characters":
		return g.byEntry("u32", code)
	case e.Name == "contains" && e.Args[1].Op == plan.Constant:
		return g.bySearch(code, args[1].code, "true", false)
	case e.Name == "like" && e.Args[1].Op == plan.Constant:
		return g.bySearch(code, g.constant(longestLiteral(e.Args[1], byte(e.Args[2].Value.Int.Int64()))).code, code, false)
	case e.Name == "ilike": // these two letters also have capitals of several bytes
		return g.bySearch(code, g.constant(longestLiteral(e.Args[1], 'i', 'k')).code, code, true)
	case e.Type.Kind == plan.Boolean:
		return g.byEntry("u8", code)
	}
	return code
}

// anyPrefix computes an OR of tests for several short prefixes of one column, which have one size, by loading those bytes once.
func (g *generator) anyPrefix(e *plan.Expr) (_ value, applies bool) {
	const wordBytes = 8
	if e.Op != plan.Or || len(e.Args) == 0 {
		return value{}, false
	}
	first := e.Args[0]
	differs := func(test *plan.Expr) bool {
		return test.Op != plan.Call || test.Name != "starts_with" || test.Args[0].Op != plan.ColumnRef || !test.Args[0].Same(first.Args[0]) ||
			test.Args[1].Op != plan.Constant || len(test.Args[1].Value.Text) != len(first.Args[1].Value.Text)
	}
	if slices.ContainsFunc(e.Args, differs) {
		return value{}, false
	}
	text, size := g.eval(first.Args[0]), len(first.Args[1].Value.Text)
	if size == 0 || size > wordBytes {
		return value{}, false
	}
	bytes := sqltext.Numbered(size, func(i int) string { return fmt.Sprintf("u64(%s.bytes[%d]) << %d", text.code, i, 8*i) })
	tests := each.Of(e.Args, func(test *plan.Expr) string {
		var word [wordBytes]byte
		copy(word[:], test.Args[1].Value.Text)
		return fmt.Sprintf("((%s) == %s)", strings.Join(bytes, " | "), g.parameter("u64", "prefix", binary.LittleEndian.Uint64(word[:])))
	})
	return g.boolean(g.byEntry("u8", fmt.Sprintf("(%s.size >= %d && (%s))", text.code, size, strings.Join(tests, " | "))), text.null, ""), true
}

// longestLiteral returns text that is part of whatever matches a pattern of LIKE, and lacks some bytes.
func longestLiteral(pattern *plan.Expr, without ...byte) *plan.Expr {
	special := func(c byte) bool { return c == '%' || c == '_' || slices.Contains(without, c) }
	text, longest := pattern.Value.Text, ""
	for start, end := 0, 0; start < len(text); start = end + 1 {
		for end = start; end < len(text) && !special(text[end]); {
			end++
		}
		if end-start > len(longest) {
			longest = text[start:end]
		}
	}
	return plan.Literal(pattern.Type, plan.Value{Text: longest})
}

// declareEntryFunctions returns the skeletons that the functions need, if there are any.
func (g *generator) declareEntryFunctions() []string {
	if len(g.program.EntryFunctions) == 0 {
		return nil
	}
	fmt.Fprintf(&g.declarations, "\ntemplate <class Entries>\nDS_FN void entry_function(const Args& a, const Entries& entries) {\n  switch (entries.function) {\n%s  }\n}\n", &g.entries.cases)
	g.program.Kernels = append(g.program.Kernels, Tabulate)
	g.include("text.h")
	return []string{"entries.h", "*/search"}
}
