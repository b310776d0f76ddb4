package trickle

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// offer is a delta that a consumer has been shown and has not yet advanced past.
type offer struct {
	// To is the snapshot at which the delta ends.
	To int64
	// Read and Accepted are sets of the delta's relations, as bits: those that the consumer has been
	// given, and those that it has asked to advance past.
	Read, Accepted int64
	// Firm says that the consumer may have applied some rows of it.
	Firm bool
}

// Offers have a table that is made when it is first needed, so that to look at a delta migrates nothing.
// Each move of a step's position gives it a later freshness, which ends any offer that was made from the old one.
const offerTable = `CREATE TABLE ducksplit_offer(step VARCHAR NOT NULL, table_id BIGINT NOT NULL, freshness BIGINT NOT NULL,
	to_snapshot BIGINT NOT NULL, read_views BIGINT NOT NULL, accepted_views BIGINT NOT NULL, firm BIGINT NOT NULL, PRIMARY KEY (step, table_id))`

// loadOffer returns the offer from a step's position in a table, or the zero one.
func loadOffer(ctx context.Context, l *lake.Lake, s *lake.Step, table int64) (o offer, err error) {
	err = l.Read(ctx, func(t lake.Tx) {
		if t.Exists("ducksplit_offer") {
			t.One("SELECT to_snapshot, read_views, accepted_views, firm FROM ducksplit_offer WHERE step = ? AND table_id = ? AND freshness = ?",
				[]any{s.Name, table, s.Positions[table].Freshness.UnixMicro()}, &o.To, &o.Read, &o.Accepted, &o.Firm)
		}
	})
	return o, err
}

// saveOffer records an offer from a step's position in a table. It does nothing for a user who may
// only read the catalog, and so cannot advance either.
func saveOffer(ctx context.Context, l *lake.Lake, s *lake.Step, table int64, o offer) error {
	err := l.Write(ctx, func(t lake.Tx) {
		if !t.Exists("ducksplit_offer") {
			t.Exec(offerTable)
		}
		t.Exec(`INSERT INTO ducksplit_offer VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (step, table_id) DO UPDATE SET freshness = excluded.freshness,
			to_snapshot = excluded.to_snapshot, read_views = excluded.read_views, accepted_views = excluded.accepted_views, firm = excluded.firm`,
			s.Name, table, s.Positions[table].Freshness.UnixMicro(), o.To, o.Read, o.Accepted, lake.Bit(o.Firm))
	})
	if catalogdb.IsReadOnly(err) {
		return nil
	}
	return err
}

// dropOffers forgets a step's offers of some tables, or of all if there are none.
func dropOffers(ctx context.Context, l *lake.Lake, step string, tables []int64) error {
	condition, found := "step = ?", false
	if len(tables) > 0 {
		condition += " AND table_id IN (" + lake.FormatIDs(tables) + ")"
	}
	err := l.Read(ctx, func(t lake.Tx) {
		found = t.Exists("ducksplit_offer") && t.Finds("SELECT 1 FROM ducksplit_offer WHERE "+condition, step)
	})
	if err != nil || !found {
		return err
	}
	return l.Write(ctx, func(t lake.Tx) { t.Exec("DELETE FROM ducksplit_offer WHERE "+condition, step) })
}
