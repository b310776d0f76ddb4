package keeper

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/lake"
)

// Check reads all of a lake, and changes nothing. It fails only if it cannot go on.
func (k Keeper) Check(ctx context.Context) (found compact.Findings, err error) {
	if err = k.check(ctx, &found); err != nil {
		err = fmt.Errorf("check the lake: %w", err)
	}
	return found, err
}

func (k Keeper) check(ctx context.Context, found *compact.Findings) error {
	add := func(table string, problems ...error) {
		for _, err := range problems {
			found.Problems = append(found.Problems, compact.Problem{Table: table, Err: err})
		}
	}
	k.tell(compact.Checking, "")
	problems, err := k.Lake.CheckCatalog(ctx)
	if add("", problems...); err != nil {
		return err
	}
	tables, err := k.Lake.LatestTables(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		var problems []error
		var files int
		err := k.latest(ctx, table.ID, func(now *lake.Table) (err error) {
			problems, files, err = k.Lake.CheckTable(ctx, now, k.tell(compact.Checking, table.Name))
			return err
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errors.ErrUnsupported):
			found.Skipped = append(found.Skipped, compact.Problem{Table: table.Name, Err: err})
		case err != nil:
			add(table.Name, err)
		default:
			add(table.Name, problems...)
			found.Tables, found.Files = found.Tables+1, found.Files+files
		}
	}
	orphans, err := k.Lake.Orphans(ctx)
	for _, orphan := range orphans {
		found.Orphans = append(found.Orphans, orphan.Path)
	}
	return err
}
