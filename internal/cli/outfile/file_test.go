package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteFileIsWholeOrNothing(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, strings.Repeat("n", 255))
	for _, step := range []struct {
		text    string
		failure error
		want    string
	}{{"old", nil, "old"}, {"partial", io.ErrUnexpectedEOF, "old"}, {"new", nil, "new"}} {
		err := Write(path, func(to io.Writer) error {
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
