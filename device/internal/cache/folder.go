package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Folder creates and returns the cache's folder: dir, else $DUCKSPLIT_CACHE, else "ducksplit" in
// the user's cache folder. It refuses one that others own or can write. It returns "" if the folder
// cannot be made, in which case a Cache uses a temporary one.
func Folder(dir string) (string, error) {
	dir = cmp.Or(dir, os.Getenv("DUCKSPLIT_CACHE"))
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", nil
		}
		dir = filepath.Join(base, "ducksplit")
	}
	dir, err := filepath.Abs(dir)
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return "", nil
	}
	info, err := os.Stat(dir)
	if err == nil {
		err = checkPrivate(info)
	}
	if err != nil {
		return "", fmt.Errorf("kernel cache %s: %w", dir, err)
	}
	return dir, nil
}

// checkPrivate reports how someone else could have written a file or folder.
func checkPrivate(info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		return errors.New("another user owns it")
	}
	if info.Mode()&0o022 != 0 {
		return fmt.Errorf("other users can write to it (mode %04o)", info.Mode().Perm())
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
