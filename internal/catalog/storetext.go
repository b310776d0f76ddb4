package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Relation returns the quickest FROM clause for the dataset's rows.
func (d *Dataset) Relation() string {
	if d.parquet != "" {
		return d.overParquet(d.parquet)
	}
	return "(" + d.sql + ")"
}

func (d *Dataset) overParquet(path string) string {
	return d.recast(duck.ReadParquetGlobs([]string{Pattern(path)}), func(c textfile.Column) string { return c.Type })
}

// recast gives another type to the columns of a text that Parquet would round. They are stored as
// text, and so keep from the arms only the queries that use them.
func (d *Dataset) recast(from string, as func(textfile.Column) string) string {
	if d.text == nil {
		return from
	}
	var casts []string
	for _, c := range d.text.Columns {
		if sqlparse.Among(c.Type, "HUGEINT", "UHUGEINT", "BIGNUM", "INTERVAL") {
			casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", sqltext.Name(c.Name), as(c)))
		}
	}
	if casts == nil {
		return from
	}
	return fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s)", sqltext.Commas(casts), from)
}

// store copies text to Parquet, which the arms can divide and which need not fit in memory.
func (s *Session) store(ctx context.Context, d *Dataset) error {
	path, err := d.temporary()
	if err != nil {
		return err
	}
	from := d.recast(d.Relation(), func(textfile.Column) string { return "VARCHAR" })
	if err = s.DB.Exec(ctx, fmt.Sprintf("COPY (FROM %s) TO %s (%s)", from, sqltext.Text(path), duck.ParquetFormat(d.text.SignedZeros))); d.mayMisfit(err) {
		if err = s.inferFromAll(ctx, d, d.text.SurveyAll); err == nil {
			return s.store(ctx, d)
		}
	}
	if err != nil {
		return err
	}
	theirs, err := s.Columns(ctx, d.Relation())
	if err != nil {
		return err
	}
	ours, err := s.Columns(ctx, d.overParquet(path))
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
// the sample gave. In JSON it may also be due to a key that comes later.
func (d *Dataset) mayMisfit(err error) bool {
	return d.text.Sampled && (errors.Is(err, duck.ErrInput) || d.text.JSON && err != nil)
}

// inferFromAll has all of a text looked at, where a sample was.
func (s *Session) inferFromAll(ctx context.Context, d *Dataset, look func(context.Context) error) error {
	told := d.text.Notes
	if err := look(ctx); err != nil {
		return err
	}
	s.DB.tell(d.text.Notes, told)
	d.sql = d.text.SQL
	s.epoch++
	return s.Refresh(ctx)
}

// Sampled reports whether the dataset is text whose types come from only some of its rows.
func (d *Dataset) Sampled() bool { return d.awaitsStoring() && d.text.Sampled }

func (d *Dataset) awaitsStoring() bool {
	return d.text != nil && d.parquet == "" && d.unstorable == nil
}

// Use notes that the statement being bound reads a dataset.
func (s *Session) Use(d *Dataset) error {
	if err := cmp.Or(s.synced[d.name], d.failure); err != nil {
		return InputError{Err: err}
	}
	if d.text != nil && !slices.Contains(s.read, d) {
		s.read = append(s.read, d)
	}
	return nil
}

// TextUse says what a statement is about to do with a text.
type TextUse struct {
	// Split says that a plan over it must run on the arms, and Again that other statements may read it later.
	Split, Again bool
	// Whole says that its types must come from every row, and not from a sample.
	Whole bool
	// Peeks says that it only returns the first few rows as they are. The sample of a large text will then do.
	Peeks bool
}

// PrepareText readies a dataset of text for a statement. Storing text costs more than one query over it, and saves
// most of each later one. So that waits for a second statement, unless this one must be split.
func (s *Session) PrepareText(ctx context.Context, d *Dataset, use TextUse) (err error) {
	switch d.uses++; {
	case d.closed.Load() || !d.awaitsStoring():
	case use.Split:
		err = s.store(ctx, d)
	case use.Again && d.uses > 1 && !d.tried && !use.Peeks:
		// The statement may not need the column, or the room, for want of which this fails.
		d.tried = s.store(ctx, d) != nil && ctx.Err() == nil
	}
	if err == nil && d.Sampled() && (use.Whole || d.text.JSON) && (!use.Peeks || !d.text.Large) {
		err = s.inferFromAll(ctx, d, d.text.Confirm)
	}
	return err
}

// Reinfer takes its types from every row of the first text whose sample may have caused a failure. If there is
// none, it returns that failure.
func (s *Session) Reinfer(ctx context.Context, texts []*Dataset, failure error) error {
	for _, d := range texts {
		if !d.closed.Load() && d.mayMisfit(failure) {
			return s.inferFromAll(ctx, d, d.text.SurveyAll)
		}
	}
	return failure
}

// ErrUnstored is why a plan over text does not run on the arms before the text has been stored.
var ErrUnstored = errors.New("the table is text, which is split from its second use on: pin a share or name the device to split it at once")
