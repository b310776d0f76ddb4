package plan

import (
	"math"
	"math/big"
	"strings"
	"unicode"
)

func search(function string) definer {
	return func(_ *Expr, args []term) term {
		if args[0].kind() != Varchar {
			return term{}
		}
		return native(function, boolean, args...)
	}
}

func measure(function string, of Kind) definer {
	return func(e *Expr, args []term) term {
		if args[0].kind() != of {
			return term{}
		}
		return native(function, e.Type, args[0]).assume(e.Type, Between(0, math.MaxUint32))
	}
}

func negated(define definer) definer {
	return func(e *Expr, args []term) term {
		if x := define(e, args); x.expr != nil {
			return test(Not, x)
		}
		return term{}
	}
}

// like defines LIKE, with a constant ESCAPE or none.
func like(_ *Expr, args []term) term {
	text, pattern, escape := args[0], args[1], ""
	if len(args) > 2 {
		given, ok := args[2].constant()
		if escape = given.Text; !ok || len(escape) > 1 || strings.ContainsAny(escape, "%_\x00") {
			return term{}
		}
	}
	if given, ok := pattern.constant(); ok {
		if core := strings.Trim(given.Text, "%"); !strings.ContainsAny(core, "%_"+escape) {
			needle := literal(pattern.expr.Type, Value{Text: core})
			switch before, after := strings.HasPrefix(given.Text, "%"), strings.HasSuffix(given.Text, "%"); {
			case before && after:
				return native("contains", boolean, text, needle)
			case before:
				return native("ends_with", boolean, text, needle)
			case after:
				return native("starts_with", boolean, text, needle)
			}
			return test(Equal, text, needle)
		}
	}
	if escape == "" {
		return native("like", boolean, text, pattern, fixed(-1))
	}
	mark := literal(integer, Value{Int: big.NewInt(int64(escape[0]))})
	return native("like", boolean, text, pattern, mark).
		unless(native("meets_lone_escape", boolean, text, pattern, mark), "Syntax Error: a LIKE pattern ends with its escape character")
}

// ilike defines ILIKE for a constant pattern in ASCII, beyond which it would need DuckDB's own tables of letters.
func ilike(_ *Expr, args []term) term {
	given, ok := args[1].constant()
	if !ok || args[0].kind() != Varchar || strings.ContainsFunc(given.Text, func(r rune) bool { return r == 0 || r > unicode.MaxASCII }) {
		return term{}
	}
	return native("ilike", boolean, args[0], literal(args[1].expr.Type, Value{Text: strings.ToLower(given.Text)}))
}
