package lake

import (
	"context"
	"errors"
	"time"

	"github.com/mattn/go-sqlite3"
)

// Offer is a delta that a consumer has been shown and has not yet advanced past.
type Offer struct {
	// To is the snapshot at which the delta ends.
	To int64
	// Read and Accepted are sets of the delta's relations, as bits: those that the consumer has been
	// given, and those that it has asked to advance past.
	Read, Accepted int64
	// Firm says that the consumer may have applied some rows of it.
	Firm bool
}

// Offers have a table that is made when it is first needed, so that to look at a delta migrates nothing.
const offerTable = `CREATE TABLE ducksplit_offer(step VARCHAR NOT NULL, table_id BIGINT NOT NULL, freshness BIGINT NOT NULL,
	to_snapshot BIGINT NOT NULL, read_views BIGINT NOT NULL, accepted_views BIGINT NOT NULL, firm BIGINT NOT NULL, PRIMARY KEY (step, table_id))`

// positioned identifies a step's position in a table. Each move gives it a later freshness, which ends
// any offer that was made from the old one.
func (s *Step) positioned(table int64) time.Time { return s.Positions[table].Freshness }

// Offer returns the offer from a step's position in a table, or the zero one.
func (l *Lake) Offer(ctx context.Context, s *Step, table int64) (o Offer, err error) {
	err = l.catalog.read(ctx, func(t *tx) {
		if t.exists("ducksplit_offer") {
			t.one("SELECT to_snapshot, read_views, accepted_views, firm FROM ducksplit_offer WHERE step = ? AND table_id = ? AND freshness = ?",
				list(s.Name, table, s.positioned(table).UnixMicro()), &o.To, &o.Read, &o.Accepted, &o.Firm)
		}
	})
	return o, err
}

// SaveOffer records an offer from a step's position in a table. It does nothing for a user who may
// only read the catalog, and so cannot advance either.
func (l *Lake) SaveOffer(ctx context.Context, s *Step, table int64, o Offer) error {
	err := l.catalog.write(ctx, func(t *tx) {
		if !t.exists("ducksplit_offer") {
			t.exec(offerTable)
		}
		t.exec(`INSERT INTO ducksplit_offer VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (step, table_id) DO UPDATE SET freshness = excluded.freshness,
			to_snapshot = excluded.to_snapshot, read_views = excluded.read_views, accepted_views = excluded.accepted_views, firm = excluded.firm`,
			s.Name, table, s.positioned(table).UnixMicro(), o.To, o.Read, o.Accepted, bit(o.Firm))
	})
	const insufficientPrivilege, readOnlyTransaction = "42501", "25006"
	if e, ok := errors.AsType[sqlite3.Error](err); ok && e.Code == sqlite3.ErrReadonly || sqlState(err) == insufficientPrivilege || sqlState(err) == readOnlyTransaction {
		return nil
	}
	return err
}

// DropOffers forgets a step's offers of some tables, or of all if there are none.
func (l *Lake) DropOffers(ctx context.Context, step string, tables []int64) error {
	condition, found := "step = ?", false
	if len(tables) > 0 {
		condition += " AND table_id IN (" + formatIDs(tables) + ")"
	}
	err := l.catalog.read(ctx, func(t *tx) {
		found = t.exists("ducksplit_offer") && t.finds("SELECT 1 FROM ducksplit_offer WHERE "+condition, step)
	})
	if err != nil || !found {
		return err
	}
	return l.catalog.write(ctx, func(t *tx) { t.exec("DELETE FROM ducksplit_offer WHERE "+condition, step) })
}
