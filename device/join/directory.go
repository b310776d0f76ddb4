package join

import (
	"math"
	"math/bits"
	"slices"

	"github.com/ducksplit/ducksplit/kernels"
)

// Direct reports whether so many keys, which are packed into a range, get a direct directory for some rows to probe it. That
// takes two bits for each key of the range. A probe of it takes about half as long as one of a hashed directory.
func Direct(span, keys, probes float64) bool {
	const cached, sparsest, largest = 1 << 20, 128, 1 << 26
	return span < math.MaxInt32 && span <= max(cached, sparsest*keys, min(8*probes, largest))
}

// greatestKey is that of a key which is one word.
func (x *Index) greatestKey() (key uint64) {
	for _, lane := range x.Shape.Lanes {
		key |= lane.Span << lane.Shift
	}
	return key
}

// fillDirect makes a direct directory, and returns the number of rows that are present.
func (x *Index) fillDirect(rows *Rows) (present int) {
	x.Shape.NoKey = x.greatestKey() + 1
	words := make([]uint64, x.Shape.NoKey/32+1)
	x.eachPiece(rows, func(p *piece) {
		for i, key := range p.keys {
			if p.present[i] {
				words[key/32] |= 1 << (key % 32)
				present++
			}
		}
	})
	for i, word := range words {
		words[i] |= uint64(x.entries) << 32
		x.entries += bits.OnesCount64(word)
	}
	x.Directory = words
	return present
}

func hash(key []uint64) (hash uint64) {
	for _, word := range key {
		hash = kernels.HashWord(hash, word)
	}
	return hash
}

// fillHashed is fillDirect for a hashed directory. It sorts the keys by their buckets, and then takes out those that repeat.
// With one or two keys in a bucket, about one in a hundred absent keys gets past its bits.
func (x *Index) fillHashed(rows *Rows) (present int) {
	x.Shape.DirectoryBits = max(1, bits.Len(uint(rows.count/2)))
	size, shift := x.Shape.KeyWords, uint(64-x.Shape.DirectoryBits)
	words, all := make([]uint64, 1<<x.Shape.DirectoryBits+1), make([]uint64, 0, rows.count*size)
	x.eachPiece(rows, func(p *piece) {
		for i, present := range p.present {
			if present {
				all = append(all, p.keys[i*size:][:size]...)
			}
		}
	})
	for at := 0; at < len(all); at += size {
		h := hash(all[at : at+size])
		words[h>>shift] = words[h>>shift] + 1<<32 | kernels.HashTag(h)
	}
	for i, word := range words { // each bucket is filled from its end
		present += int(word >> 32)
		words[i] = uint64(present)<<32 | uint64(uint32(word))
	}
	sorted := make([]uint64, len(all)+size)
	for at := 0; at < len(all); at += size {
		word := &words[hash(all[at:at+size])>>shift]
		*word -= 1 << 32
		copy(sorted[int(*word>>32)*size:], all[at:at+size])
	}
	for i := range words[:len(words)-1] {
		first, begin, end := x.entries, int(words[i]>>32), int(words[i+1]>>32)
		words[i] = uint64(first)<<32 | uint64(uint32(words[i]))
		for at := begin * size; at < end*size; at += size {
			if key := sorted[at : at+size]; search(sorted, first, x.entries, key) == 0 {
				copy(sorted[x.entries*size:], key)
				x.entries++
			}
		}
	}
	words[len(words)-1] = uint64(x.entries) << 32
	x.Directory, x.Keys = words, sorted[:(x.entries+1)*size]
	return present
}

// search returns a key's entry, if that comes after one entry and no later than another, or else 0.
func search(keys []uint64, after, last int, key []uint64) uint32 {
	for before := after; before < last; before++ {
		if at := before * len(key); keys[at] == key[0] && slices.Equal(keys[at+1:at+len(key)], key[1:]) {
			return uint32(before + 1)
		}
	}
	return 0
}

// entriesUpTo counts the keys of a direct directory that are no greater than one.
func (x *Index) entriesUpTo(key uint64) uint32 {
	word := x.Directory[key/32]
	return uint32(word>>32) + uint32(bits.OnesCount32(uint32(word)<<(31-key%32)))
}

// findEntries gives each row of a piece its entry, or 0 if it is not present.
func (x *Index) findEntries(entries []uint32, p *piece) {
	size, shift := x.Shape.KeyWords, uint(64-x.Shape.DirectoryBits)
	for i, present := range p.present {
		switch {
		case !present:
			entries[i] = 0
		case !x.Shape.Hashed:
			entries[i] = x.entriesUpTo(p.keys[i])
		default:
			key := p.keys[i*size:][:size]
			bucket := hash(key) >> shift
			entries[i] = search(x.Keys, int(x.Directory[bucket]>>32), int(x.Directory[bucket+1]>>32), key)
		}
	}
}
