package cli

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Params holds the values of --param as they were typed, by their parameters' folded names.
type Params map[string]string

var namedParam = regexp.MustCompile(`(?s)^\$?([\pL\pN_]+)=(.*)$`)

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
	_, err := ducksplit.ParseArg(text)
	p[name] = text
	return p, err
}

// For returns the values that a statement uses.
func (p Params) For(sql string) Params {
	if len(p) == 0 {
		return nil
	}
	used := Params{}
	for _, name := range ducksplit.Parameters(sql) {
		if text, given := p[name]; given {
			used[name] = text
		}
	}
	return used
}

// Of returns those as arguments.
func (p Params) Of(sql string) (args []ducksplit.Arg) {
	used := p.For(sql)
	for _, name := range slices.Sorted(maps.Keys(used)) {
		arg, _ := ducksplit.ParseArg(used[name]) // with has tried it
		args = append(args, arg.Named(name))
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
