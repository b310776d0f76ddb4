package main

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// completer finds the words that Tab offers. It asks for the tables at the first Tab after a statement.
type completer struct {
	ctx     context.Context
	backend backend
	// reserved are the keywords that a name cannot be without quotes.
	keywords, reserved []string
	tables             []ducksplit.Table
	current            bool
}

func (c *completer) forget() { c.current = false }

// load goes on with what it has if the backend fails, or is busy.
func (c *completer) load() {
	ctx, cancel := context.WithTimeout(c.ctx, 3*time.Second)
	defer cancel()
	if c.keywords == nil {
		c.keywords, _ = keywords(ctx, c.backend, "true")
		c.reserved, _ = keywords(ctx, c.backend, "keyword_category <> 'unreserved'")
	}
	if !c.current {
		tables, err := c.backend.Tables(ctx)
		if c.current = err == nil; c.current {
			c.tables = tables
		}
	}
}

// These are compiled when they are needed, and not at each start of the program.
const (
	// lastWord has any qualifier, and then the start of a name, which may have its opening quote.
	lastWord     = `(?:([\pL\pN_]+)\.)?("?[\pL\pN_]*)$`
	lastArgument = `^\s*(\.\w*)(\s+(?:--?\w+\s+)?)?(\S*)$`
)

// complete is a liner.WordCompleter.
func (c *completer) complete(line string, at int) (head string, words []string, tail string) {
	before, tail := string([]rune(line)[:at]), string([]rune(line)[at:])
	var start string
	switch dot := regexp.MustCompile(lastArgument).FindStringSubmatch(before); {
	case strings.TrimSpace(before) == "":
		return before, []string{"\t"}, tail
	case dot != nil && dot[2] == "":
		start, words = dot[1]+dot[3], each.Of(dotCommands(), func(c dotCommand) string { return c.name })
	case dot != nil:
		start, words = dot[3], c.arguments(dot[1], dot[3])
	case strings.Count(before, "'")%2 == 1:
		start = before[strings.LastIndex(before, "'")+1:]
		words = paths(start)
	default:
		match := regexp.MustCompile(lastWord).FindStringSubmatch(before)
		start = match[2]
		words = c.sqlWords(line, strings.TrimSuffix(before, match[0]), match[1], start)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !continues(word, start) || display.Escape(word) != word })
	slices.Sort(words)
	// The editor puts their common start in the place of what was typed, which must not lose any of that.
	if words = slices.Compact(words); len(words) > 1 {
		for i, word := range words {
			if len(word) >= len(start) && strings.EqualFold(word[:len(start)], start) {
				words[i] = start + word[len(start):]
			} else {
				return before, nil, tail
			}
		}
	}
	return strings.TrimSuffix(before, start), words, tail
}

func continues(word, start string) bool {
	word, start = sqltext.Fold(word), sqltext.Fold(start)
	return strings.HasPrefix(word, start) || strings.HasPrefix(word, `"`+start)
}

func (c *completer) arguments(command, start string) []string {
	switch command {
	case ".mode":
		return slices.Collect(maps.Keys(modes))
	case ".timer":
		return []string{"on", "off"}
	case ".read", ".output", ".open":
		return paths(start)
	}
	c.load()
	return each.Of(c.tables, func(t ducksplit.Table) string { return t.Name })
}

func paths(start string) []string {
	found, _ := filepath.Glob(sqltext.ExactPath(start) + "*") // a start that is no pattern has none
	return found
}

// sqlWords returns tables where one comes next. Elsewhere it returns the columns of the tables that the line names, or
// of all if it names none. If no column fits it returns the reserved keywords, and if none of those does, all keywords.
func (c *completer) sqlWords(line, before, qualifier, start string) (words []string) {
	c.load()
	var last sqlparse.Token
	for t := range sqlparse.Lex(before) {
		last = t
	}
	if last.Is("FROM", "JOIN", "DESCRIBE", "SUMMARIZE", "INTO", "UPDATE", "TABLE") {
		return each.Of(c.tables, func(t ducksplit.Table) string { return spelling(t.Name, c.reserved) })
	}
	names := each.Of(sqlparse.TableNames(line), func(n sqlparse.TableName) string { return n.Path[len(n.Path)-1] })
	tables := c.tables
	for _, wanted := range [][]string{names, {qualifier}} {
		if named := slices.DeleteFunc(slices.Clone(c.tables), func(t ducksplit.Table) bool { return !sqlparse.Among(t.Name, wanted...) }); len(named) > 0 {
			tables = named
		}
	}
	for _, t := range tables {
		if last.Text != "" || qualifier != "" { // a statement starts with a keyword
			words = append(words, each.Of(t.Columns, func(column ducksplit.Column) string { return spelling(column.Name, c.reserved) })...)
		}
	}
	fits := func(word string) bool { return continues(word, start) }
	if qualifier != "" || start == "" {
		return words
	}
	for _, keywords := range [][]string{c.reserved, c.keywords} {
		if slices.ContainsFunc(words, fits) {
			break
		} else if start == strings.ToLower(start) {
			words = append(words, keywords...)
		} else {
			words = append(words, each.Of(keywords, strings.ToUpper)...)
		}
	}
	return words
}
