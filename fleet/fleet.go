// Package fleet runs the shards of a query on many machines, as Temporal activities.
//
//	Query ─ plan ─▶ store ◀─ partials ─▶ workers ◀─ tasks ─ Temporal
//
// [Query] puts a plan in a folder that all machines share, and starts a workflow. Each [Work]er takes
// a shard whenever it is free, splits its rows between its own device and DuckDB, and leaves the partial
// in that folder. Workers merge the partials in a tree, and Query finishes what is left. Temporal carries
// only names and counts: no SQL, no rows and no secret but what an error may quote.
package fleet

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/host"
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

// output refers to the partials of some shards, whose files' names follow from it.
type output struct {
	Shards     shard.Span `json:"shards"`
	Partitions int        `json:"partitions"`
	Bytes      int64      `json:"bytes"`
}

const planName = "plan.json"

func partialName(shards shard.Span, p host.Partition) string {
	return fmt.Sprintf("%d-%d.%d-of-%d.arrow", shards.First, shards.End, p.Index, p.Of)
}

// names returns the files that hold groups of a partition.
func (o output) names(of host.Partition) (names []string) {
	for index := of.Index % max(o.Partitions, 1); index < min(o.Partitions, shard.MaxPartitions); index += max(of.Of, 1) {
		names = append(names, partialName(o.Shards, host.Partition{Index: index, Of: o.Partitions}))
	}
	return names
}

// kinds holds the errors that a caller can still tell apart once they have been through Temporal.
var kinds = map[string]error{
	"changed": ducksplit.ErrChanged, "damaged": ducksplit.ErrDamaged, "outside": ducksplit.ErrOutside, "version": ducksplit.ErrVersion,
	"coverage": ducksplit.ErrCoverage, "fault": ducksplit.ErrFault, "no room": ducksplit.ErrNoRoom, "unavailable": ducksplit.ErrUnavailable,
}

// failure returns an activity's error as Temporal is to carry it, and says whether to try again.
func failure(what string, err error) error {
	const mostBytes = 4 << 10
	message, kind := what+": "+err.Error(), "failed"
	for name, known := range kinds {
		if errors.Is(err, known) {
			kind = name
		}
	}
	return temporal.NewApplicationErrorWithOptions(strings.ToValidUTF8(message[:min(len(message), mostBytes)], "?"), kind,
		temporal.ApplicationErrorOptions{NonRetryable: shard.Lasting(err)})
}

// workerError is such a failure, as the caller gets it.
type workerError struct {
	message string
	kind    error
}

func (e workerError) Error() string { return e.message }
func (e workerError) Unwrap() error { return e.kind }

func fromTemporal(err error) error {
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return workerError{failed.Message(), kinds[failed.Type()]}
	}
	return err
}
