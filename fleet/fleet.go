// Package fleet runs the shards of a query on many machines, as Temporal activities.
//
//	Query ─ plan ─▶ store ◀─ partials ─▶ workers ◀─ tasks ─ Temporal
//
// [Query] puts a plan in a folder that all machines share, and starts a workflow. Each worker takes
// a shard whenever it is free, splits its rows between its own device and DuckDB, and leaves the partial
// in that folder. Workers merge the partials in a tree, and Query finishes what is left. Temporal carries
// only names and counts: no SQL, no rows and no secret but what an error may quote.
package fleet

import (
	"fmt"
	"regexp"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// DefaultTaskQueue is where queries and workers meet, unless they name another.
const DefaultTaskQueue = "ducksplit"

// The names by which Temporal knows our work. They carry the version of its payloads and its order of
// steps, so that a worker never replays a history that another version has written.
const (
	queryWorkflow = "ducksplit.v1.query"
	spanWorkflow  = "ducksplit.v1.span"
	shardActivity = "ducksplit.v1.shard"
	mergeActivity = "ducksplit.v1.merge"
	sweepActivity = "ducksplit.v1.sweep"

	progressName  = "progress" // a query, and a child's signal to its parent
	resultUpdate  = "result"
	releaseSignal = "release"
)

// job is what every task of one run of a plan knows.
type job struct {
	// Run is the workflow's id, and the run's folder in the store.
	Run        string        `json:"run"`
	Plan       string        `json:"plan"`
	MergeBytes int64         `json:"merge_bytes"`
	LostAfter  time.Duration `json:"lost_after"`
}

const runPrefix = "ducksplit-"

var runName = regexp.MustCompile(`^` + runPrefix + `[0-9a-f-]{36}$`)

// folder returns the run's folder, which is never any other thing in the store or outside it.
func (j job) folder(store string) (string, error) {
	if !runName.MatchString(j.Run) {
		return "", fmt.Errorf("%q is not the name of a run, and so is %w", j.Run, ducksplit.ErrOutside)
	}
	return storage.Join(store, j.Run), nil
}

// partitions returns into how many partitions some bytes of partials must fall, for one merge to take each.
func (j job) partitions(bytes int64) int {
	n := 1
	for n < shard.MaxPartitions && bytes/int64(n) > j.MergeBytes {
		n *= 2
	}
	return n
}
