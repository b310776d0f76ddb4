package kernels

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// value is an expression that the row program has computed. Its fields hold C++ expressions.
//
// The program has no branches: a NULL and an error travel beside the value, and AND, OR and CASE
// choose which of them count. If either is set, code means nothing and may lie outside bounds.
type value struct {
	code, ctype string
	// null is a bool, or empty for a value that is never NULL.
	null string
	// fault is the number of a failed check or 0, or empty for a value that never fails.
	fault  string
	bounds plan.Bounds
}

// as converts the value to another C++ type.
func (v value) as(ctype string) string {
	if v.ctype == ctype {
		return v.code
	}
	return ctype + "(" + v.code + ")"
}

func (v value) isNull() string { return cmp.Or(v.null, "false") }

// generator writes one row program.
type generator struct {
	query   *plan.Query
	lookups []plan.Lookup
	joins   []plan.Join
	// lists says that the rows which reach the sink are the tuples t of a list, and not the chunk's own.
	lists   bool
	spec    Spec
	inputs  []plan.Ref
	program *Program

	// body sets the members of the Row.
	declarations, members, body strings.Builder
	// statements holds the statement that computes each variable.
	statements []string
	// names maps the text of each statement to its variable, and known each expression to its
	// value, so that nothing is computed twice.
	names map[string]string
	known []knownValue
	// multiples holds the factors of some variables.
	multiples map[string]multiple
	// outputs holds the faults of the values that a kept row puts out.
	outputs []string
	// headers lists the files of src that only some row programs need.
	headers []string
	entries entryFunctions
	// cut is empty, or holds for a row whose group is beyond the query's LIMIT.
	cut string
}

type knownValue struct {
	expr  *plan.Expr
	value value
}

func newGenerator(q *plan.Query, spec Spec) *generator {
	g := &generator{query: q, lookups: q.Lookups, spec: spec, inputs: Inputs(q), program: &Program{lookupFaults: map[uint64]int{}}, names: map[string]string{}, multiples: map[string]multiple{}}
	g.joins, g.lists = q.Joins, spec.Lists || len(q.Joins) > 0 || q.Unmerged() && (len(q.Filter) > 0 || spec.Deletes)
	g.entries = entryFunctions{texts: map[string]textEntry{}, constants: map[string]bool{}, loads: map[string]string{}}
	g.argument("u64", "first_row", func(c *Chunk) uint64 { return uint64(c.First) })
	g.argument("const u8*", "pool", func(c *Chunk) uint64 { return c.Pool })
	g.argument("const u64*", "deleted", func(c *Chunk) uint64 { return c.Deleted })
	return g
}

func (g *generator) argument(ctype, name string, word func(*Chunk) uint64) string {
	g.program.args = append(g.program.args, argument{declaration: ctype + " " + name, word: word})
	return "a." + name
}

// parameter passes a word that is the same for every chunk.
func (g *generator) parameter(ctype, purpose string, word uint64) string {
	name := g.argument(ctype, fmt.Sprint(purpose, len(g.program.args)), nil)
	g.program.args[len(g.program.args)-1].constant = word
	return name
}

// let computes a C++ expression into a variable, and returns its name.
func (g *generator) let(ctype, code string) string {
	name, known := g.names[ctype+" "+code]
	if !known {
		name = fmt.Sprint("v", len(g.names))
		g.names[ctype+" "+code] = name
		g.statements = append(g.statements, fmt.Sprintf("const %s %s = %s;\n", ctype, name, code))
	}
	return name
}

var variable = regexp.MustCompile(`\bv\d+\b`)

// statementsFor returns just the statements that some code depends on.
// Leaving that to the compiler would take it time in the square of the program's size.
func (g *generator) statementsFor(code, indent string) string {
	needed := make([]bool, len(g.statements))
	need := func(code string) {
		for _, name := range variable.FindAllString(code, -1) {
			number, _ := strconv.Atoi(name[1:])
			needed[number] = true
		}
	}
	need(code)
	text := ""
	for i, statement := range slices.Backward(g.statements) {
		if needed[i] {
			need(statement)
			text = indent + statement + text
		}
	}
	return text
}

// include puts a file of src before the row program.
func (g *generator) include(header string) {
	if !slices.Contains(g.headers, header) {
		g.headers = append(g.headers, header)
	}
}

// put sets a member of the Row.
func (g *generator) put(member string, index int, code string) {
	fmt.Fprintf(&g.body, "  row.%s[%d] = %s;\n", member, index, code)
}

// eval computes an expression.
func (g *generator) eval(e *plan.Expr) value {
	for _, known := range g.known {
		if known.expr.Same(e) {
			return known.value
		}
	}
	v := g.operator(e)
	if !v.bounds.Nullable {
		v.null = ""
	}
	v.bounds.Nullable = v.null != ""
	g.known = append(g.known, knownValue{e, v})
	return v
}

// output computes an expression whose error counts for every kept row.
func (g *generator) output(e *plan.Expr) value {
	v := g.eval(e)
	g.outputs = append(g.outputs, v.fault)
	return v
}

// unless returns code, or 0 where a condition holds. An empty condition never does.
func unless(code, condition string) string {
	if condition == "" {
		return code
	}
	return fmt.Sprintf("unless(%s, %s)", condition, code)
}

// combine folds those terms that are not empty into one variable, or returns the empty string.
func (g *generator) combine(ctype, format string, terms []string) string {
	result := ""
	for i, term := range terms {
		switch {
		case term == "" || slices.Contains(terms[:i], term):
		case result == "":
			result = term
		default:
			result = g.let(ctype, fmt.Sprintf(format, result, term))
		}
	}
	return result
}

func (g *generator) anyNull(nulls ...string) string { return g.combine("bool", "%s | %s", nulls) }

func (g *generator) anyFault(faults ...string) string {
	return g.combine("u32", "greater(%s, %s)", faults)
}

// strict starts the result of an operator that is NULL, or fails, whenever an operand does.
func (g *generator) strict(e *plan.Expr, args []value) value {
	return value{
		null:   g.anyNull(each.Of(args, func(v value) string { return v.null })...),
		fault:  g.anyFault(each.Of(args, func(v value) string { return v.fault })...),
		bounds: e.Reach(each.Of(args, func(v value) plan.Bounds { return v.bounds })),
	}
}

// check makes a value fail with a message where bad holds, unless it is NULL. A TRY_CAST becomes
// NULL instead.
func (g *generator) check(e *plan.Expr, v *value, bad, message string) {
	if e.Op == plan.TryCast {
		v.null = g.anyNull(v.null, g.let("bool", bad))
		return
	}
	g.program.faults = append(g.program.faults, message)
	if v.null != "" {
		bad = fmt.Sprintf("!%s & (%s)", v.null, bad)
	}
	v.fault = g.anyFault(v.fault, g.let("u32", fmt.Sprintf("u32(%s) * %d", bad, len(g.program.faults))))
}

// gathers matches the arguments from which a row loads at another place than its own. No loop over those is vectorised.
var gathers = regexp.MustCompile(`\ba\.(by_entry|results|offsets)`)

// finishRow says which rows are kept, given the filter's tests, and which fail. The key of one that fails may be out of
// bounds, so no skeleton indexes a table by it. A row that lacks may_keep is not kept and does not fail, which the
// host can find without the costly tests.
func (g *generator) finishRow(tests []value) {
	kept := g.junction(plan.And, tests)
	fault := kept.fault
	if later := g.anyFault(g.outputs...); later != "" {
		fault = g.anyFault(fault, g.let("u32", unless(later, "!"+kept.code)))
	}
	cheap := slices.DeleteFunc(slices.Clone(tests), func(test value) bool {
		return kept.fault == "" && gathers.MatchString(g.statementsFor(test.code, ""))
	})
	if g.cut != "" {
		kept.code = g.let("bool", kept.code+" & !"+g.cut)
	}
	likely := kept
	if len(cheap) < len(tests) {
		likely = g.junction(plan.And, cheap)
	}
	fmt.Fprintf(&g.declarations, "constexpr bool kCheapTests = %t, kCostlyTests = %t;\n", len(cheap) > 0, len(cheap) < len(tests))
	fmt.Fprintf(&g.body, "  row.fault = %s;\n  row.keep = %s;\n  row.may_keep = %s;\n", cmp.Or(fault, "0"), kept.code, likely.code)
}

// table declares a constant function of an index, which both targets can use in a template.
func (g *generator) table(ctype, name string, items []string) {
	fmt.Fprintf(&g.declarations, "DS_FN constexpr %s %s(int i) {\n  constexpr %[1]s all[] = {%[3]s};\n  return all[i];\n}\n",
		ctype, name, cmp.Or(strings.Join(items, ", "), "{}"))
}

func (g *generator) text() string {
	fields := each.Of(g.program.args, func(arg argument) string { return "  " + arg.declaration + ";\n" })
	return fmt.Sprintf(`struct Args {
%s};

%s
struct Row {
  bool keep, may_keep;
  u32 fault;
%s};

DS_FN Row evaluate(const Args& a, u64 i) {
  Row row;
%s  return row;
}

`, strings.Join(fields, ""), &g.declarations, &g.members, g.findTuple()+g.statementsFor(g.body.String(), "  ")+g.body.String())
}

// integerType returns the least C++ type that holds all the bounds.
func integerType(bounds ...plan.Bounds) string {
	switch bits := slices.Max(each.Of(bounds, plan.Bounds.Bits)); {
	case bits <= 32:
		return "i32"
	case bits <= 64:
		return "i64"
	}
	return "i128"
}

// cType returns the C++ type of a value.
func cType(t plan.Type, bounds plan.Bounds) string {
	if t.Exact() && t.Kind != plan.Boolean {
		return integerType(bounds)
	}
	return map[plan.Kind]string{plan.Boolean: "bool", plan.Float: "f32", plan.Double: "f64", plan.Varchar: "Text", plan.Blob: "Text"}[t.Kind]
}

// commonType returns the C++ type in which values of one SQL type compare.
func commonType(args ...value) string {
	if args[0].bounds.Min == nil {
		return args[0].ctype
	}
	return integerType(each.Of(args, func(v value) plan.Bounds { return v.bounds })...)
}

// words returns the two's complement of n, the low word first.
func words(n *big.Int) (low, high uint64) {
	mask := new(big.Int).SetUint64(^uint64(0))
	upper := new(big.Int).Rsh(n, 64)
	return new(big.Int).And(n, mask).Uint64(), upper.And(upper, mask).Uint64()
}

// integerText spells a number that belongs to a type rather than to a query, such as a limit.
func integerText(n *big.Int) string {
	if n.BitLen() < 64 {
		return n.String()
	}
	low, high := words(n)
	if n.IsInt64() {
		return fmt.Sprintf("i64(%#x)", low)
	}
	return fmt.Sprintf("wide(%#x, %#x)", high, low)
}
