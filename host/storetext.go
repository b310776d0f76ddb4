package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// relation returns the quickest FROM clause for the dataset's rows.
func (d *dataset) relation() string {
	if d.parquet != "" {
		return d.overParquet(d.parquet)
	}
	return "(" + d.sql + ")"
}

func (d *dataset) overParquet(path string) string {
	return d.recast(readParquet([]string{pattern(path)}), func(c textfile.Column) string { return c.Type })
}

// recast gives another type to the columns of a text that Parquet would round. They are stored as
// text, and so keep from the arms only the queries that use them.
func (d *dataset) recast(from string, as func(textfile.Column) string) string {
	if d.text == nil {
		return from
	}
	var casts []string
	for _, c := range d.text.Columns {
		if among(c.Type, "HUGEINT", "UHUGEINT", "BIGNUM", "INTERVAL") {
			casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", sqltext.Name(c.Name), as(c)))
		}
	}
	if casts == nil {
		return from
	}
	return fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s)", sqltext.Commas(casts), from)
}

// store copies text to Parquet, which the arms can divide and which need not fit in memory.
func (s *session) store(ctx context.Context, d *dataset) error {
	path, err := d.temporary()
	if err != nil {
		return err
	}
	from := d.recast(d.relation(), func(textfile.Column) string { return "VARCHAR" })
	if err = s.db.exec(ctx, fmt.Sprintf("COPY (FROM %s) TO %s (%s)", from, sqltext.Text(path), ParquetFormat(d.text.SignedZeros))); d.mayMisfit(err) {
		if err = s.resettle(ctx, d); err == nil {
			return s.store(ctx, d)
		}
	}
	if err != nil {
		return err
	}
	theirs, err := s.columns(ctx, d.relation())
	if err != nil {
		return err
	}
	ours, err := s.columns(ctx, d.overParquet(path))
	for i := 0; i < len(ours) && err == nil; i++ {
		if ours[i] != theirs[i] {
			d.unstorable = fmt.Errorf("column %q of %s is a %s, which Parquet would not keep", theirs[i].Name, d.name, theirs[i].Type)
			s.epoch++
			return os.Remove(path)
		}
	}
	if err == nil {
		d.parquet = path
		s.epoch++
	}
	return err
}

// mayMisfit reports whether a failure may be due to a row outside a text's sample, or to the types that
// the sample gave.
func (d *dataset) mayMisfit(err error) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && d.text.Sampled && (BlamesValue(e) || e.kind == duckdb.ErrorTypeErrorIO ||
		says(e, "cast")) // its advice where types disagree; a failure to bind has no kind
}

// resettle has all of a text looked at, where a sample was.
func (s *session) resettle(ctx context.Context, d *dataset) error {
	told := d.text.Notes
	if err := d.text.Resettle(ctx, s.db.textQuery); err != nil {
		return err
	}
	s.db.tell(d.text.Notes, told)
	d.sql = d.text.SQL
	s.epoch++
	return s.refresh(ctx)
}

func (d *dataset) awaitsStoring() bool {
	return d.text != nil && d.parquet == "" && d.unstorable == nil
}

// use notes that the statement being bound reads a dataset.
func (s *session) use(d *dataset) error {
	if err := cmp.Or(s.synced[d.name], d.failure); err != nil {
		return inputError{err}
	}
	if d.text != nil && !slices.Contains(s.read, d) {
		s.read = append(s.read, d)
	}
	return nil
}

var asksTypes = regexp.MustCompile(`(?i)^\s*(desc|show)\b|\bdescribe\b|typeof\s*\(`)

// Use says what a statement is about to do with the text that it reads.
type Use struct {
	// Split says that its plans must run on the arms, and Again that others may read the text later.
	Split, Again bool
}

// Settle readies the text that a statement reads, and reports whether it must then be bound again.
//
// Storing text costs more than one query over it, and saves most of each later one. So it waits for
// a second statement, unless this one must be split. One that writes, or is in a transaction,
// cannot be tried twice, so for that no row is left unseen. Nor is one for a statement that asks for types.
func (db *DB) Settle(ctx context.Context, statement *Statement, use Use) (rebind bool, err error) {
	if len(statement.texts) == 0 {
		return false, nil
	}
	return inSession(ctx, db, func(s *session) (bool, error) {
		for _, d := range statement.texts {
			planned := slices.ContainsFunc(append([]*Statement{statement}, statement.Parts...), func(st *Statement) bool {
				return st.Plan != nil && st.dataset == d
			})
			var err error
			switch d.uses++; {
			case d.closed.Load() || !d.awaitsStoring():
			case use.Split && planned:
				err = s.store(ctx, d)
			case use.Again && d.uses > 1 && !d.tried:
				// The statement may not need the column, or the room, for want of which this fails.
				d.tried = s.store(ctx, d) != nil && ctx.Err() == nil
			}
			if err == nil && (!statement.Query || s.transacting || asksTypes.MatchString(statement.text)) && d.awaitsStoring() && d.text.Sampled {
				err = s.resettle(ctx, d)
			}
			if err != nil {
				return false, err
			}
		}
		return s.epoch != statement.epoch, ctx.Err()
	})
}

// Mend looks at every row of the text whose sample may have caused a query's failure. It returns nil
// if the query is worth binding and running again, and otherwise the error to report.
func (db *DB) Mend(ctx context.Context, statement *Statement, failure error) error {
	if len(statement.texts) == 0 || !statement.Query {
		return failure
	}
	return db.withSession(ctx, func(s *session) error {
		for _, d := range statement.texts {
			if !d.closed.Load() && d.mayMisfit(failure) {
				return s.resettle(ctx, d)
			}
		}
		return failure
	})
}
