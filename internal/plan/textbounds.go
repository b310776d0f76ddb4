package plan

import (
	"cmp"
	"slices"
	"strings"
)

// TextBounds is what is known of a textual column's values in some rows, in the order of bytes.
type TextBounds struct {
	// If Known, the values lie from Min to Max.
	Known    bool
	Min, Max string
	Nullable bool
}

// ExactText returns the bounds of rows that all have one value. Those of NULL are of the empty text,
// since bounds cannot say that there is no value.
func ExactText(v Value) TextBounds {
	return TextBounds{Known: true, Min: v.Text, Max: v.Text, Nullable: v.Null}
}

// TextTest finds the rows for which a condition cannot hold, by the bounds of their text. It compares
// ranks, as the codes of text: the condition's literals have the odd ones, in order, and any other text
// the even one between its neighbours.
type TextTest struct {
	condition *Expr
	literals  []string
}

// NewTextTest returns nil unless the condition compares a textual column with literals or a prefix, or tests it for NULL.
func NewTextTest(condition *Expr) *TextTest {
	t, condition := &TextTest{}, condition.Rewrite(withRange)
	condition.Walk(func(e *Expr) bool {
		if e.Op == Constant && e.Type.Textual() {
			t.literals = append(t.literals, e.Value.Text)
		}
		return true
	})
	slices.Sort(t.literals)
	t.literals = slices.Compact(t.literals)
	if t.condition = condition.Rewrite(t.compareRanks); !slices.ContainsFunc(Refs(t.condition), func(ref Ref) bool { return ref.Coded }) {
		return nil
	}
	return t
}

// withRange adds to a test of how a text starts the two comparisons that it implies. It returns nil for anything else.
func withRange(e *Expr) *Expr {
	name := cmp.Or(synonyms[e.Name], e.Name)
	if e.Op != Call || name != "starts_with" && name != "like_escape" || len(e.Args) != 2 || !e.Args[1].known() {
		return nil
	}
	text, prefix := e.Args[0], e.Args[1].Value.Text
	if end := strings.IndexAny(prefix, "%_"); name == "like_escape" && end >= 0 {
		prefix = prefix[:end]
	}
	if prefix == "" || text.Type.Kind != Varchar {
		return nil
	}
	beyond := []byte(prefix)
	beyond[len(beyond)-1]++ // UTF-8 has no byte 255
	return Test(And, e, Test(GreaterEqual, text, Literal(text.Type, Value{Text: prefix})), Test(Less, text, Literal(text.Type, Value{Text: string(beyond)})))
}

// compareRanks returns a comparison of text as one of ranks, or else nil.
func (t *TextTest) compareRanks(e *Expr) *Expr {
	if !e.compares() {
		return nil
	}
	ranked := false
	ranks := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		switch {
		case !arg.Type.Textual():
			return nil
		case arg.known():
			ranks[i] = number(t.rank(arg.Value.Text), bigint)
		case arg.Op == ColumnRef && !ranked: // two columns of one rank may differ
			ranked, ranks[i] = true, arg.Ref.Codes()
		default:
			return nil
		}
	}
	return Test(e.Op, ranks...)
}

func (t *TextTest) rank(text string) int64 {
	i, found := slices.BinarySearch(t.literals, text)
	if found {
		return int64(2*i + 1)
	}
	return int64(2 * i)
}

// Rejects is Expr.Rejects, given also the bounds of textual columns.
func (t *TextTest) Rejects(inputs Inputs, text func(column int) TextBounds) bool {
	return t.condition.Rejects(func(ref Ref) Bounds {
		if !ref.Coded {
			return inputs(ref)
		}
		b, ranks := text(ref.Column), Between(0, int64(2*len(t.literals)))
		if b.Known {
			ranks = Between(t.rank(b.Min), t.rank(b.Max))
		}
		ranks.Nullable = b.Nullable
		return ranks
	})
}
