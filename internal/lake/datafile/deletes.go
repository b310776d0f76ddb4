package datafile

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// A Deletion is a position of a data file, and the snapshot that deleted it.
type Deletion struct{ Position, Snapshot int64 }

// deleteRow is a row of a delete file.
type deleteRow struct {
	File     string `parquet:"file_path,dict,id(2147483646)"`
	Position int64  `parquet:"pos,delta,id(2147483645)"`
	Snapshot int64  `parquet:"_ducklake_internal_snapshot_id,dict,id(2147483539)"`
}

// ReadDeletes gives visit the deletions of a delete file, some at a time. Without a column of
// snapshots, all date from the given one.
func ReadDeletes(ctx context.Context, local string, snapshot int64, visit func([]Deletion) error) error {
	table, err := source.OpenParquet(ctx, []string{local})
	if err != nil {
		return fmt.Errorf("read a delete file: %w", err)
	}
	integers := source.Shape{Name: "pos", Type: plan.Type{Kind: plan.Int64}, Width: 8, Min: big.NewInt(0), Max: big.NewInt(math.MaxInt64)}
	shapes := []source.Shape{integers}
	if integers.Name = SnapshotID.Name; slices.Contains(table.Files()[0].Columns, integers.Name) {
		shapes = append(shapes, integers)
	}
	deletions := make([]Deletion, min(table.Rows()+1, 1<<12))
	reader := table.NewReader(shapes, len(deletions))
	defer reader.Close()
	for reader.Range(0, table.Rows()); ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read a delete file: %w", err)
		}
		at := func(column, row int) int64 {
			return int64(binary.LittleEndian.Uint64(batch.Columns[column].Data[8*row:]))
		}
		for i := range batch.Rows {
			if deletions[i] = (Deletion{Position: at(0, i), Snapshot: snapshot}); len(shapes) > 1 {
				deletions[i].Snapshot = at(1, i)
			}
		}
		if err := visit(deletions[:batch.Rows]); err != nil {
			return err
		}
	}
}

// WriteDeletes writes the delete file of a data file.
func WriteDeletes(local, dataFile string, deletions []Deletion) error {
	slices.SortFunc(deletions, func(a, b Deletion) int { return cmp.Compare(a.Position, b.Position) })
	file, err := os.Create(local)
	if err != nil {
		return err
	}
	writer := parquet.NewGenericWriter[deleteRow](file, parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1))
	for chunk := range slices.Chunk(deletions, 4096) {
		if _, err := writer.Write(each.Of(chunk, func(d Deletion) deleteRow { return deleteRow{dataFile, d.Position, d.Snapshot} })); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(writer.Close(), file.Close())
}
