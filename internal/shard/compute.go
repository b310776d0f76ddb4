package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/split"
)

// Computed is a shard's partial, and the account of it. Its rows are numbered as in the whole table.
type Computed struct {
	*Partial
	Rule    string
	Outcome exec.Outcome
}

// Compute runs the arms on one shard. It opens only the files that hold the shard's rows, which must
// be under the roots unless those are nil. It asks for the options once the shard's table is open.
func (env Env) Compute(ctx context.Context, p *Plan, shard int, roots []string, options func(*exec.Prepared) (exec.Options, error)) (Computed, error) {
	h, err := p.header(Span{shard, shard + 1})
	if err != nil {
		return Computed{}, err
	}
	s, err := env.open(ctx, p)
	if err != nil {
		return Computed{}, err
	}
	defer s.close()
	i, rows, _ := p.locate(h.Shards)
	own := &p.doc.Parts[i]
	table, offset, err := s.openTable(ctx, own, rows, roots)
	if err != nil {
		return Computed{}, err
	}
	q, err := s.bind(ctx, i)
	if err != nil {
		return Computed{}, err
	}
	c := Computed{Rule: own.Rule, Outcome: exec.Outcome{Arms: []split.ArmReport{{Name: exec.HostArm, Range: rows}}}}
	var records []arrow.RecordBatch
	if table != nil {
		rows.First -= offset
		if records, c.Outcome, err = s.scan(ctx, q, table, rows, options); err != nil {
			if arm, failed := errors.AsType[*split.ArmError](err); failed {
				arm.Range.First += offset
			}
			return Computed{}, s.db.Unmask(err)
		}
		for i := range c.Outcome.Arms {
			c.Outcome.Arms[i].Range.First += offset
		}
		shift(q, records, offset)
	}
	c.Partial, err = encode(h, host.HeldFields(q.PartialTypes()), records)
	return c, err
}

func (s *session) scan(ctx context.Context, q *plan.Query, table *source.Table, rows split.Range,
	options func(*exec.Prepared) (exec.Options, error),
) (records []arrow.RecordBatch, outcome exec.Outcome, err error) {
	for _, column := range q.Columns {
		if shape, err := table.Shape(column.Name, false); err != nil || shape.Type != column.Type {
			return nil, outcome, cmp.Or(err, damagedPlan(fmt.Errorf("its files do not hold column %q as %s", column.Name, column.Type)))
		}
	}
	p := &exec.Prepared{Statement: &host.Statement{Query: true, Plan: q}, Table: device.NewTable(table)}
	defer p.Table.Retire()
	// What holds for most of a table, such as its having dictionaries, need not for these files.
	if p.Job, p.Refusal = device.NewJob(q, p.Table); p.Refusal != nil {
		p.Job = nil
	}
	opts, err := options(p)
	if err != nil {
		return nil, outcome, err
	}
	pieces, outcome, err := exec.Shard(ctx, s.db, p, rows, opts)
	for _, piece := range pieces {
		more, failure := piece.Records(q.PartialTypes())
		records, err = append(records, more...), cmp.Or(err, failure)
		piece.Release()
	}
	return records, outcome, err
}

// shift makes the positions in a shard's files those in the whole table.
func shift(q *plan.Query, records []arrow.RecordBatch, offset int64) {
	partial := q.Partial()
	first := len(partial.Keys) + len(partial.States)
	if !q.Aggregated {
		first = len(q.Columns)
	}
	for _, record := range records {
		for _, column := range record.Columns()[first:] {
			positions := column.(*array.Int64).Int64Values()
			for i := range positions {
				positions[i] += offset
			}
		}
	}
}

// openTable opens the files that hold some rows of a part, and returns the position of the first. There
// is no table for no rows.
func (s *session) openTable(ctx context.Context, p *part, rows split.Range, roots []string) (_ *source.Table, offset int64, err error) {
	if rows.Rows == 0 {
		return nil, 0, nil
	}
	var files []file
	var first int64
	for _, f := range p.Files {
		if first+f.Rows <= rows.First {
			offset = first + f.Rows
		} else if first < rows.End() && f.Rows > 0 {
			files = append(files, f)
		}
		first += f.Rows
	}
	var fields []source.Field
	for _, f := range p.Fields {
		initial, err := f.decode()
		if err != nil {
			return nil, 0, err
		}
		fields = append(fields, source.Field{ID: f.ID, Constant: initial})
	}
	parts := make([]source.Part, len(files))
	s.endings = append(s.endings, func() {
		for _, part := range parts {
			if part.Batches != nil {
				part.Batches.Release()
			}
		}
	})
	err = each.InParallel(ctx, len(files), storage.Requests, func(ctx context.Context, i int) (err error) {
		parts[i], err = s.openFile(ctx, files[i], i, fields, roots)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	for _, part := range parts {
		if part.Batches == nil {
			s.readable = append(s.readable, part.Path)
		}
	}
	table, err := source.Open(ctx, parts)
	for i := 0; i < len(files) && err == nil; i++ {
		if filepath.IsAbs(files[i].Path) { // from here on, the table notices a change
			err = files[i].check(ctx, s.Store(), parts[i].Path)
		}
	}
	if err == nil && !slices.EqualFunc(table.Files(), files, func(a source.File, b file) bool { return a.Rows == b.Rows }) {
		err = damagedPlan(errors.New("its files have other numbers of rows"))
	}
	return table, offset, s.db.Unmask(err)
}

func (s *session) openFile(ctx context.Context, f file, number int, fields []source.Field, roots []string) (part source.Part, err error) {
	if f.Path == "" {
		part.Path = filepath.Join(s.folder, fmt.Sprintf("carried-%d.parquet", number))
		err = os.WriteFile(part.Path, f.Data, 0o600)
	} else if part, err = s.reach(ctx, f, roots); !f.Arrow {
		part.Fields = fields
	}
	if err == nil {
		part.Constants, err = decodeConstants(f.Constants)
	}
	if err == nil {
		part.Deleted, err = inflate(f.Deleted, f.Rows)
	}
	return part, err
}

// reach returns a file of the plan's version as both arms read it.
func (s *session) reach(ctx context.Context, f file, roots []string) (part source.Part, err error) {
	if part.Path, err = admit(f.Path, roots); err == nil {
		err = f.check(ctx, s.Store(), part.Path)
	}
	switch object, remote := (storage.Object{Path: f.Path, Size: f.Size, Version: f.Version}), storage.IsRemote(f.Path); {
	case err != nil:
	case remote && f.Arrow:
		data := make([]byte, f.Size)
		if err = s.Store().ReadAt(ctx, object, data, 0); err == nil {
			part.Batches, err = source.ReadArrow(ctx, f.Path, data)
		}
	case remote:
		part.Path, err = s.db.Mirror().StandIn(ctx, object)
	case f.Arrow:
		part.Batches, err = source.OpenArrow(ctx, part.Path)
	}
	return part, err
}
