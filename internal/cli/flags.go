package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit/internal/each"
)

// value is a flag that is parsed into a variable, so that a bad one is wrong usage.
type value[T any] struct {
	to         *T
	kind, text string
	parse      func(string) (T, error)
}

// Value returns a flag that parse reads into *to. Help shows kind as its placeholder.
func Value[T any](to *T, kind string, parse func(string) (T, error)) pflag.Value {
	return &value[T]{to: to, kind: kind, parse: parse}
}

func (v *value[T]) Type() string   { return v.kind }
func (v *value[T]) String() string { return v.text }

func (v *value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.to, v.text = parsed, text
	}
	return err
}

// Choice returns a flag that takes one of some words, in either case.
func Choice[T ~string](to *T, choices ...T) pflag.Value {
	return namedChoice(to, each.Of(choices, func(choice T) string { return string(choice) }), choices)
}

// namedChoice is Choice for values that are not their own words.
func namedChoice[T comparable](to *T, words []string, choices []T) pflag.Value {
	flag := &value[T]{to: to, kind: strings.Join(words, "|"), parse: func(text string) (none T, _ error) {
		if i := slices.Index(words, strings.ToLower(text)); i >= 0 {
			return choices[i], nil
		}
		return none, fmt.Errorf("use one of %s", strings.Join(words, ", "))
	}}
	if i := slices.Index(choices, *to); i >= 0 {
		flag.text = words[i]
	}
	return flag
}

// completeChoices has shells offer the words that each Choice takes.
func completeChoices(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if kind := flag.Value.Type(); strings.Contains(kind, "|") && kind == strings.ToLower(kind) {
			// It fails only for a flag that is unknown, or has its completions.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(strings.Split(kind, "|"), cobra.ShellCompDirectiveNoFileComp))
		}
	})
}

// ParseSize reads a positive number of bytes, such as 512MiB or 2GB.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// ParseBytes drops commas, and so would read 1,5GB as 15GB.
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("use a positive size, such as 512MiB or 1.5GB")
	}
	return int64(size), nil
}

func parseShare(text string) (*float64, error) {
	share, err := strconv.ParseFloat(text, 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return nil, errors.New("use a number from 0 to 1")
	}
	return &share, nil
}

// ParseCount reads a small number that is not negative.
func ParseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("use a whole number from 0 to 65535")
	}
	return int(n), nil
}

// ParsePath catches the empty path that an unset shell variable leaves.
func ParsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("the path is empty")
	}
	return text, nil
}

// ParseWord catches the empty value that an unset shell variable leaves.
func ParseWord(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}
