package shard

import (
	"errors"
	"testing"

	"github.com/ducksplit/ducksplit/internal/source"
)

// No form of table would heed these, so the rows would silently be others than the plan says.
func TestAFileOfNoFormIsDamage(t *testing.T) {
	at, partition, lake := version{Path: "/t"}, []constant{{column: column{"k", "BIGINT"}}}, []source.Field{{ID: 1}}
	for name, test := range map[string]struct {
		file   file
		fields []source.Field
	}{
		"Arrow with partitions":       {file: file{version: at, Arrow: true, Constants: partition}},
		"Arrow in the plan":           {file: file{Data: []byte{1}, Arrow: true}},
		"a lake's with partitions":    {file{version: at, Constants: partition}, lake},
		"deleted rows outside a lake": {file: file{version: at, Deleted: deflate([]uint64{1})}},
	} {
		if _, err := new(session).openFile(t.Context(), test.file, 0, test.fields, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
