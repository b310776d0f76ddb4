package shard

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/split"
)

// maxCarriedBytes bounds a file that travels in the plan, which every worker reads.
const maxCarriedBytes = 16 << 20

// NewPlan cuts a statement into some shards, or with 0 into as many as suit its input. The options are for the
// build sides of its joins.
func (env Env) NewPlan(ctx context.Context, statement *exec.Prepared, shards int, options exec.Chooser) (*Plan, error) {
	parts := statement.Parts
	if parts == nil {
		parts = []*exec.Prepared{statement}
	}
	planned := each.Of(parts, toCut)
	switch i := slices.IndexFunc(planned, func(p *exec.Prepared) bool { return p.Job == nil }); {
	case shards < 0 || shards > MaxShards:
		return nil, fmt.Errorf("a plan has from 1 to %d shards, not %d", MaxShards, shards)
	case !statement.Query:
		return nil, refuse("only a query can be cut into shards: write its result where it is combined")
	case i >= 0:
		return nil, Refusal{planned[i].Refusal}
	case shards > 0 && shards < len(planned):
		return nil, fmt.Errorf("the statement has %d inner queries, and needs a shard for each", len(planned))
	}
	doc := document{Format: planFormat, Version: planVersion, SQL: statement.Text(), DuckDB: duck.Version(), Around: statement.Surroundings()}
	var err error
	if doc.Settings, err = env.DB.Settings(ctx); err != nil {
		return nil, err
	}
	groups := each.Of(planned, func(p *exec.Prepared) []source.RowGroup {
		all := p.Table.RowGroups()
		return each.Of(p.Job.Candidates(split.Range{Rows: p.Table.Rows()}), func(i int) source.RowGroup { return all[i] })
	})
	for i, count := range allot(shards, each.Of(groups, rowsOf)) {
		own, err := env.describe(ctx, planned[i])
		if err != nil {
			return nil, err
		}
		own.Cuts = cut(groups[i], planned[i].Table.Rows(), count)
		if p := parts[i]; p.Steps != nil {
			own.SQL, own.Joins = p.Portable.SQL, &joins{Leaves: p.Portable.Leaves, Step: slices.Index(p.Steps, planned[i])}
		}
		doc.Parts = append(doc.Parts, own)
	}
	if err := env.rehearse(ctx, &doc); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for i, own := range doc.Parts {
		if own.Joins == nil {
			continue
		}
		if own.Digest != digestOf(stepsOf(parts[i])) {
			return nil, refuse("a query with joins must bind alike on every machine, and this one depends on the moment: give the time as a parameter")
		}
		if err := env.carryResults(ctx, own.Joins, parts[i], statement, options); err != nil {
			return nil, err
		}
	}
	doc.ID = doc.identity()
	return ReadPlan(doc.encode(""))
}

// rehearse binds a new plan as its users will, and fills in its time and what comes of that.
func (env Env) rehearse(ctx context.Context, doc *document) error {
	texts := each.Of(doc.Parts, func(p part) string { return p.SQL })
	if doc.Around != nil {
		texts = append(texts, doc.Around.Texts...)
	}
	switch reliance, err := env.DB.Reliance(ctx, strings.Join(texts, "\n")); {
	case err != nil:
		return err
	case reliance.Session != "":
		return refuse("%s depends on this session, whose macros, types and variables other machines lack: write it out, or use a parameter", reliance.Session)
	case reliance.Clock:
		doc.Now = time.Now().UTC().Truncate(time.Microsecond)
	}
	s, err := env.open(ctx, &Plan{*doc})
	if err != nil {
		return err
	}
	defer s.close()
	queries := make([]*plan.Query, len(doc.Parts))
	for i := range queries {
		if queries[i], err = s.translate(ctx, i); err != nil {
			return Refusal{err}
		}
		doc.Parts[i].Digest, doc.Parts[i].Partitions = s.digest(i, queries[i]), host.Partitions(queries[i])
	}
	if doc.Around == nil {
		return nil
	}
	if err := bind.CheckSurroundings(ctx, s.db, doc.Around, s.outermost(queries)); err != nil {
		return refuse("a statement in shards may read tables only in inner queries that can be split, and %w: "+
			"combine those into a file, and query that", err)
	}
	return nil
}

// describe returns what a part says of its table.
func (env Env) describe(ctx context.Context, p *exec.Prepared) (part, error) {
	files := p.Table.Files()
	texts := files[0].Texts
	own := part{
		SQL: p.Portable.SQL, Rule: p.Rule(), Files: make([]file, len(files)), Texts: make([]version, len(texts)),
		Columns: each.Of(p.Portable.Columns, func(c plan.Column) column { return column{c.Name, c.Type.String()} }),
		Fields:  each.Of(files[0].Fields, func(f source.Field) field { return field{f.ID, encodeConstant(f.Constant)} }),
	}
	if len(p.Origin.Files) != len(files) {
		return part{}, refuse("the table is in this process's memory, where no other can read it: write it to a file")
	}
	err := each.InParallel(ctx, len(files), storage.Requests, func(ctx context.Context, i int) (err error) {
		f, path := &own.Files[i], p.Origin.Files[i]
		f.Rows, f.Arrow, f.Deleted = files[i].Rows, files[i].Batches != nil, deflate(files[i].Deleted)
		f.BinaryAsString = files[i].BinaryAsString
		if files[i].Fields == nil { // else they are the fields that it lacks
			f.Constants = each.Of(files[i].Constants, encodeConstant)
		}
		if files[i].Private {
			f.Data, err = carry(path)
		} else {
			f.version, err = env.identify(ctx, path)
		}
		return err
	})
	for i := 0; i < len(texts) && err == nil; i++ {
		own.Texts[i], err = env.identify(ctx, texts[i])
	}
	return own, cmp.Or(err, p.Table.Changed())
}

// identify returns the version of a file that the database has opened.
func (env Env) identify(ctx context.Context, path string) (version, error) {
	if o, remote := env.DB.RemoteCache().Object(path); remote {
		return version{Path: o.Path, Size: o.Size, Version: o.Version}, nil
	}
	if !filepath.IsAbs(path) { // and not cleaned, since .. after a link is not the lexical parent
		folder, err := os.Getwd()
		if err != nil {
			return version{}, err
		}
		path = folder + "/" + path
	}
	return versionOf(ctx, env.Store(), path)
}

func carry(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxCarriedBytes {
		return nil, refuse("text, a stream and a lake's inlined rows travel in the plan, and these are over %d MiB as Parquet: "+
			"COPY the table to Parquet files, or flush the lake", maxCarriedBytes>>20)
	}
	return os.ReadFile(path)
}
