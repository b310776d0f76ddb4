package compact

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/check"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
)

// Check reads all of a lake, and changes nothing. It fails only if it cannot go on.
func (m Maintainer) Check(ctx context.Context) (found Findings, err error) {
	if err = m.check(ctx, &found); err != nil {
		err = fmt.Errorf("check the lake: %w", err)
	}
	return found, err
}

func (m Maintainer) check(ctx context.Context, found *Findings) error {
	add := func(table string, problems ...error) {
		for _, err := range problems {
			found.Problems = append(found.Problems, Problem{Table: table, Err: err})
		}
	}
	m.tell(Checking, "")
	problems, err := check.Catalog(ctx, m.Lake)
	if add("", problems...); err != nil {
		return err
	}
	tables, err := m.Lake.Tables(ctx, lake.Latest)
	if err != nil {
		return err
	}
	for _, table := range tables {
		var files int
		err := m.latest(ctx, table.ID, func(now *lake.Table) error {
			problems, read, err := check.Table(ctx, m.Lake, now, m.tell(Checking, table.Name))
			if files = read; err == nil && problems != nil {
				return problemList(problems)
			}
			return err
		})
		problems, unsound := errors.AsType[problemList](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !unsound && errors.Is(err, errors.ErrUnsupported):
			found.Skipped = append(found.Skipped, Problem{Table: table.Name, Err: err})
		case !unsound && err != nil:
			add(table.Name, err)
		default:
			add(table.Name, problems...)
			found.Tables, found.Files = found.Tables+1, found.Files+files
		}
	}
	orphans, err := expire.Orphans(ctx, m.Lake)
	for _, orphan := range orphans {
		found.Orphans = append(found.Orphans, orphan.Path)
	}
	return err
}

// problemList is a table's problems as one error, so that its check starts again if maintenance has caused any.
type problemList []error

func (p problemList) Error() string   { return errors.Join(p...).Error() }
func (p problemList) Unwrap() []error { return p }
