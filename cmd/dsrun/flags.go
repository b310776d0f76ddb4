package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/trickle"
)

func parsePositive(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n == 0 {
		return 0, errors.New("use a positive whole number")
	}
	return int(n), nil
}

func parseDeleteLimit(text string) (*trickle.DeleteLimit, error) {
	if number, isPart := strings.CutSuffix(text, "%"); isPart {
		if percent, err := strconv.ParseFloat(number, 64); err == nil && percent >= 0 && percent <= 100 {
			return &trickle.DeleteLimit{Percent: percent}, nil
		}
	} else if rows, err := strconv.ParseUint(text, 10, 62); err == nil {
		return &trickle.DeleteLimit{Rows: int64(rows)}, nil
	}
	return nil, errors.New("use a number of rows, or a percentage up to 100%")
}

// parsePartitionKeys cuts text at the commas that are outside brackets and quotes.
func parsePartitionKeys(text string) (keys []string, err error) {
	depth, start := 0, 0
	for t := range sqlparse.Lex(text) {
		if depth += t.Nesting(); depth == 0 && t.Is(",") {
			keys, start = append(keys, strings.TrimSpace(text[start:t.Start])), t.End()
		}
	}
	if keys = append(keys, strings.TrimSpace(text[start:])); slices.Contains(keys, "") {
		return nil, errors.New("use columns, or transforms such as month(day), with commas between them")
	}
	return keys, nil
}

var quotedName = regexp.MustCompile(`^"((?:[^"]|"")*)"`)

// cutName cuts text around the first separator after a column's name, which may be in SQL's quotes.
func cutName(text, separator string) (name, rest string, found bool) {
	text = strings.TrimSpace(text)
	if quoted := quotedName.FindStringSubmatch(text); quoted != nil {
		if between, rest, found := strings.Cut(text[len(quoted[0]):], separator); strings.TrimSpace(between) == "" {
			return strings.ReplaceAll(quoted[1], `""`, `"`), strings.TrimSpace(rest), found
		}
	}
	name, rest, found = strings.Cut(text, separator)
	return strings.TrimSpace(name), strings.TrimSpace(rest), found
}

// addListFlag adds a flag for the names of columns.
func (w *writer) addListFlag(names *[]string, flag, usage string) {
	w.Flags().Var(cli.Value(names, "COLS", func(text string) ([]string, error) {
		key := slices.Clone(*names)
		for more := true; more; {
			var name string
			if name, text, more = cutName(text, ","); name == "" {
				return nil, errors.New("use the names of columns, with commas between them")
			}
			key = append(key, name)
		}
		return key, nil
	}), flag, usage)
}

// columnSQL is a column's name, and its expression or its type.
type columnSQL struct{ name, sql string }

// addColumnFlag adds a flag that is repeatable. Its form shows the separator.
func (w *writer) addColumnFlag(name, form, separator, usage string) *[]columnSQL {
	var columns []columnSQL
	w.Flags().Var(cli.Value(&columns, form, func(text string) ([]columnSQL, error) {
		name, sql, _ := cutName(text, separator)
		if name == "" || sql == "" {
			return nil, errors.New("use " + form)
		}
		if slices.ContainsFunc(columns, func(c columnSQL) bool { return sqltext.SameName(c.name, name) }) {
			return nil, fmt.Errorf("the column %s is given twice", name)
		}
		return append(columns, columnSQL{name, sql}), nil
	}), name, usage+"; repeatable")
	return &columns
}
