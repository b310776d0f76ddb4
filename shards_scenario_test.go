package ducksplit_test

import (
	"errors"
	"flag"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/shard"
)

var (
	shardStride = flag.Int("shards.stride", 40, "cut one in so many of the scenarios' queries into shards")
	shardDevice = flag.String("shards.device", "none", "the device that takes most of each of those shards")
)

// TestShardedScenarios has the scenarios' answers come from partials: combined as they are, and merged
// in a tree that is partitioned wherever it can be.
func TestShardedScenarios(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/queries/*.txt")
	must(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			o, seen := newOracle(t), 0
			for _, table := range readScenario(t, path) {
				queries := slices.DeleteFunc(table.queries, func(q scenarioQuery) bool { seen++; return !q.joins && (seen-1)%*shardStride != 0 })
				if len(queries) == 0 {
					continue
				}
				engine := table.open(t, o, ducksplit.Options{Device: ducksplit.None, Threads: 1})
				for _, query := range queries {
					query.runSharded(t, o, engine)
				}
			}
		})
	}
}

func (q scenarioQuery) runSharded(t *testing.T, o *oracle, engine *ducksplit.Engine) {
	ctx := t.Context()
	plan, err := engine.Plan(ctx, q.sql, ducksplit.PlanOptions{Shards: 3})
	if _, refused := q.options["refused"]; refused {
		if !errors.Is(err, ducksplit.ErrRefused) {
			t.Errorf("%s\ngot %v, want a refusal", q.sql, err)
		}
		return
	} else if errors.Is(err, ducksplit.ErrRefused) && strings.Contains(err.Error(), "it also reads t") {
		return
	}
	want, how := q.expected(t, o)
	if _, fails := q.options["error"]; fails && q.joins && errors.Is(err, ducksplit.ErrRefused) {
		return // a build side has shown that it would
	}
	var partials []*ducksplit.Partial
	if err == nil {
		opts := ducksplit.PartialOptions{Device: ducksplit.Device(*shardDevice)}
		if opts.Device != ducksplit.None {
			opts.Share = ducksplit.Share(0.7)
		}
		partials, err = computeAll(t, engine, plan, opts)
	}
	check := func(way string) {
		var result *ducksplit.Result
		if err == nil {
			result, err = engine.Combine(ctx, plan, partials...)
		}
		pattern, fails := q.options["error"]
		allowed, mayFail := q.options["allow"]
		switch {
		case err != nil && (fails || mayFail) && regexp.MustCompile("(?i)"+pattern+allowed).MatchString(err.Error()):
		case err != nil || fails:
			t.Errorf("%s\n%s: error %v, want %q", q.sql, way, err, pattern)
		default:
			if difference := how.difference(answerOf(t, result), want); difference != "" {
				t.Errorf("%s\n%s: %s", q.sql, way, difference)
			}
		}
	}
	if check("combined"); err == nil {
		partials, err = mergeTree(t, plan, partials)
		check("merged")
	}
}

// mergeTree merges all but the last shard of each part into two partitions, and then all into four.
func mergeTree(t *testing.T, plan *ducksplit.Plan, partials []*ducksplit.Partial) (merged []*ducksplit.Partial, err error) {
	db, err := catalog.Open(catalog.Options{Threads: 1})
	must(t, err)
	defer db.Close()
	env := shard.Env{DB: db}
	for _, part := range shard.Parts(plan) {
		own, cuts, last := partials[part.First:part.End], 1, part.End-part.First-1
		if !part.Merges || last == 0 {
			merged = append(merged, own...)
			continue
		}
		if part.Partitions {
			cuts = 2
		}
		lower, err := env.Merge(t.Context(), plan, own[:last], shard.Merging{Shards: shard.Span{First: part.First, End: part.End - 1}, Partition: host.Partition{Of: 1}, Partitions: cuts})
		for i := 0; i < cuts*cuts && err == nil; i++ {
			var upper []*ducksplit.Partial
			upper, err = env.Merge(t.Context(), plan, []*ducksplit.Partial{own[last], lower[i%cuts]},
				shard.Merging{Shards: part.Span, Partition: host.Partition{Index: i, Of: cuts * cuts}, Complete: part.Partitions})
			merged = append(merged, upper...)
		}
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}
