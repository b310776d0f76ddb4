package compact

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// Findings are what a check has found. The lake is sound if there are no Problems.
type Findings struct {
	// Tables and Files count those that it has read.
	Tables, Files int
	// Problems are where the catalog disagrees with itself or with its files.
	Problems []Problem
	// Skipped are the tables that it could not read, for what another client has put in them.
	Skipped []Problem
	// Orphans are the paths of files from commits that crashed or are under way. They do no harm.
	Orphans []string
}

// Problem is something that is wrong with a table, or with the catalog if Table is empty.
type Problem struct {
	Table string
	Err   error
}

func (p Problem) String() string {
	if p.Table == "" {
		return p.Err.Error()
	}
	return fmt.Sprintf("table %s: %v", p.Table, p.Err)
}

// Check reads all of a lake, and changes nothing. It fails only if it cannot go on.
func (k Keeper) Check(ctx context.Context) (found Findings, err error) {
	if err = k.check(ctx, &found); err != nil {
		err = fmt.Errorf("check the lake: %w", err)
	}
	return found, err
}

func (k Keeper) check(ctx context.Context, found *Findings) error {
	add := func(table string, problems ...error) {
		for _, err := range problems {
			found.Problems = append(found.Problems, Problem{table, err})
		}
	}
	k.tell(Checking, "")
	problems, err := k.Lake.CheckCatalog(ctx)
	if add("", problems...); err != nil {
		return err
	}
	tables, err := k.tables(ctx, "")
	if err != nil {
		return err
	}
	for _, table := range tables {
		var files int
		err := k.latest(ctx, table.ID, func(now *lake.Table) (err error) {
			problems, files, err = k.Lake.CheckTable(ctx, now, k.tell(Checking, table.Name))
			return err
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errors.ErrUnsupported):
			found.Skipped = append(found.Skipped, Problem{table.Name, err})
		case err != nil:
			add(table.Name, err)
		default:
			add(table.Name, problems...)
			found.Tables, found.Files, problems = found.Tables+1, found.Files+files, nil
		}
	}
	orphans, err := k.Lake.Orphans(ctx)
	for _, orphan := range orphans {
		found.Orphans = append(found.Orphans, orphan.Path)
	}
	return err
}
