package remotecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Formats tells Sync which objects to cache, and how.
type Formats struct {
	// Parquet reports whether a path is that of a Parquet file.
	Parquet func(path string) bool
	// InFolder returns those of a folder's paths that make up its table.
	InFolder func(paths []string) []string
}

// Sync brings up to date the proxy files of what a URL names: an object, a glob or a folder. It fails
// with fs.ErrNotExist if that is nothing. After a failure to look, reading them fails too.
func (m *Cache) Sync(ctx context.Context, url string, formats Formats) error {
	found, covers, err := m.find(ctx, url, formats)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return errors.Join(err, m.distrust(ctx, covers))
	}
	m.drop(func(o *object) bool {
		_, present := slices.BinarySearchFunc(found, o.Path, func(o storage.Object, path string) int { return cmp.Compare(o.Path, path) })
		return !present && covers(o.Path)
	})
	if len(found) == 0 {
		return fmt.Errorf("no Parquet, Arrow or text file at %s: %w", url, fs.ErrNotExist)
	}
	err = each.InParallel(ctx, len(found), storage.Requests, func(ctx context.Context, i int) error {
		_, err := m.place(ctx, found[i], formats.Parquet(found[i].Path))
		return err
	})
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, m.distrust(ctx, covers))
	}
	return err
}

// distrust makes some proxy files unreadable. Sparse ones stay, as a version that no object has, since
// a glob that another statement is expanding must not find just some of them.
func (m *Cache) distrust(ctx context.Context, covers func(path string) bool) (err error) {
	var sparseFiles []storage.Object
	m.drop(func(o *object) bool {
		if covers(o.Path) && o.release != nil {
			sparseFiles = append(sparseFiles, storage.Object{Path: o.Path, Size: o.Size, Version: "unknown"})
		}
		return covers(o.Path) && o.release == nil
	})
	for i := 0; i < len(sparseFiles) && err == nil; i++ {
		_, err = m.place(ctx, sparseFiles[i], true)
	}
	return err
}

// find returns the objects that a URL names, in order, and a test for the paths that it would name.
func (m *Cache) find(ctx context.Context, url string, formats Formats) (found []storage.Object, covers func(string) bool, err error) {
	folder := strings.TrimSuffix(url, "/") + "/"
	if covers = func(path string) bool { return path == url }; storage.Check(url) != nil {
		_, err = m.Store.Stat(ctx, url)
		return nil, covers, err
	}
	if wild := strings.IndexAny(url, "*?["); wild >= 0 {
		glob := compileGlob(url)
		found, err = m.Store.ListPrefix(ctx, url[:wild])
		covers = func(path string) bool { return path == url || glob != nil && glob.MatchString(path) }
		return slices.DeleteFunc(found, func(o storage.Object) bool { return !covers(o.Path) }), covers, err
	}
	if url != folder {
		o, err := m.Store.Stat(ctx, url)
		if err == nil {
			found = []storage.Object{o}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return found, func(path string) bool { return path == url || strings.HasPrefix(path, folder) }, err
		}
	}
	all, err := m.Store.List(ctx, folder)
	paths, listed := make([]string, len(all)), map[string]storage.Object{}
	for i, o := range all {
		paths[i], listed[o.Path] = o.Path, o
	}
	for _, path := range formats.InFolder(paths) {
		found = append(found, listed[path])
	}
	// Another table may be reading an object of another format there.
	return found, func(path string) bool {
		_, present := listed[path]
		return path == url || !present && strings.HasPrefix(path, folder)
	}, err
}

var globPart = regexp.MustCompile(`(?s)\*\*/?|\[!?\]?[^\]]*\]|.`)

// compileGlob returns the expression for a glob as DuckDB reads it, or nil if it can match nothing.
func compileGlob(glob string) *regexp.Regexp {
	expression, _ := regexp.Compile("(?s)^" + globPart.ReplaceAllStringFunc(glob, func(part string) string {
		if wild, found := map[string]string{"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}[part]; found {
			return wild
		}
		if set, negated := strings.CutPrefix(part, "[!"); negated {
			return "[^" + regexp.QuoteMeta(set[:len(set)-1]) + "]"
		} else if len(part) > 1 && part[0] == '[' {
			return "[" + regexp.QuoteMeta(part[1:len(part)-1]) + "]"
		}
		return regexp.QuoteMeta(part)
	}) + "$")
	return expression
}
