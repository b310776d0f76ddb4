package ducksplit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// This file holds what the driver remembers, so that it need not ask DuckDB before each query.

// alterations counts the statements that may have changed what a query means.
type alterations struct {
	// all may have changed a connection's state or the catalog. Of those, private may have changed it for one
	// connection only, views may have made a view, and macros a macro or a type.
	all, private, views, macros int64
}

// alterationLog is safe for concurrent use.
type alterationLog struct {
	mu     sync.Mutex
	counts alterations
}

func (l *alterationLog) now() alterations {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// note counts the statements of a script, which alters something.
func (l *alterationLog) note(script string) {
	statements, _ := sqlparse.Statements(script)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.all++
	if len(statements) != 1 || !sqlparse.MakesForAll(script) {
		l.counts.private++
		l.counts.views++
	} else if sqlparse.Changes(script)[0].Kind == "VIEW" {
		l.counts.views++
	}
	if slices.ContainsFunc(statements, sqlparse.MayMakeMacros) {
		l.counts.macros++
	}
}

// repeat counts once more whatever has been counted since an earlier time.
func (l *alterationLog) repeat(since alterations) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.all += min(1, l.counts.all-since.all)
	l.counts.private += min(1, l.counts.private-since.private)
	l.counts.views += min(1, l.counts.views-since.views)
	l.counts.macros += min(1, l.counts.macros-since.macros)
}

const (
	// quickRun is the time within which DuckDB must finish a query for it to stay declined. Binding takes
	// 2 to 10 ms, which is a small part of a longer run.
	quickRun = 25 * time.Millisecond
	// fewValues is what DuckDB reads in a few milliseconds.
	fewValues = 1 << 20
	// maxDeclined bounds the texts that are remembered.
	maxDeclined = 1024
)

// declined holds the queries that have had too little work for a device, by their texts. A look-up is run many
// times with other arguments, each of which would be bound anew. So such a text is left to DuckDB for as long
// as its runs are quick. It is safe for concurrent use.
type declined struct {
	mu      sync.Mutex
	queries map[string]*exec.Prepared
}

// add remembers a query that gets no device, unless it has much to read, or checksums for the engine to verify.
func (d *declined) add(sql string, p *exec.Prepared) {
	if slices.ContainsFunc(p.Planned(), func(part *exec.Prepared) bool {
		return part.Job != nil && (part.Job.Values() >= fewValues || part.Table.Checksummed())
	}) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.queries == nil || len(d.queries) >= maxDeclined {
		d.queries = map[string]*exec.Prepared{}
	}
	d.queries[sql] = p
}

// has reports whether a query is declined, and has the same tables as when it was.
func (d *declined) has(ctx context.Context, sql string) bool {
	d.mu.Lock()
	p := d.queries[sql]
	d.mu.Unlock()
	return p != nil && p.SameTables(ctx)
}

func (d *declined) drop(sql string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.queries, sql)
}
