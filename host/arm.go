// Package host is the host arm: DuckDB computes the partial of a range of a table's rows, or finishes partials.
//
//   - [Arm.Partial] computes a partial.
//   - [Arm.Evaluate] fills a device's look-up tables, and [Arm.Compute] its computed columns.
//   - [Arm.Finish] folds the partials of both arms into the query's result.
//   - [Arm.Joining] gives a query its build sides, and [Arm.Over] runs one whose rows no device can read.
//   - [Arm.Refold] merges partials into one, as shards need.
//   - [Arm.StateDifference] checks partials against DuckDB alone.
//
// Each is a statement that this package writes from the plan. Partials are [duck.Rows], which the next
// statement reads without a copy.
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
	// builds gives the build side of each join, for an arm that has come of Joining.
	builds func(join int) (*duck.Rows, error)
}

// New returns the host arm of a database, which stays the caller's.
func New(db *duck.DB) *Arm {
	return &Arm{
		DB: db, footers: &footerCache{byPath: map[string]*cachedFooter{}},
		asking: sync.OnceValues(func() (*duck.Scratch, error) { return db.NewScratch(context.Background()) }),
	}
}

// In returns the arm for another session of the same database.
func (arm *Arm) In(session *duck.DB) *Arm {
	return &Arm{DB: session, footers: arm.footers, asking: arm.asking}
}
