// Package datafile gives access to a lake's Parquet files, wherever they are stored. It knows nothing of
// the catalog that names them.
package datafile

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// FieldIDs returns the ids of some columns in the form of the option FIELD_IDS, without its braces.
func FieldIDs(columns []schema.Column) string {
	return sqltext.Commas(each.Of(columns, func(c schema.Column) string {
		if len(c.Type.Fields) == 0 {
			return fmt.Sprintf("%s: %d", sqltext.Name(c.Name), c.ID)
		}
		return fmt.Sprintf("%s: {__duckdb_field_id: %d, %s}", sqltext.Name(c.Name), c.ID, FieldIDs(c.Type.Fields))
	}))
}

// Measure reads the sizes of a Parquet file and of its footer.
func Measure(local string) (size, footer int64, err error) {
	file, err := os.Open(local)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	var tail [8]byte
	end, err := file.Seek(-int64(len(tail)), io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, tail[:])
	}
	return end + int64(len(tail)), int64(binary.LittleEndian.Uint32(tail[:])), err
}

// The columns that files have beside their table's.
var (
	RowID      = schema.Column{ID: 2147483540, Name: "_ducklake_internal_row_id", Type: schema.Type{Name: "int64"}}
	SnapshotID = schema.Column{ID: 2147483539, Name: "_ducklake_internal_snapshot_id", Type: schema.Type{Name: "int64"}}
)
