package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func parsePositive(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n == 0 {
		return 0, errors.New("use a positive whole number")
	}
	return int(n), nil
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

// addColumnFlag adds a flag that is required and repeatable. Its form shows the separator.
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
	_ = w.MarkFlagRequired(name) // it is there
	return &columns
}
