package shard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// admit returns the path by which to read a plan's file: with its links followed, and under one of the
// roots unless those are nil. It says nothing of what there is elsewhere, and asks no other bucket.
func admit(path string, roots []string) (string, error) {
	resolved := resolve(path)
	inside := func(root string) bool {
		root, err := storage.Abs(root)
		root = resolve(root)
		return err == nil && (resolved == root || strings.HasPrefix(resolved, strings.TrimSuffix(root, "/")+"/"))
	}
	switch {
	case !storage.IsRemote(path) && !filepath.IsAbs(path):
		return "", damagedPlan(fmt.Errorf("the path %s is not absolute", path))
	case roots != nil && (slices.Contains(strings.Split(resolved, "/"), "..") || !slices.ContainsFunc(roots, inside)):
		return "", fmt.Errorf("the input %s is %w", storage.Redact(path), ErrOutside)
	}
	return resolved, nil
}

// resolve follows the links in as much of a local path as exists.
func resolve(path string) string {
	if storage.IsRemote(path) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	folder, name := filepath.Split(path)
	if folder = strings.TrimRight(folder, "/"); folder == "" {
		return path
	}
	return resolve(folder) + "/" + name
}
