package cli

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

// warnings is a log handler for people. A record is a line: its message, and then its values.
type warnings struct {
	to    io.Writer
	attrs []slog.Attr
}

func (w warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithGroup(string) slog.Handler                    { return w }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.to, slices.Concat(w.attrs, attrs)}
}

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	clauses := []string{"warning", record.Message}
	record = record.Clone()
	record.AddAttrs(w.attrs...)
	for attr := range record.Attrs {
		if note, ok := attr.Value.Any().(ducksplit.TextNote); ok {
			return PrintNote(w.to, note)
		}
		clauses = append(clauses, attr.Value.Resolve().String())
	}
	_, err := io.WriteString(w.to, display.OneLine(strings.Join(clauses, ": "))+"\n")
	return err
}
