package compact

import (
	"context"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
)

// orphanGrace is the least age of an orphan that is deleted. A younger one may belong to a commit that
// is under way, which would have to start again.
const orphanGrace = time.Hour

func (m Maintainer) expire(ctx context.Context, r *Report) error {
	cutoff, set, err := m.Lake.Cutoff(ctx, lake.ExpireOlderThan)
	if set {
		m.tell(Expiring, "")
		r.ExpiredSnapshots, r.ReleasedFiles, err = expire.Snapshots(ctx, m.Lake, cutoff)
	}
	return err
}

func (m Maintainer) deleteFiles(ctx context.Context, r *Report) error {
	cutoff, set, err := m.Lake.Cutoff(ctx, lake.DeleteOlderThan)
	if !set {
		return err
	}
	m.tell(Deleting, "")
	if r.DeletedFiles, err = expire.DeleteReleased(ctx, m.Lake, cutoff); err != nil {
		return err
	}
	if latest := time.Now().Add(-orphanGrace); cutoff.After(latest) {
		cutoff = latest
	}
	r.DeletedOrphans, err = expire.DeleteOrphans(ctx, m.Lake, cutoff)
	return err
}
