package exec

import (
	"fmt"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/memory"
)

// buildSide is some rows, with the indexes that joins have made of them. It is safe for concurrent use.
type buildSide struct {
	rows *join.Rows

	mu      sync.Mutex
	indexes map[string]*join.Index
}

func (b *buildSide) find(key string) *join.Index {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.indexes[key]
}

func (b *buildSide) add(key string, index *join.Index) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.indexes == nil {
		b.indexes = map[string]*join.Index{}
	}
	b.indexes[key] = index
}

func (b *buildSide) size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.rows.Size()
	for _, index := range b.indexes {
		size += index.Size()
	}
	return size
}

// buildKey is the same for steps that compute the same rows.
type buildKey struct {
	session *catalog.DB
	digest  string
	tables  []*resident.Table
}

func (k buildKey) equal(other buildKey) bool {
	return k.session == other.session && k.digest == other.digest && slices.Equal(k.tables, other.tables)
}

// keyOf reports whether a step's build side may be kept for later statements. That is so for what only filters and joins the
// smaller tables, as an index does. No aggregate is kept, and the largest table is always scanned, so no result ever is.
// A session's settings, such as its time zone, are a part of the key.
func (s *stepping) keyOf(p *Prepared) (key buildKey, keeps bool) {
	if p.Job == nil || p.Step.Largest || p.Step.Essential && !needsNoFinish(p) || len(p.Plan.Groups().Aggregates) > 0 || p == s.statement.Steps[len(s.statement.Steps)-1] {
		return key, false
	}
	key = buildKey{s.db, fmt.Sprint(host.Digest(p.Plan), p.Epoch()), []*resident.Table{p.Table}}
	for _, build := range p.Step.Builds {
		inner, keeps := s.keyOf(s.prepared(build))
		if !keeps {
			return key, false
		}
		key = buildKey{s.db, key.digest + "(" + inner.digest + ")", append(key.tables, inner.tables...)}
	}
	return key, true
}

// maxKeptBuilds keeps the search of them short.
const maxKeptBuilds = 256

// keptBuilds holds build sides while their tables are unchanged, within the budget. It is safe for concurrent use.
type keptBuilds struct {
	memory *memory.Account

	mu sync.Mutex
	// kept has the one that was used last at its end.
	kept []*keptBuild
}

type keptBuild struct {
	key buildKey
	*buildSide
}

func newKeptBuilds(budget *memory.Budget) *keptBuilds {
	k := new(keptBuilds)
	k.memory = budget.Open(k.shrink)
	return k
}

// room returns the memory that one statement's build sides may take.
func (k *keptBuilds) room() int64 {
	k.memory.Refresh()
	return k.memory.Allowance() / 2
}

func (k *keptBuilds) find(key buildKey) *buildSide {
	k.mu.Lock()
	defer k.mu.Unlock()
	if found := recall(k.kept, func(b *keptBuild) bool { return b.key.equal(key) }); found != nil {
		return found.buildSide
	}
	return nil
}

func (k *keptBuilds) keep(key buildKey, build *buildSide) {
	k.mu.Lock()
	k.kept = append(slices.Delete(k.kept, 0, max(0, len(k.kept)+1-maxKeptBuilds)), &keptBuild{key, build})
	k.mu.Unlock()
	k.account()
}

// account follows what the build sides take now, and leaves most of the memory to resident columns.
func (k *keptBuilds) account() { k.shrink(k.memory.Allowance() / 4) }

// shrink drops those that were used least recently, until the rest take at most some bytes.
func (k *keptBuilds) shrink(limit int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var held int64
	for i, build := range slices.Backward(k.kept) {
		size := build.size()
		if held+size > limit {
			k.kept = slices.Delete(k.kept, 0, i+1)
			break
		}
		held += size
	}
	k.memory.Hold(held)
}

// drop forgets all that has come of a table.
func (k *keptBuilds) drop(table *resident.Table) {
	k.mu.Lock()
	k.kept = slices.DeleteFunc(k.kept, func(b *keptBuild) bool { return slices.Contains(b.key.tables, table) })
	k.mu.Unlock()
	k.account()
}
