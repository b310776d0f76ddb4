package exec

import (
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// completeOutput returns device.RunOptions.Complete. It is nil where the whole partial is needed: to be merged
// with other shards', or to verify states that round.
func (x *execution) completeOutput() (device.Output, error) {
	if x.sharded || x.Plan.Groups() == nil || x.opts.Verify && slices.ContainsFunc(x.Plan.Partial().States, plan.State.Rounds) {
		return nil, nil
	}
	output, rows, err := transfer.NewImporter(x.arm.DB, host.CompleteTypes(x.Plan))
	if x.complete, err = x.own(rows, err); err != nil {
		return nil, err
	}
	return output, nil
}
