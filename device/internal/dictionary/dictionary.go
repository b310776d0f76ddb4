// Package dictionary gives each distinct value of a column a code.
package dictionary

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Dictionary numbers the distinct values of a text column in the order in which they come. It is
// safe for concurrent use. Values that it already has are looked up without a lock, since with many
// threads and many values any lock would be most of a scan's time.
type Dictionary struct {
	// published is a view that holds every entry whose code has been given out.
	published atomic.Pointer[dictionaryView]
	// mu is for adding entries, and covers own.
	mu  sync.Mutex
	own dictionaryView
}

// dictionaryView stays valid while its dictionary grows, though it then lacks entries.
type dictionaryView struct {
	// Entry i is bytes[offsets[i]:offsets[i+1]].
	offsets []uint32
	bytes   []byte
	// slots is probed linearly, and at most half full. It may hold entries that are later than offsets.
	slots []textSlot
}

// textSlot holds a textKey, whose high word is stored last and so loaded first.
type textSlot struct{ low, high atomic.Uint64 }

func (s *textSlot) load() textKey {
	high := s.high.Load()
	return textKey{s.low.Load(), high}
}

func (s *textSlot) store(key textKey) {
	s.low.Store(key.low)
	s.high.Store(key.high)
}

// textKey holds a text of up to shortText bytes, and its length, so that most keys are compared
// without following a pointer. For longer text it holds a hash. The top bits of high are zero, and
// in a slot hold the code plus one. A slot is small because its cache misses are most of the time
// that grouping by varied text takes.
type textKey struct{ low, high uint64 }

const (
	shortText  = 12
	longText   = 0xf << 32
	numberBit  = 36
	keyBits    = 1<<numberBit - 1
	maxEntries = 1<<(64-numberBit) - 1
)

func (k textKey) number() uint32 { return uint32(k.high >> numberBit) }
func (k textKey) bare() textKey  { return textKey{k.low, k.high & keyBits} }

func keyOf(text []byte) textKey {
	n := len(text)
	if n > shortText {
		return textKey{xxh3.Hash(text), longText}
	}
	if cap(text) < shortText {
		text = append(make([]byte, 0, shortText), text...)
	}
	text = text[:shortText] // what lies beyond the text is masked off
	low := binary.LittleEndian.Uint64(text) & (1<<(8*n) - 1)
	high := uint64(binary.LittleEndian.Uint32(text[8:])) & (1<<(8*max(n-8, 0)) - 1)
	return textKey{low, high | uint64(n)<<32}
}

func (k textKey) hash() uint64 {
	high, low := bits.Mul64(k.low^0x9e3779b97f4a7c15, k.high^0xd6e8feb86659fd93)
	high, low = bits.Mul64(high^low, 0x9fb21c651e98df25)
	return high ^ low
}

// New returns an empty dictionary.
func New() *Dictionary {
	d := &Dictionary{own: dictionaryView{offsets: []uint32{0}, slots: make([]textSlot, 64)}}
	d.publish()
	return d
}

func (d *Dictionary) publish() { d.published.Store(new(d.own)) }

// Len returns the number of entries.
func (d *Dictionary) Len() int { return len(d.published.Load().offsets) - 1 }

// Size returns the host memory that the dictionary takes.
func (d *Dictionary) Size() int64 {
	v := d.published.Load()
	return int64(4*cap(v.offsets) + cap(v.bytes) + len(view.As[byte](v.slots)))
}

// Entries returns the texts. That of code i is bytes[offsets[i]:offsets[i+1]].
func (d *Dictionary) Entries() (offsets []uint32, bytes []byte) {
	v := d.published.Load()
	return v.offsets, v.bytes
}

// find returns the text's code plus one, or else 0 and the slot at which the search ended.
func (v *dictionaryView) find(key textKey, text []byte) (number uint32, _ *textSlot) {
	mask := uint64(len(v.slots) - 1)
	for i := key.hash() & mask; ; i = (i + 1) & mask {
		held := v.slots[i].load()
		switch number = held.number(); {
		case number == 0 || int(number) >= len(v.offsets):
			return 0, &v.slots[i]
		case held.bare() == key && (key.high != longText || bytes.Equal(text, v.bytes[v.offsets[number-1]:v.offsets[number]])):
			return number, nil
		}
	}
}

// Intern sets codes to those of a column's entries.
func (d *Dictionary) Intern(column *source.Column, codes []uint32) error {
	const absent, lookAhead = math.MaxUint32, 512
	entry := func(i int) []byte { return column.Bytes[column.Offsets[i]:column.Offsets[i+1]] }
	var keys [lookAhead]textKey
	var homes [lookAhead]uint64
	for first := 0; first < len(codes); first += lookAhead {
		v, some, complete := d.published.Load(), codes[first:min(first+lookAhead, len(codes))], true
		for i := range some {
			keys[i] = keyOf(entry(first + i))
			homes[i] = keys[i].hash() & uint64(len(v.slots)-1)
		}
		// A loop without branches has its cache misses overlap.
		for i := range some {
			held := v.slots[homes[i]].load()
			some[i], homes[i] = held.number(), held.low^keys[i].low|(held.high&keyBits^keys[i].high)
		}
		for i := range some {
			if differs := homes[i]; differs != 0 || keys[i].high == longText || int(some[i]) >= len(v.offsets) {
				some[i], _ = v.find(keys[i], entry(first+i))
			}
			some[i]--
			complete = complete && some[i] != absent
		}
		if complete {
			continue
		}
		var err error
		d.mu.Lock()
		for i := 0; i < len(some) && err == nil; i++ {
			if some[i] == absent {
				some[i], err = d.own.add(keys[i], entry(first+i))
			}
		}
		d.publish()
		if d.mu.Unlock(); err != nil {
			return err
		}
	}
	return nil
}

// add returns the code of a text, which may be there already. The view is the dictionary's own.
func (v *dictionaryView) add(key textKey, text []byte) (uint32, error) {
	if 2*len(v.offsets) > len(v.slots) {
		v.grow()
	}
	number, slot := v.find(key, text)
	if number != 0 {
		return number - 1, nil
	}
	if len(v.bytes)+len(text) > math.MaxUint32 || len(v.offsets) > maxEntries {
		return 0, fmt.Errorf("%w: a key column has over 4 GiB of distinct text, or %d values", backend.ErrUnavailable, maxEntries)
	}
	slot.store(textKey{key.low, key.high | uint64(len(v.offsets))<<numberBit})
	v.bytes = append(v.bytes, text...)
	v.offsets = append(v.offsets, uint32(len(v.bytes)))
	return uint32(len(v.offsets) - 2), nil
}

func (v *dictionaryView) grow() {
	// No other thread sees the new slots yet, so they need no atomic stores.
	slots := make([]textKey, 2*len(v.slots))
	mask := uint64(len(slots) - 1)
	for at := range v.slots {
		key := v.slots[at].load()
		if key.number() == 0 {
			continue
		}
		i := key.bare().hash() & mask
		for slots[i].number() != 0 {
			i = (i + 1) & mask
		}
		slots[i] = key
	}
	v.slots = view.As[textSlot](slots)
}
