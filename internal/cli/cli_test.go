package cli

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The scenarios in cmd/dsrun test exit statuses, signals and special files through a real process.

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"512MiB": 512 << 20, "1.5 GiB": 3 << 29, "2gb": 2e9, "4096": 4096,
		"": 0, "0": 0, "-1GB": 0, "1,5GB": 0, "9EiB": 0, "lots": 0,
	} {
		if got, err := ParseSize(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	var out strings.Builder
	logger := slog.New(warnings{to: &out}).With("device", "cuda")
	logger.Info("starting")
	logger.Warn("it failed", "cause", errors.New("two\n  lines"))
	if want := "warning: it failed: two lines: cuda\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestWriteFileIsWholeOrNothing(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, strings.Repeat("n", 255))
	for _, step := range []struct {
		text    string
		failure error
		want    string
	}{{"old", nil, "old"}, {"partial", io.ErrUnexpectedEOF, "old"}, {"new", nil, "new"}} {
		err := WriteFile(path, func(to io.Writer) error {
			_, err := io.WriteString(to, step.text)
			return errors.Join(err, step.failure)
		})
		if !errors.Is(err, step.failure) {
			t.Errorf("writing %q returned %v, want %v", step.text, err, step.failure)
		}
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(folder); string(got) != step.want || len(entries) != 1 {
			t.Errorf("after writing %q the file holds %q, want %q, and the folder %v", step.text, got, step.want, entries)
		}
	}
}
