package cli

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Params holds the values of --param, by their parameters' folded names.
type Params map[string]ducksplit.Arg

var (
	namedParam = regexp.MustCompile(`(?s)^\$?([\pL\pN_]+)=(.*)$`)
	// With a leading zero, digits are a code and not a number.
	number = regexp.MustCompile(`^(-?(?:0|[1-9]\d*))(?:\.(\d+))?([eE][-+]?\d+)?$`)
)

// with returns the values with one more: NAME=VALUE, or a VALUE for the first number that has none.
func (p Params) with(text string) (Params, error) {
	var name string
	if match := namedParam.FindStringSubmatch(text); match != nil {
		name, text = sqltext.Fold(match[1]), match[2]
	}
	for n := 1; name == ""; n++ {
		if _, taken := p[strconv.Itoa(n)]; !taken {
			name = strconv.Itoa(n)
		}
	}
	if _, taken := p[name]; taken {
		return nil, fmt.Errorf("the parameter $%s is given twice", name)
	}
	value, err := parseValue(text)
	if number.MatchString(text) || strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		value = value.OrText(text)
	}
	p[name] = value.Named(name)
	return p, err
}

// parseValue reads a number, true, false or NULL, with the type that SQL gives it. The rest is text.
func parseValue(text string) (ducksplit.Arg, error) {
	match := number.FindStringSubmatch(text)
	switch {
	case strings.EqualFold(text, "null"):
		return ducksplit.Arg{}, nil
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return ducksplit.Value(strings.EqualFold(text, "true")), nil
	case len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\'':
		return ducksplit.Value(text[1 : len(text)-1]), nil
	case match == nil:
		return ducksplit.Value(text), nil
	}
	digits := match[1] + match[2]
	n, _ := new(big.Int).SetString(digits, 10)
	switch precision := len(strings.TrimPrefix(digits, "-")); {
	case match[3] != "":
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || x == 0 && n.Sign() != 0 {
			return ducksplit.Arg{}, errors.New("the number is out of the range of DOUBLE; for text, put it in single quotes")
		}
		return ducksplit.Value(x), nil
	case precision > 38:
		return ducksplit.Arg{}, errors.New("a number has at most 38 digits; for text, put it in single quotes")
	case match[2] != "":
		return ducksplit.Decimal(n, precision, len(match[2])), nil
	case n.BitLen() < 32:
		return ducksplit.Value(int32(n.Int64())), nil
	case n.IsInt64():
		return ducksplit.Value(n.Int64()), nil
	}
	return ducksplit.HugeInt(n), nil
}

// Of returns the values that a statement uses.
func (p Params) Of(sql string) (args []ducksplit.Arg) {
	if len(p) == 0 {
		return nil
	}
	for _, name := range ducksplit.Parameters(sql) {
		if arg, given := p[name]; given {
			args = append(args, arg)
		}
	}
	return args
}

// checkUsed catches a value for a parameter that no statement has.
func (p Params) checkUsed(script []string) error {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if !slices.ContainsFunc(script, func(sql string) bool { return slices.Contains(ducksplit.Parameters(sql), name) }) {
			return Usage(fmt.Errorf("--param gives a value for $%s, and no statement has that parameter", name))
		}
	}
	return nil
}
