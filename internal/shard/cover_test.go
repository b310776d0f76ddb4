package shard

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/mergerule"
)

// covers checks partials of fourShards. Each is its first shard, its end, and partition i of n.
func covers(t *testing.T, given [][4]int) error {
	p := fourShards()
	var partials []*Partial
	for _, g := range given {
		h, err := p.header(Span{g[0], g[1]})
		if err != nil {
			t.Fatal(err)
		}
		h.Partition.Index, h.Partition.Of = g[2], g[3]
		partials = append(partials, &Partial{header: h, name: fmt.Sprint(g)})
	}
	parts, err := p.byPart(partials)
	if err != nil {
		t.Fatal(err)
	}
	whole, _ := p.header(Span{0, 4})
	return cover(parts[0], whole.Shards, whole.Partition)
}

func TestPartialsHoldEachGroupOnce(t *testing.T) {
	for name, c := range map[string]struct {
		given [][4]int
		want  string
	}{
		"in any order":        {[][4]int{{3, 4, 0, 1}, {0, 3, 0, 1}}, ""},
		"repeated":            {[][4]int{{0, 2, 0, 1}, {2, 4, 0, 1}, {0, 2, 0, 1}}, ""},
		"unlike partitions":   {[][4]int{{0, 2, 0, 1}, {2, 4, 0, 2}, {2, 4, 1, 4}, {2, 4, 3, 4}}, ""},
		"none":                {nil, "no partial for shards 0 to 3"},
		"gaps":                {[][4]int{{1, 2, 0, 1}}, "no partial for shard 0, shards 2 to 3"},
		"an overlap":          {[][4]int{{0, 3, 0, 1}, {2, 4, 0, 1}}, "overlap in shard 2"},
		"a missing partition": {[][4]int{{0, 4, 0, 2}, {0, 4, 1, 4}}, "shards 0 to 3 in partition 3 of 4"},
		"a partition twice":   {[][4]int{{0, 4, 0, 1}, {0, 4, 1, 2}}, "overlap in shards 0 to 3"},
	} {
		if err := covers(t, c.given); c.want == "" && err != nil || c.want != "" && (!errors.Is(err, ErrCoverage) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPartialsThatAreRefused(t *testing.T) {
	p := fourShards()
	failed, err := p.Failed(2, errors.New("no disk"))
	if err != nil {
		t.Fatal(err)
	}
	read, err := ReadPartial(t.Context(), "file", failed.Bytes())
	if err != nil || read.header != failed.header {
		t.Fatalf("it comes back as %+v: %v", read, err)
	}
	foreign, shifted := *read, *read
	foreign.header.Plan = "another"
	shifted.header.FirstRow++
	for partial, want := range map[*Partial]error{read: mergerule.ErrFailedPartial, &foreign: ErrCoverage, &shifted: ErrDamaged} {
		if _, err := p.byPart([]*Partial{partial}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	for i := range failed.Bytes() {
		changed := bytes.Clone(failed.Bytes())
		changed[i] ^= 1
		for _, data := range [][]byte{changed, failed.Bytes()[:i]} {
			if _, err := ReadPartial(t.Context(), "file", data); err == nil {
				t.Fatalf("damage at byte %d of %d goes unseen", i, len(data))
			}
		}
	}
}
