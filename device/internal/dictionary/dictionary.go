// Package dictionary gives each distinct value of a column a code.
package dictionary

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Dictionary numbers the distinct values of a text column in about the order in which they come. Many threads
// look values up and add them at once, and only wait for each other while the hash table grows. Its memory
// is outside Go's heap, so it must be freed.
type Dictionary struct {
	// mu is held shared by a probe, and alone to replace the slots or to see the entries whole.
	mu sync.RWMutex
	// slots is probed linearly from a hash's top bits.
	slots      []slot
	slotMemory region
	// offsets and bytes never move. Entry i is bytes[offsets[i]:offsets[i+1]].
	offsets                  []uint32
	bytes                    []byte
	offsetMemory, byteMemory region

	// tail covers the rest, and the regions' sizes.
	tail        sync.Mutex
	count, used int
	// promised counts the slots that probes may be about to take.
	promised int
	// failure, once set, says that some slots will never get their entries.
	failure error
}

const (
	maxEntries = 1<<(64-numberBit) - 2
	maxBytes   = math.MaxUint32
	leastSlots = 1 << 9
)

// Free gives the memory back, and leaves the dictionary empty. No entry may be in use.
func (d *Dictionary) Free() {
	d.slotMemory.free()
	d.offsetMemory.free()
	d.byteMemory.free()
	*d = Dictionary{}
}

// Len returns the number of entries.
func (d *Dictionary) Len() int {
	d.tail.Lock()
	defer d.tail.Unlock()
	return d.count
}

// Size returns the host memory that the dictionary takes.
func (d *Dictionary) Size() int64 {
	d.tail.Lock()
	defer d.tail.Unlock()
	return int64(4*d.count + d.used + 16*len(d.slots))
}

// Entries returns the texts, which stay until Free. That of code i is bytes[offsets[i]:offsets[i+1]].
func (d *Dictionary) Entries() (offsets []uint32, bytes []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.count == 0 {
		return []uint32{0}, nil
	}
	return d.offsets[: d.count+1 : d.count+1], d.bytes[:d.used:d.used]
}

// EmptyCode returns the code of the empty text, or else one that no text has.
func (d *Dictionary) EmptyCode() uint32 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.slots == nil {
		return absent
	}
	code, _ := d.find(keyOf(nil), nil, d.home(keyOf(nil)))
	return code
}

// Intern sets codes to those of a column's entries.
func (d *Dictionary) Intern(column *source.Column, codes []uint32) error {
	var p probe
	empty := d.EmptyCode() // that text is often most of a column, so it is looked up only while it is absent
	for next := 0; next < len(codes); {
		next = d.findCached(column, codes, next)
		for p.count = 0; p.count < probeTexts && next < len(codes); next++ {
			p.entries[p.count], codes[next] = next, empty
			if column.Offsets[next] != column.Offsets[next+1] || empty == absent {
				p.count++
			}
		}
		if err := p.code(d, column, codes); err != nil {
			return err
		}
		if empty == absent {
			empty = d.EmptyCode()
		}
	}
	return nil
}

// internSome is Intern for some of the entries.
func (d *Dictionary) internSome(column *source.Column, entries, codes []uint32) error {
	var p probe
	empty := d.EmptyCode()
	for i, entry := range entries {
		if codes[entry] = empty; column.Offsets[entry] != column.Offsets[entry+1] || empty == absent {
			p.entries[p.count] = int(entry)
			p.count++
		}
		if p.count == probeTexts || i == len(entries)-1 {
			if err := p.code(d, column, codes); err != nil {
				return err
			}
			p.count = 0
		}
	}
	return nil
}

// findCached sets the codes of the entries from one on, as long as it finds them and the table is so small that a probe
// for one at a time is the faster. It returns the first entry that is left.
func (d *Dictionary) findCached(column *source.Column, codes []uint32, next int) int {
	const cachedSlots = 1 << 13
	d.mu.RLock()
	defer d.mu.RUnlock()
	for ; next < len(codes) && d.slots != nil && len(d.slots) <= cachedSlots; next++ {
		text := column.Bytes[column.Offsets[next]:column.Offsets[next+1]]
		k := keyOf(text)
		if codes[next], _ = d.find(k, text, d.home(k)); codes[next] == absent {
			break
		}
	}
	return next
}

// capacityOf lets a table fill further once its memory costs more than longer probes do.
func capacityOf(slots int) int {
	if slots >= 1<<19 {
		return slots / 4 * 3
	}
	return slots / 2
}

// promise sets some slots aside, or reports false if the table must grow first.
func (d *Dictionary) promise(slots int) (bool, error) {
	d.tail.Lock()
	defer d.tail.Unlock()
	if d.failure != nil || d.count+d.promised+slots > capacityOf(len(d.slots)) {
		return false, d.failure
	}
	d.promised += slots
	return true, nil
}

// extend ends a promise, and returns the first code and the first byte of some new entries.
func (d *Dictionary) extend(promised, entries, bytes int) (code, at int, err error) {
	d.tail.Lock()
	defer d.tail.Unlock()
	d.promised -= promised
	code, at = d.count, d.used
	if at+bytes > maxBytes || code+entries > maxEntries {
		err = fmt.Errorf("%w: a key column has over 4 GiB of distinct text, or %d values", backend.ErrUnavailable, maxEntries)
	} else {
		err = cmp.Or(d.offsetMemory.extend(4*(code+entries+1)), d.byteMemory.extend(at+bytes))
	}
	if d.failure = cmp.Or(d.failure, err); d.failure == nil {
		d.count, d.used = code+entries, at+bytes
	}
	return code, at, d.failure
}

// grow replaces a table of so many slots, unless another thread has. Every thread waits meanwhile, so a
// table that is small beside its machine's memory skips sizes.
func (d *Dictionary) grow(from int) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.slots) != from {
		return nil
	}
	size := max(2*from, leastSlots)
	if from < 1<<19 {
		size = max(4*from, leastSlots)
	}
	if from == 0 {
		if err := cmp.Or(d.offsetMemory.reserve(4*(maxEntries+1)), d.byteMemory.reserve(maxBytes)); err != nil {
			return err
		}
		d.offsets, d.bytes = view.As[uint32](d.offsetMemory.memory), d.byteMemory.memory
	}
	var memory region
	if err := cmp.Or(memory.reserve(16*size), memory.extend(16*size)); err != nil {
		memory.free()
		return err
	}
	// Keys lie in about the order of their hashes, so both tables are passed through once.
	slots, shift := view.As[key](memory.memory)[:size], 64-bits.Len(uint(size-1))
	for _, held := range view.As[key](d.slots) {
		if held.high != 0 {
			at := int(held.hash() >> shift)
			for slots[at].high != 0 {
				at = (at + 1) & (size - 1)
			}
			slots[at] = held
		}
	}
	d.tail.Lock()
	defer d.tail.Unlock()
	d.slotMemory.free()
	d.slots, d.slotMemory = view.As[slot](slots), memory
	return nil
}
