package split_test

import (
	"context"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/split"
)

func TestGiveBack(t *testing.T) {
	returned := make(chan struct{})
	lead := split.Arm[int]{Name: "lead", Run: func(_ context.Context, claims *split.Claims) (int, error) {
		<-returned
		claims.Next(100)
		return 0, nil
	}}
	tail := split.Arm[int]{Name: "tail", Run: func(_ context.Context, claims *split.Claims) (int, error) {
		defer close(returned)
		first, _ := claims.Next(10)
		second, _ := claims.Next(20)
		if got := []bool{claims.GiveBack(first), claims.GiveBack(second), claims.GiveBack(second), claims.GiveBack(first)}; !slices.Equal(got, []bool{false, true, false, false}) {
			t.Errorf("giving back: %v", got)
		}
		return 0, nil
	}}
	parts, _, err := split.Run(t.Context(), 100, lead, tail, split.Options{})
	if err != nil || len(parts) != 2 || parts[0].Range != (split.Range{Rows: 90}) || parts[1].Range != (split.Range{First: 90, Rows: 10}) {
		t.Errorf("parts %v, %v", parts, err)
	}
}
