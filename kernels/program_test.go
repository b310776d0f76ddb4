package kernels

import (
	"math"
	"math/big"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

var (
	int32Type, int64Type, int128Type = plan.Type{Kind: plan.Int32}, plan.Type{Kind: plan.Int64}, plan.Type{Kind: plan.Int128}
	doubleType, textType             = plan.Type{Kind: plan.Double}, plan.Type{Kind: plan.Varchar}
)

func ranging(t plan.Type, least, greatest int64) source.Shape {
	return source.Shape{Type: t, Width: t.Size(), Min: big.NewInt(least), Max: big.NewInt(greatest)}
}

func nullable(shape source.Shape) source.Shape {
	shape.Nullable = true
	return shape
}

func literal(t plan.Type, n int64) *plan.Expr { return plan.Literal(t, plan.Value{Int: big.NewInt(n)}) }

// storedColumns is a plan.Table of which any function of one column is looked up.
type storedColumns []source.Shape

func (storedColumns) Stored(int) bool                         { return true }
func (s storedColumns) Bounds(column int) plan.Bounds         { return s[column].Bounds() }
func (storedColumns) Repetitive(int) bool                     { return true }
func (storedColumns) MostKeys() int64                         { return 1 << 20 }
func (storedColumns) Zone(string, plan.Bounds) *plan.Zone     { return nil }
func (storedColumns) Choose(c, _ plan.Computed) plan.Computed { return c }

// generate returns the program of an aggregated query, over a table of so many rows with these columns.
func generate(t *testing.T, filter []*plan.Expr, groups *plan.Groups, rows int64, columns ...source.Shape) *Program {
	t.Helper()
	scan := plan.Scan{Columns: each.Of(columns, func(s source.Shape) plan.Column { return plan.Column{Type: s.Type} })}
	q := plan.Query{Scan: scan, Filter: filter, Sink: groups}
	tabulated := q.Tabulate(storedColumns(columns))
	shapes := each.Of(Inputs(tabulated), func(input plan.Ref) source.Shape { return columns[input.Column] })
	p, err := Generate(tabulated, Spec{Target: CPU, Shapes: shapes, Rows: rows, DirectBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func filtering(t *testing.T, condition *plan.Expr, columns ...source.Shape) *Program {
	t.Helper()
	return generate(t, []*plan.Expr{condition}, &plan.Groups{}, 1000, columns...)
}

func TestLiteralsAreArguments(t *testing.T) {
	number := func(n int64) *Program {
		return filtering(t, plan.Test(plan.Less, plan.FromScan.Ref(0, int64Type), literal(int64Type, n)), ranging(int64Type, -1e6, 1e6))
	}
	a, b := number(-12345), number(54321)
	if a.Source != b.Source {
		t.Errorf("another number changes the source:\n%s\n%s", a.RowProgram(), b.RowProgram())
	}
	chunk := &Chunk{Columns: make([]Column, 1)}
	if args := a.Args(nil, chunk); !slices.Contains(args, math.MaxUint64-12344) || len(args) != len(a.Args(nil, nil)) {
		t.Errorf("the arguments %v lack the number", args)
	}

	text := func(s string) *Program {
		return filtering(t, plan.Test(plan.Equal, plan.FromScan.Ref(0, textType), plan.Literal(textType, plan.Value{Text: s})), source.Shape{Type: textType, Width: 1})
	}
	const awkward = "a \"quoted\" */ line\n"
	if a, b = text(awkward), text("plain"); a.Source != b.Source || string(a.Pool) != awkward {
		t.Errorf("the pool is %q, and the programs are:\n%s\n%s", a.Pool, a.RowProgram(), b.RowProgram())
	}
}

func TestALongListIsPooledInOrder(t *testing.T) {
	items := []int64{5, -3, 99, 0, 7, -80, 12, 1, 64, 2}
	args := append([]*plan.Expr{plan.FromScan.Ref(0, int64Type)}, each.Of(items, func(n int64) *plan.Expr { return literal(int64Type, n) })...)
	p := filtering(t, plan.Test(plan.In, args...), ranging(int64Type, -100, 100))
	if slices.Sort(items); len(p.Pool) != 8*len(items) || !slices.Equal(view.As[int64](p.Pool), items) {
		t.Errorf("the pool is %v", p.Pool)
	}
}

func TestChecksAreJustThoseThatBoundsCallFor(t *testing.T) {
	const least, greatest = math.MinInt32, math.MaxInt32
	const below, above = "< -2147483648)", "> 2147483647)"
	for _, test := range []struct {
		op          plan.Op
		x, y        [2]int64
		code, fault string // both empty for no check
	}{
		{op: plan.Add, x: [2]int64{0, greatest - 1}, y: [2]int64{0, 1}},
		{plan.Add, [2]int64{0, greatest}, [2]int64{0, 1}, above, "overflow in addition"},
		{op: plan.Subtract, x: [2]int64{least + 1, 0}, y: [2]int64{0, 1}},
		{plan.Subtract, [2]int64{least, 0}, [2]int64{0, 1}, below, "overflow in subtraction"},
		{op: plan.Multiply, x: [2]int64{-46340, 46340}, y: [2]int64{-46340, 46340}},
		{plan.Multiply, [2]int64{-46341, 0}, [2]int64{-46341, 0}, above, "overflow in multiplication"},
		{op: plan.Quotient, x: [2]int64{least, greatest}, y: [2]int64{1, 9}},
		{plan.Quotient, [2]int64{0, 9}, [2]int64{0, 9}, "== 0)", "division by zero"},
		{plan.Quotient, [2]int64{least, 0}, [2]int64{-1, -1}, "== -1)", "overflow in division"},
	} {
		result := plan.Apply(test.op, int32Type, plan.FromScan.Ref(0, int32Type), plan.FromScan.Ref(1, int32Type))
		p := filtering(t, plan.Test(plan.Less, result, literal(int32Type, 3)), ranging(int32Type, test.x[0], test.x[1]), ranging(int32Type, test.y[0], test.y[1]))
		code := p.RowProgram()
		message, _ := p.Fault(1)
		if unchecked := strings.Contains(code, "row.fault = 0;"); unchecked != (test.fault == "") || !strings.Contains(message, test.fault) ||
			!strings.Contains(code, test.code) || strings.Contains(code, below) != (test.code == below) || strings.Contains(code, above) != (test.code == above) {
			t.Errorf("%+v has the fault %q, in:\n%s", test, message, code)
		}
	}
}

func TestNullsCostNothingWhereThereAreNone(t *testing.T) {
	condition, shape := plan.Test(plan.Less, plan.FromScan.Ref(0, int32Type), literal(int32Type, 3)), ranging(int32Type, 0, 9)
	for _, shape := range []source.Shape{shape, nullable(shape)} {
		if code := filtering(t, condition, shape).RowProgram(); strings.Contains(code, "valid0") != shape.Nullable {
			t.Errorf("with NULLs: %t, the program is:\n%s", shape.Nullable, code)
		}
	}
}

func TestTooManyArgumentsAreRefused(t *testing.T) {
	q := plan.Query{Scan: plan.Scan{Columns: []plan.Column{{Type: int64Type}}}, Sink: &plan.Groups{}}
	for n := range int64(maxArguments) {
		q.Filter = append(q.Filter, plan.Test(plan.NotEqual, plan.FromScan.Ref(0, int64Type), literal(int64Type, n)))
	}
	if _, err := Generate(&q, Spec{Target: CUDA, Shapes: []source.Shape{ranging(int64Type, 0, 999)}, Rows: 9}); err == nil {
		t.Error("a kernel takes more parameters than a GPU allows")
	}
}

// Without its prefetches a scan of many groups takes twice as long, and nothing else would show that they are gone.
func TestTheHostsCompilerKeepsAScansPrefetches(t *testing.T) {
	key := ranging(int64Type, 0, 1<<60)
	groups := &plan.Groups{Keys: []*plan.Expr{plan.FromScan.Ref(0, key.Type)}, Aggregates: []plan.Aggregate{{Function: "count_star", Type: int64Type}}}
	compile := exec.CommandContext(t.Context(), "c++", "-std=c++17", "-O3", "-S", "-x", "c++", "-", "-o", "-")
	compile.Stdin = strings.NewReader(generate(t, nil, groups, 1<<20, key).Source)
	assembly, err := compile.Output()
	_, scan, _ := strings.Cut(string(assembly), "\nscan:")
	if scan, _, _ = strings.Cut(scan, ".cfi_endproc"); err != nil || !strings.Contains(scan, "prefetch") && !strings.Contains(scan, "prfm") {
		t.Errorf("the scan has no prefetch (%v):\n%s", err, scan)
	}
}

func (storedColumns) Add(plan.Column) bool { return false }
