package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

// dotCommand is one of the shell's commands, which a script may have too.
type dotCommand struct {
	name, arguments, help string
	// least and most bound the number of its arguments.
	least, most int
	run         func(r *runner, ctx context.Context, args []string) error
}

func dotCommands() []dotCommand {
	return []dotCommand{
		{".tables", "[PATTERN]", "List the tables and views, or those whose names are LIKE the pattern", 0, 1, (*runner).listTables},
		{".schema", "[PATTERN]", "Show their CREATE statements", 0, 1, (*runner).showSchema},
		{".resident", "[PATTERN]", "List the columns that are on a device", 0, 1, (*runner).listResident},
		{".mode", "[table|csv|json]", "Choose the format of results, or show it", 0, 1, (*runner).setMode},
		{".timer", "on|off", "Show each statement's time, or none", 1, 1, (*runner).setTimer},
		{".read", "FILE", "Run the statements and commands in a file", 1, 1, (*runner).readFile},
		{".output", "[FILE]", "Send results to a file, or back to where they went", 0, 1, (*runner).setOutput},
		{".open", "[--readonly] [FILE]", "Close the database file, and open or make another", 0, 2, (*runner).openFile},
		{".help", "", "Show this list", 0, 1, (*runner).showHelp},
		{".quit", "", "Leave, as .exit does", 0, 0, func(*runner, context.Context, []string) error { return errQuit }},
	}
}

var errQuit = errors.New("quit")

func isDotCommand(command string) bool { return strings.HasPrefix(command, ".") }

// word matches an argument, which may have spaces if it is in quotes.
var word = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

func (r *runner) dotCommand(ctx context.Context, line string) error {
	var words []string
	for _, match := range word.FindAllStringSubmatch(strings.TrimRight(line, "; \t"), -1) {
		words = append(words, match[1]+match[2]+match[3])
	}
	name, args := strings.Replace(words[0], ".exit", ".quit", 1), words[1:]
	// As in DuckDB's shell, the start of a name will do if only one has it.
	matches := slices.DeleteFunc(dotCommands(), func(c dotCommand) bool { return !strings.HasPrefix(c.name, name) })
	if len(matches) != 1 {
		return fmt.Errorf("there is no command %s: .help lists them", words[0])
	}
	c := matches[0]
	if len(args) < c.least || len(args) > c.most || slices.Contains(args, "") {
		return fmt.Errorf("use %s", strings.TrimSpace(c.name+" "+c.arguments))
	}
	return c.run(r, ctx, args)
}

func (r *runner) print(ctx context.Context, text string) error {
	return r.write(ctx, func(out *cli.Output) error { return out.Print(text) })
}

func (r *runner) showHelp(ctx context.Context, _ []string) error {
	var rows [][]string
	for _, c := range dotCommands() {
		rows = append(rows, []string{c.name + " " + c.arguments, c.help})
	}
	return r.print(ctx, display.Aligned(rows)+"\nTab completes a word. EXPLAIN ANALYZE before a query shows where its time goes.\n")
}

// modes has DuckDB's names for the same formats too.
var modes = map[string]ducksplit.Format{
	"table": cli.TableFormat, "box": cli.TableFormat, "duckbox": cli.TableFormat, "column": cli.TableFormat,
	"csv": ducksplit.CSV, "json": ducksplit.JSON, "jsonlines": ducksplit.JSON,
}

func (r *runner) setMode(_ context.Context, args []string) error {
	if len(args) == 0 {
		return r.out.Print(fmt.Sprintf("current output mode: %s\n", cmp.Or(r.diverted, r.out).Format()))
	}
	format, known := modes[strings.ToLower(args[0])]
	if !known {
		return fmt.Errorf("there is no mode %s: use table, csv or json", args[0])
	}
	if r.out.SetFormat(format); r.diverted != nil {
		r.diverted.SetFormat(format)
	}
	return nil
}

func (r *runner) setTimer(_ context.Context, args []string) error {
	timer, known := map[string]timing{"on": timeAll, "off": timeNone}[strings.ToLower(args[0])]
	if !known {
		return errors.New("use .timer on|off")
	}
	r.timer = timer
	return nil
}

func (r *runner) readFile(ctx context.Context, args []string) error {
	const maxDepth = 16
	if r.reading == maxDepth {
		return fmt.Errorf(".read nests more than %d deep: does a file read itself?", maxDepth)
	} else if args[0] == "-" {
		return errors.New(".read takes a file, and not standard input")
	}
	commands, err := cli.ReadCommands(args[0])
	if err != nil {
		return err
	}
	r.reading++
	defer func() { r.reading-- }()
	if err := r.script(ctx, commands, false); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}

func (r *runner) setOutput(_ context.Context, args []string) (err error) {
	var next *cli.Output
	if len(args) > 0 && args[0] != "stdout" {
		if next, err = r.out.Divert(r.cmd.Context(), args[0]); err != nil { // it outlasts this command's context
			return err
		}
	}
	r.endDiversion()
	r.diverted = next
	return nil
}

func (r *runner) openFile(ctx context.Context, args []string) error {
	var file cli.DatabaseFile
	for _, arg := range args {
		switch {
		case arg == "--readonly" || arg == "-readonly":
			file.ReadOnly = true
		case strings.HasPrefix(arg, "-") || file.Path != "":
			return errors.New("use .open [--readonly] [FILE]")
		case arg != ":memory:":
			file.Path = arg
		}
	}
	return r.backend.open(ctx, file)
}
