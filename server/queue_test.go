package server

import (
	"errors"
	"testing"

	"github.com/ducksplit/ducksplit"
)

func TestWorkThatRunsOutOfMemoryRunsAgainAlone(t *testing.T) {
	q := newQueue(2, 1)
	leave, err := q.enter(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var beside []int64
	_, err = inTurn(t.Context(), q, func() (int, error) {
		if beside = append(beside, q.running.Load()-1); len(beside) == 1 {
			go leave()
		}
		return 0, ducksplit.ErrNoRoom
	})
	if len(beside) != 2 || beside[0] != 1 || beside[1] != 0 || !errors.Is(err, ducksplit.ErrNoRoom) {
		t.Errorf("it ran beside %v others, and gave %v", beside, err)
	}
}
