package dictionary

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/ducksplit/ducksplit/internal/source"
)

// key holds a text of up to shortText bytes, and its length, so that most keys are compared without following
// a pointer. For a longer text, low has half a hash and high the length. In a slot, the top bits of high hold the
// code plus one, and the top half of a long text's low holds its offset. A slot is small because its cache
// misses are most of the time that grouping by varied text takes.
type key struct{ low, high uint64 }

const (
	shortText = 12
	longText  = 0xf << 32
	numberBit = 36
	keyBits   = 1<<numberBit - 1
	// claimed is the number in a slot whose entry is still being written.
	claimed = 1<<(64-numberBit) - 1
	// absent stands for the code of a text that the dictionary lacks.
	absent = math.MaxUint32
)

func keyOf(text []byte) key {
	n := len(text)
	if n > shortText {
		return key{xxh3.Hash(text) >> 32, longText | uint64(n)}
	}
	if cap(text) < shortText {
		text = append(make([]byte, 0, shortText), text...)
	}
	text = text[:shortText] // what lies beyond the text is masked off
	low := binary.LittleEndian.Uint64(text) & (1<<(8*n) - 1)
	high := uint64(binary.LittleEndian.Uint32(text[8:])) & (1<<(8*max(n-8, 0)) - 1)
	return key{low, high | uint64(n)<<32}
}

func (k key) long() bool     { return k.high&longText == longText }
func (k key) number() uint32 { return uint32(k.high >> numberBit) }

// bare returns the key of a slot's text.
func (k key) bare() key {
	if k.long() {
		k.low = uint64(uint32(k.low))
	}
	return key{k.low, k.high & keyBits}
}

func (k key) hash() uint64 {
	if k.long() {
		return k.low << 32
	}
	high, low := bits.Mul64(k.low^0x9e3779b97f4a7c15, k.high&keyBits^0xd6e8feb86659fd93)
	high, low = bits.Mul64(high^low, 0x9fb21c651e98df25)
	return high ^ low
}

// slot holds a key, whose high word is stored last and so loaded first.
type slot struct {
	low  uint64
	high atomic.Uint64
}

func (d *Dictionary) home(k key) int {
	return int(k.hash() >> bits.LeadingZeros64(uint64(len(d.slots)-1)))
}

// find searches from a slot on. It returns the text's code, or else absent and the slot that has ended the search:
// an empty one, or one that is claimed for what may be this text.
func (d *Dictionary) find(k key, text []byte, at int) (code uint32, end int) {
	for ; ; at = (at + 1) & (len(d.slots) - 1) {
		held := key{high: d.slots[at].high.Load()}
		switch {
		case held.high == 0:
			return absent, at
		case held.high&keyBits != k.high:
			continue
		case held.number() == claimed:
			return absent, at
		}
		if held.low = d.slots[at].low; held.bare() == k && (!k.long() || bytes.Equal(text, d.bytes[held.low>>32:][:len(text)])) {
			return held.number() - 1, at
		}
	}
}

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
	keys    [probeTexts]key
	codes   [probeTexts]uint32
	// places holds the slot at which each search has got to.
	places [probeTexts]int
	// lacking lists those that have no code yet.
	lacking []uint8
	lists   [2][probeTexts]uint8
	// loaded keeps the compiler from dropping loads that are only for the cache's sake.
	loaded uint64
}

// code sets the codes of the probe's entries of a column.
func (p *probe) code(d *Dictionary, column *source.Column, codes []uint32) error {
	for i, entry := range p.entries[:p.count] {
		p.texts[i] = column.Bytes[column.Offsets[entry]:column.Offsets[entry+1]]
		p.keys[i] = keyOf(p.texts[i])
	}
	if err := p.run(d); err != nil {
		return err
	}
	for i, entry := range p.entries[:p.count] {
		codes[entry] = p.codes[i]
	}
	return nil
}

// run gives every text its code.
func (p *probe) run(d *Dictionary) error {
	p.lacking = p.lists[0][:p.count]
	for i := range p.lacking {
		p.lacking[i] = uint8(i)
	}
	for len(p.lacking) > 0 {
		d.mu.RLock()
		size := len(d.slots)
		fits, err := p.pass(d)
		d.mu.RUnlock()
		if err == nil && !fits {
			err = d.grow(size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pass finds or adds the lacking texts, until it is done or the table is too small.
func (p *probe) pass(d *Dictionary) (fits bool, err error) {
	if d.slots == nil {
		return false, nil
	}
	p.fetch(d)
	lacking := p.lacking[:0]
	for _, i := range p.lacking {
		if p.codes[i], p.places[i] = d.find(p.keys[i], p.texts[i], p.places[i]); p.codes[i] == absent {
			lacking = append(lacking, i)
		}
	}
	for p.lacking = lacking; len(p.lacking) > 0; {
		promised := len(p.lacking)
		if fits, err := d.promise(promised); !fits {
			return false, err
		}
		if err := p.add(d); err != nil {
			return false, err
		}
		if len(p.lacking) == promised { // all are waiting for other threads' entries
			runtime.Gosched()
		}
	}
	return true, nil
}

// fetch brings into the cache the texts' first slots, and then the long texts that seem to be theirs.
func (p *probe) fetch(d *Dictionary) {
	for _, i := range p.lacking {
		p.places[i] = d.home(p.keys[i])
	}
	loaded, mask := p.loaded, len(d.slots)-1
	for _, i := range p.lacking {
		loaded += d.slots[p.places[i]].high.Load()
	}
	var spans [probeTexts]struct{ first, last uint32 }
	longs := 0
	for _, i := range p.lacking {
		k := p.keys[i]
		for at := p.places[i]; k.long(); at = (at + 1) & mask {
			held := key{high: d.slots[at].high.Load()}
			if held.high == 0 || held.number() == claimed {
				break
			}
			if held.low = d.slots[at].low; held.bare() == k {
				spans[longs].first, spans[longs].last = uint32(held.low>>32), uint32(held.low>>32)+uint32(k.high)-1
				longs++
				break
			}
		}
	}
	for _, span := range spans[:longs] {
		loaded += uint64(d.bytes[span.first] + d.bytes[span.last])
	}
	p.loaded = loaded
}

// add claims a slot for each lacking text, and then writes all their entries. A text that has met a claimed slot
// stays lacking, since a thread that waited with claims of its own might wait for one that does the same.
func (p *probe) add(d *Dictionary) error {
	promised, size := len(p.lacking), 0
	lacking, own := p.lacking[:0], p.lists[1][:0]
	for _, i := range p.lacking {
		p.codes[i], p.places[i] = d.find(p.keys[i], p.texts[i], p.places[i])
		switch {
		case p.codes[i] != absent:
		case d.slots[p.places[i]].high.CompareAndSwap(0, p.keys[i].high|claimed<<numberBit):
			own, size = append(own, i), size+len(p.texts[i])
		default:
			lacking = append(lacking, i)
		}
	}
	p.lacking = lacking
	code, at, err := d.extend(promised, len(own), size)
	if err != nil || len(own) == 0 {
		return err
	}
	d.offsets[code] = uint32(at) // which the entry before may still lack
	for _, i := range own {
		k, s := p.keys[i], &d.slots[p.places[i]]
		if s.low = k.low; k.long() {
			s.low |= uint64(at) << 32
		}
		at += copy(d.bytes[at:], p.texts[i])
		p.codes[i], d.offsets[code+1] = uint32(code), uint32(at)
		code++
	}
	for _, i := range own {
		d.slots[p.places[i]].high.Store(p.keys[i].high | uint64(p.codes[i]+1)<<numberBit)
	}
	return nil
}
