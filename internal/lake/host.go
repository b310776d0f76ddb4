package lake

import (
	"context"

	"github.com/ducksplit/ducksplit/host"
)

type hostKey struct{}

// WithHost returns a context in which trickle.Open has a lake's SQL run on db, with that database's
// options for text, and does not start one of its own. db must outlive the lake. This is no option of
// that package because only this module's programs can have a host.DB.
func WithHost(ctx context.Context, db *host.DB) context.Context {
	return context.WithValue(ctx, hostKey{}, db)
}

// HostOf returns the database of WithHost, or nil.
func HostOf(ctx context.Context) *host.DB {
	db, _ := ctx.Value(hostKey{}).(*host.DB)
	return db
}
