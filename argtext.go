package ducksplit

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// With a leading zero, digits are a code and not a number.
var number = regexp.MustCompile(`^(-?(?:0|[1-9]\d*))(?:\.(\d+))?([eE][-+]?\d+)?$`)

// ParseArg reads a value that a person has typed, as dsrun's --param does. A number, true and false have the types that SQL
// gives them, but stay text where their place needs text. NULL is NULL. The rest is text, without any single quotes around it.
func ParseArg(text string) (Arg, error) {
	value, err := parseValue(text)
	if number.MatchString(text) || strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		value = value.OrText(text)
	}
	return value, err
}

func parseValue(text string) (Arg, error) {
	match := number.FindStringSubmatch(text)
	switch {
	case strings.EqualFold(text, "null"):
		return Arg{}, nil
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return Value(strings.EqualFold(text, "true")), nil
	case len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\'':
		return Value(text[1 : len(text)-1]), nil
	case match == nil:
		return Value(text), nil
	}
	digits := match[1] + match[2]
	n, _ := new(big.Int).SetString(digits, 10)
	switch precision := len(strings.TrimPrefix(digits, "-")); {
	case match[3] != "":
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || x == 0 && n.Sign() != 0 {
			return Arg{}, errors.New("the number is out of the range of DOUBLE; for text, put it in single quotes")
		}
		return Value(x), nil
	case precision > 38:
		return Arg{}, errors.New("a number has at most 38 digits; for text, put it in single quotes")
	case match[2] != "":
		return Decimal(n, precision, len(match[2])), nil
	case n.BitLen() < 32:
		return Value(int32(n.Int64())), nil
	case n.IsInt64():
		return Value(n.Int64()), nil
	}
	return HugeInt(n), nil
}
