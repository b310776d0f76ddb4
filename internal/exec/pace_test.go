package exec

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/split"
)

// hundredGroups returns a statement over 100 row groups of 100 rows.
func hundredGroups(t *testing.T) *Prepared {
	path := filepath.Join(t.TempDir(), "t.parquet")
	err := parquet.WriteFile(path, make([]struct{ N int32 }, 10_000), parquet.MaxRowsPerRowGroup(100))
	table, failure := source.OpenParquet(t.Context(), []string{path})
	if err = errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	return &Prepared{Table: resident.NewTable(table)}
}

// claimsOf returns the claims of an arm in a run that has ended, which still tell whether it was pinned.
func claimsOf(t *testing.T, share *float64) (kept *split.Claims) {
	arm := func(_ context.Context, claims *split.Claims) (int, error) {
		kept = claims
		return 0, nil
	}
	_, _, err := split.Run(t.Context(), 1, split.Arm[int]{Name: "device"}, split.Arm[int]{Name: HostArm, Run: arm}, split.Options{Share: share})
	if !errors.Is(err, split.ErrUnclaimed) {
		t.Fatal(err)
	}
	return kept
}

func TestHostClaimsFollowTheArmsSpeeds(t *testing.T) {
	prepared := hundredGroups(t)
	for name, c := range map[string]struct {
		pace        pace
		share       *float64
		deviceEnded bool
		free, want  int64
	}{
		"the first is small":              {pace: pace{threads: 1}, free: 10_000, want: 400},
		"each thread has a row group":     {pace: pace{threads: 8}, free: 10_000, want: 800},
		"they double until it starts":     {pace: pace{threads: 1, count: 1, hostRows: 400}, free: 10_000, want: 800},
		"but leave it most of the rows":   {pace: pace{threads: 1, count: 3, hostRows: 1600}, free: 8000, want: 2000},
		"most of a fair share":            {pace: pace{threads: 1, count: 2, hostRows: 100, deviceRows: 300}, free: 8000, want: 1500},
		"the last is all of a fair share": {pace: pace{threads: 1, count: maxHostClaims - 1, hostRows: 100, deviceRows: 300}, free: 8000, want: 2000},
		"a slow host still gets rows":     {pace: pace{threads: 1, count: 2, hostRows: 1, deviceRows: 1 << 30}, free: 250, want: 50},
		"all once the device has ended":   {pace: pace{threads: 1}, deviceEnded: true, free: 9000, want: 9000},
		"all of a pinned share":           {pace: pace{threads: 1}, share: new(0.0), free: 9000, want: 9000},
	} {
		p := c.pace
		p.execution, p.claims = &execution{Prepared: prepared, deviceDone: make(chan struct{})}, claimsOf(t, c.share)
		if c.deviceEnded {
			close(p.deviceDone)
		}
		if got := p.size(split.Range{Rows: c.free}); got != c.want {
			t.Errorf("%s: it claims %d of %d rows, not %d", name, got, c.free, c.want)
		}
	}
}

func TestHostsTimeIsExpectedFromItsLastClaim(t *testing.T) {
	p := pace{hostRows: 1 << 32, took: time.Minute}
	if got := p.expect(split.Range{Rows: 3 << 32}); got != 3*time.Minute {
		t.Errorf("three times the rows take %v", got)
	}
}

func TestRowGroupsOfARange(t *testing.T) {
	p := hundredGroups(t)
	for rows, want := range map[split.Range]int{p.allRows(): 100, {First: 100, Rows: 100}: 1, {First: 99, Rows: 102}: 3} {
		if got := p.groupsIn(rows); got != want {
			t.Errorf("rows %v are in %d row groups, not %d", rows, got, want)
		}
	}
}
