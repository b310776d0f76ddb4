package trickle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// ErrDerived refuses a write to a derived table, or a change that would leave one without its source.
var ErrDerived = errors.New("derived table")

// RefreshMode says how a derived table was brought up to date.
type RefreshMode string

// The modes.
const (
	// RefreshIncremental worked from the changes to the table's sources.
	RefreshIncremental RefreshMode = "incremental"
	// RefreshFull computed the whole query, and stored the rows that differ.
	RefreshFull RefreshMode = "full"
	// RefreshSkipped found that no source had changed.
	RefreshSkipped RefreshMode = "skipped"
)

// Refreshed is what was done for one derived table.
type Refreshed struct {
	Table string
	Mode  RefreshMode
	// Reason says why the mode is not incremental.
	Reason string
	// Obstacle, if not empty, says why the definition is always computed in full.
	Obstacle string
	// Result counts the table's rows that changed. A table without a key has no updates.
	Result
	// Upkeep is as in [Outcome].
	Upkeep error
}

// Derive defines a table as a SELECT of other tables, and fills it. From then on only [Lake.RefreshDerived] writes it.
// Otherwise it is a merge table, which can be read, followed and derived from. If the table is derived already, the
// query takes the place of its definition. Any other table of that name is left alone, with ErrKind.
func (l *Lake) Derive(ctx context.Context, table, query string) (Refreshed, error) {
	if strings.TrimSpace(query) == "" {
		return Refreshed{}, &WriteError{"derive", table, errors.New("the query is empty")}
	}
	done, err := l.refresh(ctx, table, query)
	if err != nil {
		return Refreshed{}, &WriteError{"derive", table, err}
	}
	return done, nil
}

// RefreshDerived brings derived tables up to date: those that are named and those that they read, or else all. Each
// comes after those that it reads, sees one snapshot, and has a commit of its own. If one fails, it and those that
// read it stay as they were, and the rest are refreshed. The results are of those that succeeded, in their order.
func (l *Lake) RefreshDerived(ctx context.Context, tables ...string) (all []Refreshed, err error) {
	g, err := l.latestGraph(ctx)
	if err != nil {
		return nil, err
	}
	order, err := g.order(tables)
	if err != nil {
		return nil, err
	}
	var failed []*lake.Table
	var failures []error
	for _, table := range order {
		var done Refreshed
		if at := slices.IndexFunc(failed, func(t *lake.Table) bool { return slices.Contains(g.sources[table], t) }); at >= 0 {
			err = fmt.Errorf("it reads %s, which is not up to date", failed[at].Name)
		} else if done, err = l.refresh(ctx, table.Name, ""); err == nil {
			all = append(all, done)
			continue
		}
		if failed, failures = append(failed, table), append(failures, &WriteError{"refresh", table.Name, err}); ctx.Err() != nil {
			break
		}
	}
	return all, errors.Join(failures...)
}

// checkByHand refuses a write that only a refresh may make.
func (w *write) checkByHand() error {
	if lake.IsReserved(w.Name) {
		return fmt.Errorf("the schema %s is for the state of each %w, and only a refresh writes there", lake.StateSchema, ErrDerived)
	}
	if w.Policy.Derivation.ID != "" && w.verb != dropping && w.verb != renaming {
		return fmt.Errorf("it is a %w, and only a refresh writes it; change its sources, or derive it again", ErrDerived)
	}
	return nil
}

// checkUnread fails if a derived table reads the write's table by its name, which is about to go.
func (w *write) checkUnread(ctx context.Context) error {
	g, err := w.run.owner.graph(ctx, &w.run.names)
	if err != nil {
		return err
	}
	for _, table := range g.derived {
		if slices.ContainsFunc(g.sources[table], func(t *lake.Table) bool { return t == w.Stored || t == w.Table }) {
			return fmt.Errorf("the %w %s reads it; first drop that, or derive it from something else", ErrDerived, table.Name)
		}
	}
	return nil
}

// checkRename is checkUnread. If the table is derived, it also has the commit count among that table's refreshes,
// and not as a change by someone else.
func (w *write) checkRename(ctx context.Context) error {
	err := w.checkUnread(ctx)
	if d := w.Policy.Derivation; d.ID != "" && err == nil {
		_, err = w.run.txn.Follow(ctx, d.Step())
	}
	return err
}

// dropStates drops the state tables of a derived table, from a number on.
func (r *Run) dropStates(ctx context.Context, d lake.Derivation, first int) error {
	for number := first; lake.Lookup(r.txn.Tables, d.State(number)) != nil; number++ {
		state, err := r.txn.Draft(ctx, d.State(number))
		if err != nil {
			return err
		}
		state.Drop()
	}
	return nil
}

// dropDerivation drops what is kept beside the write's table, if that is derived.
func (w *write) dropDerivation(ctx context.Context) error {
	d := w.Policy.Derivation
	if d.ID == "" {
		return nil
	}
	w.run.ForgetStep(d.Step())
	return w.run.dropStates(ctx, d, 0)
}

// derivedSteps returns the names by which the steps of some derived tables are listed among consumers.
func (l *Lake) derivedSteps(ctx context.Context, tables []*lake.Table) (map[string]string, error) {
	derivations, err := l.lake.Derivations(ctx)
	names := map[string]string{}
	for _, table := range tables {
		if d, isDerived := derivations[table.ID]; isDerived {
			names[d.Step()] = "derived:" + table.Name
		}
	}
	return names, err
}
