package kernels

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// This file writes the part of a row program that src/match.h calls.

// MatchStatus mirrors Status in match.h.
type MatchStatus struct{ Fault, Tuples uint64 }

// MatchFrame mirrors Frame in match.h.
type MatchFrame struct{ Status, Begin, End, List uint64 }

// maxJoinedRows keeps the sums of 16-bit pieces within their words.
const maxJoinedRows = 1 << 46

// boundRows works out Program.MostRows.
func (g *generator) boundRows() error {
	rows := g.spec.Rows
	for i, join := range g.joins {
		if run := g.spec.Joins[i].LongestRun; join.Kind.Pairs() {
			if rows > maxJoinedRows/run {
				return errors.New("the joins' repeated keys may make more rows than a kernel can count")
			}
			rows *= run
		}
	}
	g.program.MostRows = rows
	return nil
}

// rowIndex returns the code for a row's place in the chunk's columns.
func (g *generator) rowIndex() string {
	if g.lists {
		return "t.at[0]"
	}
	return "i"
}

// partner returns the code for the row's partner in a join's build side.
func partner(join int) string { return fmt.Sprintf("t.at[%d]", join+1) }

// findTuple returns the statement that a function of row i starts with.
func (g *generator) findTuple() string {
	if g.lists {
		return "  [[maybe_unused]] const Tuple t = listed(a, i);\n"
	}
	return ""
}

// match declares the filter and the joins, and returns the skeletons that list the tuples which pass them.
func (g *generator) match(q *plan.Query) []string {
	g.include("index.h")
	g.argument("const u32*", "list", func(c *Chunk) uint64 { return c.List })
	g.argument("u64", "list_room", func(c *Chunk) uint64 { return c.ListRoom })
	fmt.Fprintf(&g.declarations, "constexpr int kJoins = %d;\nconstexpr bool kScanDeletes = %t;\nusing Tuple = TupleOf<kJoins>;\n", len(q.Joins), g.spec.Deletes)
	g.declareList(q)
	var joins, filtered []string
	for i := range len(q.Joins) + 1 {
		filter := slices.DeleteFunc(q.FilterAfter(i), g.isNeedless)
		g.declareTest("filter", i, filter)
		if filtered = append(filtered, fmt.Sprint(len(filter) > 0)); i < len(q.Joins) {
			joins = append(joins, g.declareJoin(i, q.Joins[i]))
		}
	}
	g.table("bool", "is_filtered", filtered)
	g.table("Join", "join_of", joins)
	g.program.Kernels = append(g.program.Kernels, Match)
	return []string{"match.h", "*/match"}
}

// isNeedless reports whether a condition only says that a column is not NULL, which it never is.
func (g *generator) isNeedless(e *plan.Expr) bool {
	return e.Op == plan.Not && e.Args[0].Op == plan.IsNull && e.Args[0].Args[0].Op == plan.ColumnRef && g.eval(e.Args[0].Args[0]).null == ""
}

// declareList gives each part of a tuple that is needed after its own join a word in the list.
func (g *generator) declareList(q *plan.Query) {
	words, loads := []string{"0"}, []string{"load(a.list + i)"}
	g.program.ListWords = 1
	for i := range q.Joins {
		rest := *q
		rest.Joins = q.Joins[i+1:]
		word, load := "-1", "0"
		if slices.ContainsFunc(plan.Refs(rest.RowExprs()...), func(ref plan.Ref) bool { return ref.Joined() && ref.Join == i }) {
			word, load = fmt.Sprint(g.program.ListWords), fmt.Sprintf("load(a.list + %d * a.list_room + i)", g.program.ListWords)
			g.program.ListWords++
		}
		words, loads = append(words, word), append(loads, load)
	}
	g.table("int", "list_word_of", words)
	fmt.Fprintf(&g.declarations, "DS_FN Tuple listed(const Args& a, u64 i) { return {{%s}}; }\n", strings.Join(loads, ", "))
}

// declareFunction writes one of the functions of a tuple that are told apart by an index.
func (g *generator) declareFunction(result, name string, index int, code string) {
	fmt.Fprintf(&g.declarations, "DS_FN %s %s([[maybe_unused]] const Args& a, [[maybe_unused]] const Tuple& t, Index<%d>) {\n%s  return %s;\n}\n",
		result, name, index, g.statementsFor(code, "  "), code)
}

func (g *generator) declareTest(name string, index int, conjuncts []*plan.Expr) {
	v := g.junction(plan.And, each.Of(conjuncts, g.test))
	g.declareFunction("Outcome", name, index, fmt.Sprintf("{%s, %s}", v.code, cmp.Or(v.fault, "0")))
}

// declareJoin returns the join's entry in join_of.
func (g *generator) declareJoin(number int, join plan.Join) string {
	shape := g.spec.Joins[number]
	array := func(ctype, name string, address func(*Index) uint64) string {
		return g.argument("const "+ctype+"*", fmt.Sprint(name, number), func(c *Chunk) uint64 { return address(&c.Indexes[number]) })
	}
	fmt.Fprintf(&g.declarations, "DS_FN Directory directory(const Args& a, Index<%d>) { return {%s, %s, %s, %s, u32(%s)}; }\n", number,
		array("u64", "directory", func(x *Index) uint64 { return x.Directory }), array("u64", "keys", func(x *Index) uint64 { return x.Keys }),
		array("u32", "starts", func(x *Index) uint64 { return x.Starts }), g.parameter("u64", "shift", uint64(64-shape.DirectoryBits)),
		g.parameter("u64", "no_key", shape.NoKey))
	g.declareFunction(fmt.Sprintf("Probe<%d>", shape.KeyWords), "probe", number, g.probe(number, join, shape))
	g.declareTest("condition", number, join.Condition)
	kind := "k" + strings.ToUpper(string(join.Kind[:1])) + string(join.Kind[1:])
	return fmt.Sprintf("{JoinKind::%s, %t, %t, %t}", kind, shape.Hashed, shape.LongestRun > 1, len(join.Condition) > 0)
}

// probe packs a row's key as the index has packed those of the build side.
func (g *generator) probe(number int, join plan.Join, shape IndexShape) string {
	terms := make([][]string, shape.KeyWords)
	var absent, faults []string
	for _, lane := range shape.Lanes {
		v := g.eval(join.Keys[lane.Key].Probe)
		distance := g.let("u64", "u64("+v.isNull()+")")
		if lane.Part != NullLane {
			ctype := "u64"
			if span := plan.Between(int64(lane.Base), int64(lane.Base+lane.Span)); v.ctype == "i32" && lane.Part == LowLane && span.Bits() <= 32 {
				ctype = "u32" // of which a vector holds twice as many
			}
			distance = g.let(ctype, fmt.Sprintf("%[1]s(%[2]s) - %[1]s(%[3]s)", ctype, g.laneWord(number, lane, v), g.parameter("u64", "base", lane.Base)))
			if slices.ContainsFunc(shape.Lanes, func(l Lane) bool { return l.Key == lane.Key && l.Part == NullLane }) {
				distance = g.let("u64", unless(distance, v.null))
			} else {
				absent = append(absent, v.null)
			}
			absent = append(absent, g.let("bool", fmt.Sprintf("%s > %s(%s)", distance, ctype, g.parameter("u64", "span", lane.Span))))
		}
		if len(terms[lane.Word]) > 0 {
			distance = g.let("u64", "u64("+distance+") << "+g.parameter("u64", "shift", uint64(lane.Shift)))
		}
		terms[lane.Word], faults = append(terms[lane.Word], distance), append(faults, v.fault)
	}
	words := each.Of(terms, func(terms []string) string { return cmp.Or(g.combine("u64", "%s | %s", terms), "0") })
	return fmt.Sprintf("{{%s}, %s, %s}", strings.Join(words, ", "), cmp.Or(g.anyNull(absent...), "false"), cmp.Or(g.anyFault(faults...), "0"))
}

func (g *generator) laneWord(join int, lane Lane, v value) string {
	switch {
	case v.ctype == "Text": // which is looked up once for each entry of its own column
		g.include("text.h")
		table := g.indexColumn(func(c *Chunk) Column { return c.Indexes[join].Texts[lane.Key] }, "")
		found := fmt.Sprintf("find_text(%s, %s, %s, %s, %s)", v.code, g.parameter("u64", "bits", uint64(g.spec.Joins[join].TextBits[lane.Key])), table.data("u32"),
			table.pointer("offsets", "u32", func(c Column) uint64 { return c.Offsets }), table.pointer("bytes", "u8", func(c Column) uint64 { return c.Bytes }))
		return "u64(" + g.byEntry("u32", found) + ") - 1"
	case v.ctype == "f32" || v.ctype == "f64":
		return "u64(canonical_bits(" + v.code + "))"
	case lane.Part == HighLane:
		return "u64(" + v.as("i128") + " >> 64)"
	}
	return v.as("u64")
}

// indexColumn returns an element of one of an index's columns.
func (g *generator) indexColumn(column func(*Chunk) Column, index string) element {
	return element{name: "built", index: index, pointer: func(name, ctype string, address func(Column) uint64) string {
		return g.argument("const "+ctype+"*", fmt.Sprint(name, "_", len(g.program.args)), func(c *Chunk) uint64 { return address(column(c)) })
	}}
}

// joinedColumn loads a value of the row's partner. Row 0 of the build side stands for none.
func (g *generator) joinedColumn(e *plan.Expr) value {
	ref := e.Ref
	shape := g.spec.Joins[ref.Join].Columns[ref.Column]
	if shape.Type.Textual() && !ref.Coded {
		shape.Min, shape.Max = nil, nil
	}
	shape.Narrow = shape.Narrow || ref.Coded
	v, _ := g.stored(e, shape, g.indexColumn(func(c *Chunk) Column { return c.Indexes[ref.Join].Columns[ref.Column] }, partner(ref.Join)))
	if g.joins[ref.Join].Kind == plan.Left && v.null == "" {
		v.null, v.bounds.Nullable = g.let("bool", partner(ref.Join)+" == 0"), true
	}
	return v
}
