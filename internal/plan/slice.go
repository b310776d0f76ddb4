package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Slice is a function of text that gives a stretch of it, and is NULL only where that is.
type Slice struct {
	Function SliceFunction
	// Text is the separator of SplitPart, which is not empty, or the characters to trim. Without any, those are spaces.
	Text string `json:",omitempty"`
	// At counts parts or characters from 1, and parts also from -1 at the end. Length is not negative.
	At, Length int `json:",omitempty"`
}

// SliceFunction is one of DuckDB's.
type SliceFunction string

// The functions.
const (
	SplitPart SliceFunction = "split_part"
	Substring SliceFunction = "substring"
	Right     SliceFunction = "right"
	Trim      SliceFunction = "trim"
	LeftTrim  SliceFunction = "ltrim"
	RightTrim SliceFunction = "rtrim"
)

// of spells the slice of some text for people.
func (s Slice) of(text string) string {
	if s.Text != "" {
		text += ", " + sqltext.Text(s.Text)
	}
	if s.At != 0 {
		text += fmt.Sprint(", ", s.At)
	}
	if s.Function == Right || s.Function == Substring && s.Length < math.MaxInt32 {
		text += fmt.Sprint(", ", s.Length)
	}
	return fmt.Sprintf("%s(%s)", s.Function, text)
}

// sliceOf returns the slice that a node is, and the text that it is of, or else nil.
func sliceOf(e *Expr) (_ Slice, of *Expr) {
	if e.Op == Case {
		return splitPartOf(e)
	}
	if e.Op != Call || len(e.Args) == 0 || e.Type.Kind != Varchar || e.Args[0].Type.Kind != Varchar {
		return Slice{}, nil
	}
	trims := []string{string(Trim), string(LeftTrim), string(RightTrim)}
	switch first, last := smallConstant(e.Args[min(1, len(e.Args)-1)]), smallConstant(e.Args[len(e.Args)-1]); {
	case e.calls(2, "substring", "substr") && first > 0:
		return Slice{Function: Substring, At: first, Length: math.MaxInt32}, e.Args[0]
	case e.calls(3, "substring", "substr") && first > 0 && last > 0:
		return Slice{Function: Substring, At: first, Length: last}, e.Args[0]
	case e.calls(2, "left") && last > 0:
		return Slice{Function: Substring, At: 1, Length: last}, e.Args[0]
	case e.calls(2, "right") && last > 0:
		return Slice{Function: Right, Length: last}, e.Args[0]
	case e.calls(1, trims...):
		return Slice{Function: SliceFunction(e.Name)}, e.Args[0]
	case e.calls(2, trims...) && someText(e.Args[1]):
		return Slice{Function: SliceFunction(e.Name), Text: e.Args[1].Value.Text}, e.Args[0]
	}
	return Slice{}, nil
}

// splitPartOf finds DuckDB's macro, which is CASE WHEN no argument is NULL THEN coalesce(string_split(text, separator)[at], ”) END.
func splitPartOf(e *Expr) (_ Slice, of *Expr) {
	if len(e.Args) != 3 || !e.Args[2].Value.Null || e.Args[0].Op != And || e.Args[1].Op != Coalesce || len(e.Args[1].Args) != 2 {
		return Slice{}, nil
	}
	element, otherwise := e.Args[1].Args[0], e.Args[1].Args[1]
	if !element.calls(2, "array_extract") || !element.Args[0].calls(2, "string_split") || !otherwise.known() || otherwise.Value.Text != "" {
		return Slice{}, nil
	}
	text, separator, at := element.Args[0].Args[0], element.Args[0].Args[1], smallConstant(element.Args[1])
	tests := slices.DeleteFunc(slices.Clone(e.Args[0].Args), func(test *Expr) bool { return test.known() && !test.zero() })
	if at == 0 || text.Type.Kind != Varchar || !someText(separator) || len(tests) != 1 || !tests[0].Same(Test(Not, Test(IsNull, text))) {
		return Slice{}, nil
	}
	return Slice{Function: SplitPart, Text: separator.Value.Text, At: at}, text
}

// smallConstant returns the value of an integer constant that is far from any limit, or else 0.
func smallConstant(e *Expr) int {
	if !e.known() || !e.Type.Exact() || e.Value.Int.BitLen() > 30 {
		return 0
	}
	return int(e.Value.Int.Int64())
}

func someText(e *Expr) bool { return e.known() && e.Type.Kind == Varchar && e.Value.Text != "" }
