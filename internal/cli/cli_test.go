package cli

import (
	"errors"
	"log/slog"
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
