package host

import (
	"context"
	"sync"

	"github.com/ducksplit/ducksplit/internal/duck"
)

// Arm computes and finishes partials on a database. It is safe for concurrent use. All that scan one database
// come from one call of New, since they keep account of DuckDB's cache of footers.
type Arm struct {
	*duck.DB
	footers *footerCache
	// asking returns the Scratch by which scans ask about deleted rows. It holds none, and so needs no closing.
	asking func() (*duck.Scratch, error)
}

// New returns the host arm of a database, which stays the caller's.
func New(db *duck.DB) *Arm {
	return &Arm{
		DB: db, footers: &footerCache{byPath: map[string]*cachedFooter{}},
		asking: sync.OnceValues(func() (*duck.Scratch, error) { return db.NewScratch(context.Background()) }),
	}
}

// In returns the arm for another session of the same database.
func (arm *Arm) In(session *duck.DB) *Arm { return &Arm{session, arm.footers, arm.asking} }
