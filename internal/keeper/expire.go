package keeper

import (
	"context"
	"time"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/lake"
)

// orphanGrace is the least age of an orphan that is deleted. A younger one may belong to a commit that
// is under way, which would have to start again.
const orphanGrace = time.Hour

func (k Keeper) expire(ctx context.Context, r *compact.Report) error {
	cutoff, set, err := k.Lake.Cutoff(ctx, lake.ExpireOlderThan)
	if set {
		k.tell(compact.Expiring, "")
		r.ExpiredSnapshots, r.ReleasedFiles, err = k.Lake.Expire(ctx, cutoff)
	}
	return err
}

func (k Keeper) deleteFiles(ctx context.Context, r *compact.Report) error {
	cutoff, set, err := k.Lake.Cutoff(ctx, lake.DeleteOlderThan)
	if !set {
		return err
	}
	k.tell(compact.Deleting, "")
	if r.DeletedFiles, err = k.Lake.DeleteReleased(ctx, cutoff); err != nil {
		return err
	}
	if latest := time.Now().Add(-orphanGrace); cutoff.After(latest) {
		cutoff = latest
	}
	r.DeletedOrphans, err = k.Lake.DeleteOrphans(ctx, cutoff)
	return err
}
