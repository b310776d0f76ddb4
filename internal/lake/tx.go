package lake

import (
	"context"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// Tx is a catalog transaction that knows the format's tables.
type Tx struct {
	*catalogdb.Tx
	lake *Lake
}

// Read runs use on one consistent state of the catalog. It may run it again.
func (l *Lake) Read(ctx context.Context, use func(Tx)) error {
	return l.catalog.Read(ctx, func(t *catalogdb.Tx) { use(Tx{t, l}) })
}

// Write runs use with other writers kept out, and commits unless the transaction has failed.
func (l *Lake) Write(ctx context.Context, use func(Tx)) error {
	return l.catalog.Write(ctx, func(t *catalogdb.Tx) { use(Tx{t, l}) })
}

// WriteExtended is Write for a transaction that needs our own tables.
func (l *Lake) WriteExtended(ctx context.Context, use func(Tx)) error {
	return l.catalog.WriteExtended(ctx, func(t *catalogdb.Tx) { use(Tx{t, l}) })
}

func (t Tx) parseIDs(text string) (ids []int64) {
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		id, err := strconv.ParseInt(field, 10, 64)
		t.Fail(err)
		ids = append(ids, id)
	}
	return ids
}

// FormatIDs lists ids, with commas between.
func FormatIDs(ids []int64) string {
	return strings.Join(each.Of(ids, func(id int64) string { return strconv.FormatInt(id, 10) }), ",")
}

// Bit returns a boolean as our own tables hold it.
func Bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
