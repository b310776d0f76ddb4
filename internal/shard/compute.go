package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/transfer"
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
		if records, c.Outcome, err = s.scan(ctx, s.steps[i], q, table, rows, options); err != nil {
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
	c.Partial, err = encode(h, transfer.RecordFields(q.PartialTypes()), records)
	return c, err
}

// scan has no steps for a query without joins.
func (s *session) scan(ctx context.Context, steps *stepping, q *plan.Query, table *source.Table, rows split.Range,
	options func(*exec.Prepared) (exec.Options, error),
) (records []arrow.RecordBatch, outcome exec.Outcome, err error) {
	for _, column := range q.Scan.Columns {
		shape, err := table.Shape(column.Name, false)
		if errors.Is(err, source.ErrUnsupported) && !column.Type.Portable() && table.Has(column.Name) {
			continue // DuckDB reads it, or the reader its parts
		} else if err != nil || shape.Type != column.Type {
			return nil, outcome, cmp.Or(err, damagedPlan(fmt.Errorf("its files do not hold column %q as %s", column.Name, column.Type)))
		}
	}
	p := &exec.Prepared{Statement: &bind.Statement{Query: true, Plan: q}, Table: resident.NewTable(table)}
	defer p.Table.Retire()
	// What holds for most of a table, such as its having dictionaries, need not for these files.
	p.Job, p.Refusal = device.NewJob(q, p.Table, device.Clock{})
	opts, err := options(p)
	arm := s.arm
	if steps != nil && err == nil {
		arm, p, err = steps.joining(ctx, p, &opts)
	}
	if err != nil {
		return nil, outcome, err
	}
	pieces, outcome, err := exec.Shard(ctx, arm, p, rows, opts)
	for _, piece := range pieces {
		more, failure := transfer.Records(piece, q.PartialTypes())
		records, err = append(records, more...), cmp.Or(err, failure)
		piece.Release()
	}
	return records, outcome, err
}

// shift makes the positions in a shard's files those in the whole table.
func shift(q *plan.Query, records []arrow.RecordBatch, offset int64) {
	partial := q.Partial()
	first := len(partial.Keys) + len(partial.States)
	if q.Groups() == nil {
		first = q.Scan.Position()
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
