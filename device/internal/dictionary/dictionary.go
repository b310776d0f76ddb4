// Package dictionary gives each distinct value of a column a code.
package dictionary

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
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

// EmptyCode returns the code of the empty text, or else one that no text has.
func (d *Dictionary) EmptyCode() uint32 {
	number, _ := d.published.Load().find(keyOf(nil), nil)
	return number - 1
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

// absent stands for the code of a text that the dictionary lacks.
const absent = math.MaxUint32

// probeTexts are looked up together: enough for their cache misses to overlap, and few enough that the
// lines are still in the first-level cache for the next step.
const probeTexts = 128

// probe is some of a column's entries on their way through a dictionary. Each step loads for all of
// them what the next needs, in a loop that has no branch on it.
type probe struct {
	count int
	// entries holds their numbers in the column.
	entries [probeTexts]int
	texts   [probeTexts][]byte
	keys    [probeTexts]textKey
	codes   [probeTexts]uint32
	// loaded keeps the compiler from dropping loads that are only for the cache's sake.
	loaded uint64
}

// Intern sets codes to those of a column's entries.
func (d *Dictionary) Intern(column *source.Column, codes []uint32) error {
	var p probe
	empty := d.EmptyCode() // that text is often most of a column, so it is looked up only while it is absent
	for next := 0; next < len(codes); {
		for p.count = 0; p.count < probeTexts && next < len(codes); next++ {
			p.entries[p.count], codes[next] = next, empty
			if column.Offsets[next] != column.Offsets[next+1] || empty == absent {
				p.count++
			}
		}
		for i, entry := range p.entries[:p.count] {
			p.texts[i] = column.Bytes[column.Offsets[entry]:column.Offsets[entry+1]]
			p.keys[i] = keyOf(p.texts[i])
		}
		if !p.find(d.published.Load()) {
			if err := d.addAbsent(&p); err != nil {
				return err
			}
		}
		for i, entry := range p.entries[:p.count] {
			if codes[entry] = p.codes[i]; len(p.texts[i]) == 0 {
				empty = p.codes[i]
			}
		}
	}
	return nil
}

// find sets the codes of the texts that it finds, and reports whether that is all. It tries only the first
// entry with a text's key, and leaves any other to add.
func (p *probe) find(v *dictionaryView) (complete bool) {
	var homes [probeTexts]uint64
	var long [probeTexts]struct{ text, start, end uint32 }
	mask, longs := uint64(len(v.slots)-1), 0
	for i, key := range p.keys[:p.count] {
		homes[i] = key.hash() & mask
	}
	loaded := p.loaded
	for _, home := range homes[:p.count] {
		loaded += v.slots[home].high.Load()
	}
	for i, key := range p.keys[:p.count] {
		p.codes[i] = absent
		for at := homes[i]; ; at = (at + 1) & mask {
			held := v.slots[at].load()
			if number := held.number(); number == 0 || int(number) >= len(v.offsets) {
				break
			}
			if held.bare() == key {
				if p.codes[i] = held.number() - 1; key.high == longText {
					long[longs].text = uint32(i)
					longs++
				}
				break
			}
		}
	}
	for i := range long[:longs] {
		code := p.codes[long[i].text]
		long[i].start, long[i].end = v.offsets[code], v.offsets[code+1]
	}
	for _, held := range long[:longs] {
		loaded += uint64(v.bytes[held.start] + v.bytes[held.end-1])
	}
	p.loaded = loaded
	for _, held := range long[:longs] {
		if !bytes.Equal(p.texts[held.text], v.bytes[held.start:held.end]) {
			p.codes[held.text] = absent
		}
	}
	return !slices.Contains(p.codes[:p.count], absent)
}

func (d *Dictionary) addAbsent(p *probe) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.publish()
	for i := 0; i < p.count && err == nil; i++ {
		if p.codes[i] == absent {
			p.codes[i], err = d.own.add(p.keys[i], p.texts[i])
		}
	}
	return err
}

// withRoom returns an array with the same elements and room for more. It doubles, where append would copy
// a large one four times as often.
func withRoom[T any](array []T, more int) []T {
	if len(array)+more <= cap(array) {
		return array
	}
	return append(inHugePages(make([]T, 0, 2*len(array)+more)), array...)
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
	v.bytes = append(withRoom(v.bytes, len(text)), text...)
	v.offsets = append(withRoom(v.offsets, 1), uint32(len(v.bytes)))
	return uint32(len(v.offsets) - 2), nil
}

func (v *dictionaryView) grow() {
	// No other thread sees the new slots yet, so they need no atomic stores.
	slots := inHugePages(make([]textKey, 2*len(v.slots)))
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
