package lake

import (
	"context"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Derivation is the definition of a derived table. It is zero for any other table.
type Derivation struct {
	Query string
	// ID names its step and its state tables, and outlives a renaming.
	ID string
	// Signature is that of the plan which made its rows and states. It is empty if those cannot be built upon.
	Signature string
}

// StateSchema holds the tables in which derived tables keep their states, and its name starts those of their steps.
const StateSchema = "ducksplit_state"

// IsReserved reports whether a name is one of a state table, or of a derived table's step.
func IsReserved(name string) bool { return strings.HasPrefix(sqltext.Fold(name), StateSchema+".") }

// Step returns the name of the step that records how far the table has read its sources.
func (d Derivation) Step() string { return StateSchema + "." + d.ID }

// State returns the name of one of its state tables, which are numbered from 0.
func (d Derivation) State(number int) string { return fmt.Sprintf("%s_%d", d.Step(), number) }

// derivationsSince is the version of our own tables that first had derived ones.
const derivationsSince = 3

// Derivations returns those of all derived tables, by table id. Some may have been dropped.
func (l *Lake) Derivations(ctx context.Context) (all map[int64]Derivation, err error) {
	err = l.Read(ctx, func(t Tx) {
		var id int64
		var d Derivation
		if all = map[int64]Derivation{}; t.Additions() >= derivationsSince {
			t.Each("SELECT table_id, derived_query, derived_id, derived_signature FROM ducksplit_table WHERE derived_id <> ''", nil,
				[]any{&id, &d.Query, &d.ID, &d.Signature}, func() { all[id] = d })
		}
	})
	return all, err
}

// Follow has the commit save a step's record, and returns it. It fails with catalogdb.ErrConflict if the step has
// run since the transaction began.
func (x *Txn) Follow(ctx context.Context, name string) (*Step, error) {
	s, err := x.lake.Step(ctx, name)
	if err == nil && (s.Read > x.Snapshot.ID || len(s.Attempts) > 0 && s.Attempts[len(s.Attempts)-1] > x.Snapshot.ID) {
		err = fmt.Errorf("step %s: %w", name, catalogdb.ErrConflict)
	}
	x.Step = s
	return s, err
}
