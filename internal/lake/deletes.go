package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// deleteFile lists deleted positions of one data file.
type deleteFile struct {
	id, begin, end int64
	path           string
}

// deleteRow is a row of a delete file.
type deleteRow struct {
	File     string `parquet:"file_path,dict,id(2147483646)"`
	Position int64  `parquet:"pos,id(2147483645)"`
	Snapshot int64  `parquet:"_ducklake_internal_snapshot_id,id(2147483539)"`
}

// readDeletes reads a delete file. Without a column of snapshots, all date from the file's own.
func (l *Lake) readDeletes(ctx context.Context, d deleteFile) ([]deletion, error) {
	local, err := l.store.Get(ctx, d.path)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(local)
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	var positions, snapshots []int64
	if err == nil {
		positions, err = readIntegers(file, "pos")
	}
	if err == nil {
		snapshots, err = readIntegers(file, snapshotColumn.Name)
	}
	if err == nil && (int64(len(positions)) != file.NumRows() || snapshots != nil && len(snapshots) != len(positions)) {
		err = errors.New("a row lacks its position or its snapshot")
	}
	if err != nil {
		return nil, fmt.Errorf("read the delete file %s: %w", d.path, err)
	}
	deletions := make([]deletion, len(positions))
	for i, position := range positions {
		if deletions[i] = (deletion{position, d.begin}); snapshots != nil {
			deletions[i].snapshot = snapshots[i]
		}
	}
	return deletions, nil
}

// readIntegers returns the values of a column other than NULL, or nil if the file lacks it.
func readIntegers(file *parquet.File, name string) (integers []int64, err error) {
	column := file.Root().Column(name)
	if column == nil {
		return nil, nil
	}
	pages := column.Pages()
	defer pages.Close()
	var values []parquet.Value
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return integers, nil
		} else if err != nil {
			return nil, err
		}
		values = slices.Grow(values[:0], int(page.NumValues()))[:page.NumValues()]
		count, err := page.Values().ReadValues(values)
		for _, v := range values[:count] {
			if !v.IsNull() {
				integers = append(integers, v.Int64())
			}
		}
		if parquet.Release(page); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
}

// writeDeletes writes the delete file of a data file.
func writeDeletes(local, dataFile string, deletions []deletion) error {
	slices.SortFunc(deletions, func(a, b deletion) int { return cmp.Compare(a.position, b.position) })
	file, err := os.Create(local)
	if err != nil {
		return err
	}
	writer := parquet.NewGenericWriter[deleteRow](file, parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1))
	for part := range slices.Chunk(deletions, 4096) {
		if _, err := writer.Write(each(part, func(d deletion) deleteRow { return deleteRow{dataFile, d.position, d.snapshot} })); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(writer.Close(), file.Close())
}

// newFile is a Parquet file that a commit has written.
type newFile struct {
	// name is relative to its table's path.
	name         string
	size, footer int64
}

// measure reads the sizes of a Parquet file and of its footer.
func (f *newFile) measure(local string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	var tail [8]byte
	end, err := file.Seek(-int64(len(tail)), io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, tail[:])
	}
	f.size, f.footer = end+int64(len(tail)), int64(binary.LittleEndian.Uint32(tail[:]))
	return err
}
