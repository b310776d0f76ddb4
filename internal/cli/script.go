package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// Commands cuts a script into statements and commands of the shell. A command starts with a dot where a statement
// might start, and takes the rest of its line.
func Commands(script string) (commands []string) {
	for {
		c := sqlparse.NewCursor(script)
		first := c.Next()
		if first.Text == "" {
			return commands
		} else if first.Text == "." {
			line, rest, _ := strings.Cut(script[first.Start:], "\n")
			commands, script = append(commands, strings.TrimSpace(line)), rest
			continue
		}
		end := first.Start
		for t := first; t.Text != ";" && t.Text != ""; t = c.Next() {
			end = t.End()
		}
		if end > first.Start {
			commands = append(commands, script[first.Start:end])
		}
		script = script[c.Offset():]
	}
}

// ReadCommands returns those of a file.
func ReadCommands(path string) ([]string, error) {
	text, err := readScript(nil, path)
	return Commands(text), err
}

// readScript returns the text of the argument, or else of the file, or else of standard input.
func readScript(args []string, file string) (script string, err error) {
	var data []byte
	switch {
	case len(args) > 0:
		return args[0], nil
	case file == "" || file == "-":
		file = "standard input"
		data, err = io.ReadAll(os.Stdin)
	default:
		data, err = os.ReadFile(file)
	}
	if err != nil {
		return "", err
	}
	if script, err = decodeScript(data); err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return script, nil
}

// decodeScript returns the text of a file as UTF-8 with LF line ends, however an editor saved it.
// It never guesses at a legacy encoding, since a wrong guess would change a literal.
func decodeScript(data []byte) (string, error) {
	if order, is16 := byteOrder(data); is16 {
		if len(data)%2 != 0 {
			return "", errors.New("it is UTF-16 that ends within a character, or is not text")
		}
		var err error
		if data, err = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data); err != nil {
			return "", err
		}
	}
	text := strings.TrimSuffix(strings.TrimPrefix(string(data), "\uFEFF"), "\x1a") // DOS ends a file with ^Z
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 or UTF-16 text: save the SQL as UTF-8", i+1)
		}
		lines[i] = strings.TrimRight(line, "\r")
	}
	return strings.Join(lines, "\n"), nil
}

// byteOrder tells UTF-16 by its mark, or by the zero in the ASCII character that SQL starts with.
func byteOrder(data []byte) (order unicode.Endianness, is16 bool) {
	if bytes.HasPrefix(data, []byte("\xfe\xff")) || bytes.IndexByte(data, 0) == 0 {
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.IndexByte(data, 0) == 1
}
