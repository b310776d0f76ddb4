package diff

import (
	"context"
	"math/bits"
	"slices"
)

// pairer pairs the equal records of a fresh partition and an old one, on one thread.
type pairer struct {
	fresh, old leftovers
	// room bounds the bytes of an old partition that is held whole.
	room int
	// clash says that a fresh record which is left has the hash of one that was taken out.
	clash bool
	// keys notes the hashes of the fresh records that are left.
	keys keys

	records, buffer []byte
	index           []uint64
	// touched keeps the loads of warm alive.
	touched uint64
}

// A slot of a pairer's index holds an old record's hash, above these flags and the record's offset.
const (
	slotTaken  = 1 << 31
	slotPaired = 1 << 30
	// slotSought says that a fresh record with this hash is left.
	slotSought = 1 << 29
	slotOffset = slotSought - 1
)

// A record that would make a search of the index longer than this, or meet more of its own hash, is
// left out of it, and so is not paired.
const (
	longestSearch = 1 << 10
	mostOfOneHash = 8
)

// pair takes out the pairs of two partitions. If the old one is too large it deals both again, by other
// bits of the hash. What is too large even then is all left.
func (p *pairer) pair(ctx context.Context, fresh, old partition, dealtAgain bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	switch bytes := old.bytes(); {
	case bytes == 0 || len(fresh) == 0 || bytes > p.room && dealtAgain:
		if err := p.eachRecord(fresh, func(r record) error { return p.leaveFresh(ctx, r) }); err != nil {
			return err
		}
		return p.eachRecord(old, func(r record) error { return p.old.add(ctx, r) })
	case bytes > p.room:
		return p.dealAgain(ctx, fresh, old)
	}
	indexed, err := p.enter(ctx, old)
	if err != nil {
		return err
	}
	err = fresh.visit(&p.buffer, func(records []byte) error {
		for warm := 0; len(records) > 0; {
			if warm <= 0 {
				warm = p.warm(records, true)
			}
			r := firstRecord(records)
			if records, warm = records[len(r):], warm-len(r); p.takeOut(r) {
				indexed--
			} else if err := p.leaveFresh(ctx, r); err != nil {
				return err
			}
		}
		return nil
	})
	for i := 0; i < len(p.index) && indexed > 0 && err == nil; i++ {
		if slot := p.index[i]; slot&(slotTaken|slotPaired) == slotTaken {
			indexed, err = indexed-1, p.old.add(ctx, firstRecord(p.records[slot&slotOffset:]))
		}
	}
	return err
}

func (p *pairer) eachRecord(of partition, use func(record) error) error {
	return of.visit(&p.buffer, func(records []byte) (err error) {
		for len(records) > 0 && err == nil {
			r := firstRecord(records)
			records, err = records[len(r):], use(r)
		}
		return err
	})
}

func (p *pairer) leaveFresh(ctx context.Context, r record) error {
	p.keys.noteLeft(r.hash())
	return p.fresh.add(ctx, r)
}

func (p *pairer) dealAgain(ctx context.Context, fresh, old partition) error {
	var dealers [2]*dealer
	for i, from := range []partition{fresh, old} {
		d := newDealer(&arena{}, nil)
		dealers[i] = d
		defer d.close()
		if err := p.eachRecord(from, func(r record) error { return d.deal(int(r.hash()>>24), r) }); err != nil {
			return err
		}
	}
	for number := range partitionCount {
		if err := p.pair(ctx, dealers[0].partition(number), dealers[1].partition(number), true); err != nil {
			return err
		}
	}
	return nil
}

// enter holds and indexes an old partition, and returns the number of records in the index.
func (p *pairer) enter(ctx context.Context, old partition) (indexed int, err error) {
	p.records = slices.Grow(p.records[:0], old.bytes())
	count := 0
	for _, page := range old {
		if p.records, err = page.appendTo(p.records); err != nil {
			return 0, err
		}
		count += page.count
	}
	size := 1 << bits.Len(uint(3*count))
	p.index = slices.Grow(p.index[:0], size)[:size]
	clear(p.index)
	for records, at, warm := p.records, 0, 0; at < len(records); {
		if at == warm {
			warm += p.warm(records[at:], false)
		}
		r := firstRecord(records[at:])
		if slot := p.freeSlot(r.hash()); slot != nil {
			*slot = uint64(r.hash())<<32 | slotTaken | uint64(at)
			indexed++
		} else if err := p.old.add(ctx, r); err != nil {
			return 0, err
		}
		at += len(r)
	}
	return indexed, nil
}

// warm loads the slots of some leading records, and if asked the old records that those point to. It
// returns the bytes that it has covered. The cache misses of such short loops overlap, which counts
// once a table of millions of rows makes partitions too large for the second-level cache.
func (p *pairer) warm(records []byte, withOld bool) (bytes int) {
	var batch [128]uint64
	slots, index, old := batch[:0], p.index, p.records
	for ; bytes < len(records) && len(slots) < len(batch); bytes += len(firstRecord(records[bytes:])) {
		slots = append(slots, uint64(record(records[bytes:]).hash()))
	}
	var sum uint64
	for i, hash := range slots {
		slots[i] = index[hash&uint64(len(index)-1)]
		sum += slots[i]
	}
	for i := 0; withOld && i < len(slots); i++ {
		const typicalBytes = 40
		at := int(slots[i] & slotOffset)
		sum += uint64(old[at]) + uint64(old[min(at+typicalBytes, len(old)-1)])
	}
	p.touched += sum
	return bytes
}

func (p *pairer) freeSlot(hash uint32) *uint64 {
	for at, same := hash, 0; at-hash < longestSearch && same < mostOfOneHash; at++ {
		slot := &p.index[at&uint32(len(p.index)-1)]
		if *slot == 0 {
			return slot
		} else if uint32(*slot>>32) == hash {
			same++
		}
	}
	return nil
}

// takeOut pairs a fresh record, if an old one that is not yet paired has its values.
func (p *pairer) takeOut(r record) bool {
	index, hash, values := p.index, r.hash(), r.values()
	mask, end := uint32(len(index)-1), hash
	for ; index[end&mask] != 0 && end-hash < longestSearch; end++ {
		if slot := &index[end&mask]; uint32(*slot>>32) == hash && *slot&slotPaired == 0 {
			// Values that differ do so before either ends, so it is safe to compare beyond the old ones.
			if old := p.records[*slot&slotOffset+recordHead:]; len(old) >= len(values) && string(old[:len(values)]) == string(values) {
				*slot |= slotPaired
				p.clash = p.clash || *slot&slotSought != 0
				return true
			}
		}
	}
	for at := hash; at != end; at++ {
		if slot := &index[at&mask]; uint32(*slot>>32) == hash {
			*slot |= slotSought
			p.clash = p.clash || *slot&slotPaired != 0
		}
	}
	return false
}
