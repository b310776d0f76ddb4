package split_test

import (
	"context"
	"testing"

	"github.com/ducksplit/ducksplit/split"
)

func TestRunOverARange(t *testing.T) {
	arm := split.Arm[int64]{Granularity: 10, Run: func(_ context.Context, claims *split.Claims) (rows int64, _ error) {
		for claim, ok := claims.Next(10); ok; claim, ok = claims.Next(10) {
			rows += claim.Rows
		}
		return rows, nil
	}}
	parts, _, err := split.Run(t.Context(), 95, arm, arm, split.Options{First: 200, Share: split.Share(0.3)})
	if err != nil || len(parts) != 2 || parts[0].Partial != 30 || parts[1].Partial != 65 ||
		parts[0].Range != (split.Range{First: 200, Rows: 30}) || parts[1].Range != (split.Range{First: 230, Rows: 65}) {
		t.Errorf("got %+v, %v", parts, err)
	}
	for _, first := range []int64{-10, 205, 1<<63 - 8} {
		if _, _, err := split.Run(t.Context(), 95, arm, arm, split.Options{First: first}); err == nil {
			t.Errorf("a run from row %d is not refused", first)
		}
	}
}
