package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

var flagWithValue = regexp.MustCompile(`^--[a-z][a-z-]*=`)

// Arguments returns those of a program that takes SQL among them.
func Arguments() []string {
	args := slices.Clone(os.Args[1:])
	for i, arg := range args {
		// SQL that opens with a comment is not a flag, though a flag's value may have lines.
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") && !flagWithValue.MatchString(arg) {
			args[i] = " " + arg
		}
	}
	return args
}
