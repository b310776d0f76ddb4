package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Env is what the work on plans draws on: the caller's database, on which only NewPlan runs statements.
type Env struct {
	DB *catalog.DB
	// Executor is that of the database. Only NewPlan and Compute need it.
	Executor *exec.Executor
}

// Store returns the database's connections to storage.
func (env Env) Store() *storage.Store { return env.DB.RemoteCache().Store }

// session is one use of a plan, in a database of its own. So plans with different settings run side
// by side, and none leaves anything behind.
type session struct {
	Env
	plan *Plan
	db   *catalog.DB
	arm  *host.Arm
	// readable are the files outside the database's folder that DuckDB may read. It is confined to them before it
	// binds any of the plan's SQL.
	readable []string
	confined bool
	endings  []func()
	// steps holds those of each part with joins that has been bound.
	steps map[int]*stepping
}

func (env Env) open(ctx context.Context, p *Plan) (*session, error) {
	if p.doc.DuckDB != duck.Version() {
		return nil, fmt.Errorf("the plan was %w, with DuckDB %s, and this has %s: run one version everywhere", ErrVersion, p.doc.DuckDB, duck.Version())
	}
	isolated, err := env.DB.Isolated(ctx, p.doc.Settings, p.doc.Now)
	if err != nil {
		return nil, fmt.Errorf("apply the plan's settings: %w", err)
	}
	db, err := catalog.Over(isolated, catalog.Options{})
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, db.RemoteCache().Abandon)
	return &session{Env: env, plan: p, db: db, arm: host.New(isolated), endings: []func(){func() { stop() }}, steps: map[int]*stepping{}}, nil
}

// close leaves the database open for as long as some of its rows are in use.
func (s *session) close() {
	for _, end := range s.endings {
		end()
	}
	s.db.Close()
}

// own has rows released with the session.
func (s *session) own(rows *duck.Rows, err error) (*duck.Rows, error) {
	s.endings = append(s.endings, rows.Release)
	return rows, err
}

// translate binds a part's SQL, and returns the query that is cut into shards.
func (s *session) translate(ctx context.Context, i int) (*plan.Query, error) {
	if !s.confined {
		if err := s.db.Confine(ctx, s.readable); err != nil {
			return nil, err
		}
		s.confined = true
	}
	p := &s.plan.doc.Parts[i]
	if p.Joins == nil {
		return bind.Plan(ctx, s.db, bind.Portable{SQL: p.SQL, Columns: each.Of(p.Columns, column.decode)})
	}
	steps, err := s.newStepping(ctx, p)
	if err != nil {
		return nil, err
	}
	s.steps[i] = steps
	return steps.rest[0].Query, nil
}

// digest covers the query of a part that has been translated, with all its steps.
func (s *session) digest(i int, q *plan.Query) string {
	if steps := s.steps[i]; steps != nil {
		return digestOf(steps.all)
	}
	return host.Digest(q)
}

// outermost returns, for the query of each part, the one that gives the part's result.
func (s *session) outermost(queries []*plan.Query) []*plan.Query {
	queries = slices.Clone(queries)
	for i, steps := range s.steps {
		queries[i] = steps.all[len(steps.all)-1].Query
	}
	return queries
}

// bind returns the query of a part, which is the one that its maker had.
func (s *session) bind(ctx context.Context, i int) (*plan.Query, error) {
	q, err := s.translate(ctx, i)
	if err != nil {
		return nil, unbound(ctx, err)
	}
	if s.digest(i, q) != s.plan.doc.Parts[i].Digest {
		return nil, fmt.Errorf("the query binds to another plan here, so that was %w: run one version everywhere", ErrVersion)
	}
	return q, nil
}

func unbound(ctx context.Context, cause error) error {
	return cmp.Or(ctx.Err(), damagedPlan(fmt.Errorf("its SQL is not a read-only query of its table alone: %w", cause)))
}

// load returns the rows of partials, which go with the session.
func (s *session) load(ctx context.Context, q *plan.Query, partials []*Partial) ([]*duck.Rows, error) {
	loaded := make([]*duck.Rows, len(partials))
	s.endings = append(s.endings, func() {
		for _, rows := range loaded {
			rows.Release()
		}
	})
	return loaded, each.InParallel(ctx, len(partials), storage.Requests, func(ctx context.Context, i int) error {
		p, types := partials[i], q.PartialTypes()
		if (p.header.Complete || p.header.Partition.Of > 1) && !host.Partitions(q) {
			return p.damaged(errors.New("the query's partials have no partitions"))
		} else if p.header.Complete {
			types = host.CompleteTypes(q)
		}
		batches, err := source.ReadArrow(ctx, p.name, p.data)
		if err == nil {
			defer batches.Release()
			loaded[i], err = transfer.ImportRecords(s.db.DB, types, batches)
		}
		if err != nil {
			return cmp.Or(ctx.Err(), p.damaged(err))
		}
		return nil
	})
}

// admit returns the path by which to read a plan's file: with its links followed, and under one of the
// roots unless those are nil. It says nothing of what there is elsewhere, and asks no other bucket.
func admit(path string, roots []string) (string, error) {
	resolved := resolve(path)
	inside := func(root string) bool {
		root, err := storage.Abs(root)
		root = resolve(root)
		return err == nil && (resolved == root || strings.HasPrefix(resolved, strings.TrimSuffix(root, "/")+"/"))
	}
	switch {
	case !storage.IsRemote(path) && !filepath.IsAbs(path):
		return "", damagedPlan(fmt.Errorf("the path %s is not absolute", path))
	case roots != nil && (slices.Contains(strings.Split(resolved, "/"), "..") || !slices.ContainsFunc(roots, inside)):
		return "", fmt.Errorf("the input %s is %w", storage.Redact(path), ErrOutside)
	}
	return resolved, nil
}

// resolve follows the links in as much of a local path as exists.
func resolve(path string) string {
	if storage.IsRemote(path) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	folder, name := filepath.Split(path)
	if folder = strings.TrimRight(folder, "/"); folder == "" {
		return path
	}
	return resolve(folder) + "/" + name
}
