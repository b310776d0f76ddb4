package cache

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// maxBytes bounds the entries in a folder.
	maxBytes = 256 << 20
	// suffix marks the files that eviction may remove, since a folder may hold others.
	suffix = ".kernel"
)

// key is the digest of a toolchain's identity and a source.
type key [sha256.Size]byte

func (k key) path(dir string) string { return filepath.Join(dir, hex.EncodeToString(k[:])+suffix) }

// checksum covers the key too, so that an entry under the wrong name counts as damaged.
func (k key) checksum(code []byte) []byte {
	h := sha256.New()
	h.Write(k[:])
	h.Write(code)
	return h.Sum(nil)
}

// store is a folder of entries, which any number of processes share without locks.
//
// An entry is the code followed by its checksum, an order that lets the dynamic loader open it as
// it is. It is renamed into place and never changed. Nothing is synced: what a crash tears fails
// its checksum. The modification time is the time of last use.
type store struct {
	dir   string // "" if there is none
	limit int64  // bytes

	mu    sync.Mutex
	spare string // a temporary folder for what dir would not take; "" until needed
}

// get returns the entry for k, if there is a sound one.
func (s *store) get(k key) (Entry, bool) {
	if s.dir == "" {
		return Entry{}, false
	}
	path := k.path(s.dir)
	data := readPrivate(path)
	end := max(len(data)-sha256.Size, 0)
	code, sum := data[:end], data[end:]
	if !bytes.Equal(sum, k.checksum(code)) {
		return Entry{}, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // a read-only folder evicts nothing anyway
	return Entry{Code: slices.Clip(code), Path: path}, true
}

// readPrivate returns a file that nobody else can have written, or nil.
func readPrivate(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || checkPrivate(info) != nil || info.Size() > maxBytes {
		return nil
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil
	}
	return data
}

// put stores code under k.
func (s *store) put(k key, code []byte) (Entry, error) {
	if s.dir != "" {
		if entry, err := s.write(s.dir, k, code); err == nil {
			return entry, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var entry Entry
	var err error
	if s.spare == "" {
		s.spare, err = os.MkdirTemp("", "ducksplit-cache-")
	}
	if err == nil {
		entry, err = s.write(s.spare, k, code)
	}
	if err != nil {
		return entry, fmt.Errorf("store a compiled kernel: %w; set DUCKSPLIT_CACHE to a folder that you can write", err)
	}
	return entry, nil
}

func (s *store) write(dir string, k key, code []byte) (Entry, error) {
	data := slices.Concat(code, k.checksum(code))
	evict(dir, s.limit-int64(len(data)))
	file, err := os.CreateTemp(dir, "partial-*"+suffix)
	if err != nil {
		return Entry{}, err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), k.path(dir))
	}
	if err != nil {
		return Entry{}, errors.Join(err, os.Remove(file.Name()))
	}
	return Entry{Code: code, Path: k.path(dir)}, nil
}

// evict keeps the most recently used entries that fit in room bytes. A partial file that a crash
// left ages out like any entry. Errors mean that another process got there first, or that the
// folder is read-only.
func evict(dir string, room int64) {
	files, _ := os.ReadDir(dir)
	var entries []fs.FileInfo
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), suffix) {
			continue
		}
		if info, err := file.Info(); err == nil {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, entry := range entries {
		if room -= entry.Size(); room < 0 {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// close removes the temporary folder.
func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.RemoveAll(s.spare)
}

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
