package catalog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/textfile"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Dataset is one version of what a path, a stream or a caller's batches hold, as a table that both
// DuckDB and the arms can read. Every input becomes a table here. The session guards it.
type Dataset struct {
	// name is what messages call it. path is where it is opened again once it has changed, and is
	// empty for what cannot be.
	name, path string
	options    textfile.Options
	// sql is the SELECT by which DuckDB reads it.
	sql string

	// parquet is the path of its Parquet files: its own, or the copy of its text that store makes.
	parquet string
	batches []*source.Batches
	text    *textfile.Table
	own     *ownTable
	// fragments and version are those of a versioned table, and latest is the last that has replaced it.
	latest    *atomic.Pointer[Dataset]
	fragments []source.Fragment
	version   string
	// uses counts the statements that have read the text. tried says that storing it for later ones
	// has failed, and unstorable is why it can have no copy at all.
	uses       int
	tried      bool
	unstorable error

	// files are those that were opened, as they were just before. Parquet has none, since it is
	// looked at for each statement.
	files []string
	infos []fs.FileInfo
	// failure is why the present version cannot be opened. This one is then an earlier one.
	failure error

	folder  string // of temporary files, once there is one
	endings []func()
	closed  atomic.Bool
}

func (d *Dataset) close() {
	if d.closed.Swap(true) {
		return
	}
	for _, end := range slices.Backward(d.endings) {
		end()
	}
	if d.text != nil {
		_ = d.text.Close() // there is no one to tell that a temporary file is left
	}
	os.RemoveAll(d.folder)
}

// temporary returns the path for a Parquet file that goes when the dataset does.
func (d *Dataset) temporary() (_ string, err error) {
	if d.folder == "" {
		d.folder, err = os.MkdirTemp("", "ducksplit-")
	}
	return filepath.Join(d.folder, "table.parquet"), err
}

// openPath opens a file, a glob, a folder or a pipe. A URL's dataset has it as its name, and the
// place of its local files as its path.
func (s *Session) openPath(ctx context.Context, name string, options textfile.Options) (*Dataset, error) {
	path, err := s.localise(ctx, name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		pipe, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		return s.DB.openStream(ctx, path, pipe, options)
	}
	f, files, err := s.list(ctx, path)
	if err != nil {
		return nil, err
	}
	d := &Dataset{name: name, path: path, options: options}
	if f == parquetFormat {
		d.parquet = path
		return s.DB.opened(d, nil)
	}
	d.files = files
	d.infos, err = statStable(files)
	for i := 0; i < len(files) && err == nil && f == arrowFormat; i++ {
		err = d.add(source.OpenArrow(ctx, files[i]))
	}
	if err == nil && f == textFormat {
		d.text, err = textfile.Open(ctx, s.DB.Texts, files, options)
	}
	return s.DB.opened(d, err)
}

// openStream reads a stream to its end. Arrow stays in memory, and the rest goes to a temporary file.
func (db *DB) openStream(ctx context.Context, name string, stream io.Reader, options textfile.Options) (_ *Dataset, err error) {
	d, r := &Dataset{name: name, options: options}, bufio.NewReader(stream)
	switch formatByContent("", r) {
	case parquetFormat:
		if d.parquet, err = d.temporary(); err == nil {
			err = save(d.parquet, r)
		}
	case arrowFormat:
		var data []byte
		if data, err = io.ReadAll(r); err == nil {
			err = d.add(source.ReadArrow(ctx, name, data))
		}
	default:
		d.text, err = textfile.Read(ctx, db.Texts, name, r, options)
	}
	return db.opened(d, err)
}

func save(path string, r io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r)
	return errors.Join(err, file.Close())
}

// add takes over batches, unless there was an error in getting them.
func (d *Dataset) add(batches *source.Batches, err error) error {
	if err == nil {
		d.batches, d.endings = append(d.batches, batches), append(d.endings, batches.Release)
	}
	return err
}

// opened gives a dataset its SQL, or closes it after an error.
func (db *DB) opened(d *Dataset, err error) (*Dataset, error) {
	switch {
	case err != nil:
		d.close()
		return nil, db.Unmask(err)
	case d.text != nil:
		d.sql = d.text.SQL
		db.tell(d.text.Notes, nil)
	case d.batches != nil:
		d.sql = strings.Join(each.Of(d.batches, func(b *source.Batches) string {
			query, end := transfer.ExposeBatches(db.DB, b)
			d.endings = append(d.endings, end)
			return query
		}), " UNION ALL BY NAME ")
	default:
		d.sql = "SELECT * FROM " + duck.ReadParquetGlobs([]string{Pattern(d.parquet)})
	}
	return d, nil
}

// tell passes on the notes that are not among those told before.
func (db *DB) tell(notes, told []textfile.Note) {
	for _, note := range notes {
		if db.opts.Noted != nil && !slices.Contains(told, note) {
			db.opts.Noted(db.unmaskNote(note))
		}
	}
}

// changed reports whether a dataset's path now holds other files, or files that have been written.
func (s *Session) changed(ctx context.Context, d *Dataset) bool {
	if d.files == nil {
		return false
	}
	if len(d.files) > 1 || d.files[0] != d.path {
		if _, files, _ := s.list(ctx, d.path); !slices.Equal(files, d.files) {
			return ctx.Err() == nil
		}
	}
	for i, path := range d.files {
		if now, err := os.Stat(path); err != nil || !fileversion.Same(d.infos[i], now) {
			return true
		}
	}
	return slices.ContainsFunc(d.batches, func(b *source.Batches) bool { return b.Changed() != nil })
}

// IsText reports whether the dataset is CSV, TSV or JSON.
func (d *Dataset) IsText() bool { return d.text != nil }

// Stored reports whether the dataset is text that has a copy in Parquet.
func (d *Dataset) Stored() bool { return d.text != nil && d.parquet != "" }

// IsParquetAt reports whether DuckDB by itself would find the dataset at a path.
func (d *Dataset) IsParquetAt(path string) bool { return d.parquet == path }

// Notes returns what was assumed in reading a dataset of text.
func (db *DB) Notes(d *Dataset) []textfile.Note { return each.Of(d.text.Notes, db.unmaskNote) }

// statStable looks at files that are about to be read and remembered. Any later write changes what it returns.
func statStable(files []string) (infos []fs.FileInfo, err error) {
	infos = make([]fs.FileInfo, len(files))
	for i, path := range files {
		if infos[i], err = os.Stat(path); err != nil {
			return nil, err
		}
		fileversion.AwaitClockTick(infos[i])
	}
	return infos, nil
}
