package each

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
)

func TestOfKeepsOrderAndNil(t *testing.T) {
	if got := Of([]int{2, 1}, strconv.Itoa); !slices.Equal(got, []string{"2", "1"}) {
		t.Errorf("got %q", got)
	}
	if Of(nil, strconv.Itoa) != nil || Of([]int{}, strconv.Itoa) == nil {
		t.Error("nil and empty are not kept apart")
	}
}

func TestEveryTaskIsDoneOnce(t *testing.T) {
	workers := []*[]int{{}, {}, {}}
	err := OnWorkers(t.Context(), 1000, workers, func(_ context.Context, done *[]int, i int) error {
		*done = append(*done, i)
		return nil
	})
	done := slices.Sorted(slices.Values(slices.Concat(*workers[0], *workers[1], *workers[2])))
	if err != nil || len(done) != 1000 || len(slices.Compact(done)) != 1000 {
		t.Errorf("%d tasks were done, with the error %v", len(done), err)
	}
}

func TestNoTaskStartsAfterAFailure(t *testing.T) {
	failure, last := errors.New("failure"), -1
	err := InParallel(t.Context(), 10, 1, func(_ context.Context, i int) error {
		if last = i; i == 3 {
			return failure
		}
		return nil
	})
	if !errors.Is(err, failure) || last != 3 {
		t.Errorf("task %d was the last, with the error %v", last, err)
	}
}
