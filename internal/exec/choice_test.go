package exec

import (
	"errors"
	"testing"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/pool"
)

// There is no pool, since none of these may open a device.
func TestChoicesThatNeedNoDevice(t *testing.T) {
	refused, splittable := &Prepared{Refusal: errors.New("it has a join")}, hundredGroups(t)
	splittable.Job = &device.Job{}
	for _, c := range []struct {
		statement *Prepared
		request   Request
		want      string
	}{
		{refused, Request{Device: pool.Auto, Share: new(1.0)}, "it has a join"},
		{splittable, Request{Device: pool.None}, "the device is none"},
		{splittable, Request{Device: pool.Auto, Share: new(0.00004)}, "the pinned share gives the device no rows"},
	} {
		if got, err := Choose(nil, c.statement, c.request); err != nil || got != (Choice{Grounds: c.want}) {
			t.Errorf("got %+v, want %q: %v", got, c.want, err)
		}
	}
	if refused.Splittable() || !(&Prepared{Parts: []*Prepared{refused, splittable}}).Splittable() {
		t.Error("a statement is splittable if it, or any of its inner queries, has a job")
	}
}
