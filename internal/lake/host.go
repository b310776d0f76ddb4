package lake

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/catalog"
)

type hostKey struct{}

// WithHost returns a context in which trickle.Open has a lake's SQL run on db, with that database's
// options for text, and does not start one of its own. db must outlive the lake. This is no option of
// that package because only this module's programs can have a catalog.DB.
func WithHost(ctx context.Context, db *catalog.DB) context.Context {
	return context.WithValue(ctx, hostKey{}, db)
}

// HostOf returns the database of WithHost, or nil.
func HostOf(ctx context.Context) *catalog.DB {
	db, _ := ctx.Value(hostKey{}).(*catalog.DB)
	return db
}
