package catalog

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const (
	// minKeptMatches is where a glob starts to cost more than the statement that runs it. DuckDB takes
	// 25 ms for 718 files in as many folders, and a look at each folder takes a tenth of that.
	minKeptMatches = 32
	// maxGlobs bounds the patterns whose matches a session remembers.
	maxGlobs = 32
)

// globbed is what a pattern has matched. The matches stay the same for as long as the session's epoch does,
// and none of the folders is written.
type globbed struct {
	files []string
	epoch int
	// folders holds those that the pattern reaches, as they were just before. It is nil if they are not known.
	folders map[string]fs.FileInfo
}

// glob returns the files that a pattern matches, in DuckDB's order. The caller does not change them.
func (s *Session) glob(ctx context.Context, pattern string) ([]string, error) {
	earlier := s.globs[pattern]
	if earlier.epoch == s.epoch && earlier.current() {
		return earlier.files, nil
	}
	now := globbed{epoch: s.epoch}
	root, depth := reach(pattern)
	if len(earlier.files) >= minKeptMatches { // so a pattern that is used once pays nothing
		now.folders = foldersBelow(root, depth, 4*len(earlier.files))
	}
	matches, err := s.Texts(ctx, "SELECT file FROM system.main.glob("+sqltext.Text(pattern)+")")
	if err != nil {
		return nil, err
	}
	now.files = each.Of(matches, func(match []string) string { return match[0] })
	// DuckDB may have found them elsewhere, as by file_search_path.
	if len(now.files) == 0 || slices.ContainsFunc(now.files, func(file string) bool { return now.folders[filepath.Dir(file)] == nil }) {
		now.folders = nil
	}
	if s.globs == nil || len(s.globs) >= maxGlobs {
		s.globs = map[string]globbed{}
	}
	s.globs[pattern] = now
	return now.files, nil
}

func (g globbed) current() bool {
	for folder, then := range g.folders {
		if now, err := os.Stat(folder); err != nil || !fileversion.Same(then, now) {
			return false
		}
	}
	return g.folders != nil
}

// reach returns the folder in which a pattern's first wildcard stands, and how many levels below that it may look.
// The folder is empty if the pattern may also look elsewhere.
func reach(pattern string) (root string, depth int) {
	first := strings.IndexAny(pattern, "*?[")
	if first < 0 || strings.Contains(pattern, "..") || strings.Contains(pattern, `\`) {
		return "", 0
	}
	if root = filepath.Dir(pattern[:first+1]); strings.Contains(pattern, "**") {
		return root, maxFolderDepth
	}
	return root, strings.Count(pattern[first:], "/")
}

// maxFolderDepth is more levels than a path has room for.
const maxFolderDepth = 4096

// foldersBelow looks at a folder, and at those down to some depth below it. It returns nil if they are more
// than a limit, or hold a link, whose target may come or go without a write to any of them.
func foldersBelow(root string, depth, limit int) map[string]fs.FileInfo {
	folders := map[string]fs.FileInfo{}
	var look func(folder string, depth int) bool
	look = func(folder string, depth int) bool {
		infos, err := statStable([]string{folder})
		if err != nil || len(folders) >= limit {
			return false
		}
		folders[folder] = infos[0]
		entries, err := os.ReadDir(folder)
		return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return entry.Type()&fs.ModeSymlink != 0 || entry.IsDir() && depth > 0 && !look(filepath.Join(folder, entry.Name()), depth-1)
		})
	}
	if !look(root, depth) {
		return nil
	}
	return folders
}
