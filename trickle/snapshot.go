package trickle

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// Snapshot describes a commit.
type Snapshot struct {
	// ID is the number that [Lake.At] takes. It rises by one with each snapshot.
	ID int64
	// Time is when it was committed.
	Time time.Time
	// Changes is DuckLake's account of the commit, such as "inlined_insert:1".
	Changes string
	// Author and Message are those of [RunOptions].
	Author, Message string
	// Step and Freshness are those of the run. They are zero for another client's commit.
	Step      string
	Freshness time.Time
}

// extra is what a run puts in commit_extra_info.
type extra struct {
	Ducksplit struct {
		Step      string    `json:"step,omitempty"`
		Freshness time.Time `json:"freshness"`
	} `json:"ducksplit"`
}

func describeSnapshot(s lake.Snapshot) Snapshot {
	var e extra
	_ = json.Unmarshal([]byte(s.Extra), &e) // other clients put anything there
	return Snapshot{s.ID, s.Time, s.Changes, s.Author, s.Message, e.Ducksplit.Step, e.Ducksplit.Freshness}
}

// Snapshots lists the snapshots that touched a table, or all if table is empty, oldest first.
func (l *Lake) Snapshots(ctx context.Context, table string) ([]Snapshot, error) {
	t, err := l.table(ctx, table)
	if err != nil {
		return nil, err
	}
	all, err := l.lake.SnapshotsAfter(ctx, lake.Never)
	var snapshots []Snapshot
	for _, s := range all {
		if t == nil || s.Touches(t) {
			snapshots = append(snapshots, describeSnapshot(s))
		}
	}
	return snapshots, err
}
