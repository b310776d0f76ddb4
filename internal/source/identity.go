package source

import (
	"errors"
	"io/fs"
	"os"

	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
)

// identity is a file as it was when it was first opened.
type identity struct {
	path string
	info fs.FileInfo
}

// identify opens a file for the first time.
func identify(path string) (identity, *os.File, error) {
	// Looking first avoids opening a pipe, which would block.
	info, err := os.Stat(path)
	if err != nil {
		return identity{}, nil, err
	}
	if !info.Mode().IsRegular() {
		return identity{}, nil, unsupported("it is not a regular file")
	}
	id := identity{path, info}
	file, err := id.open()
	return id, file, err
}

// open fails unless the file is unchanged.
func (id *identity) open() (*os.File, error) {
	file, err := os.Open(id.path)
	if err != nil {
		return nil, id.compare(nil, err)
	}
	if err := id.compare(file.Stat()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// compare takes the result of a Stat.
func (id *identity) compare(now fs.FileInfo, err error) error {
	var reason string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		reason = "it is gone"
	case err != nil:
		return err
	case !os.SameFile(id.info, now):
		reason = "another file has replaced it"
	case now.Size() != id.info.Size() || !now.ModTime().Equal(id.info.ModTime()) || fileversion.ChangeTime(id.info) != fileversion.ChangeTime(now):
		reason = "it was modified"
	default:
		return nil
	}
	return &refusal{ErrChanged, reason}
}

func (id *identity) Changed() error {
	if err := id.compare(os.Stat(id.path)); err != nil {
		return classify(sparsefile.Name(id.path), &refusal{ErrChanged, err.Error()})
	}
	return nil
}
