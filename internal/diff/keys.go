package diff

// keys tells whether a row that is left may have the key of one that the window took
// out, which saves reading the table again to find out. It keeps the top half of each row's hash.
type keys struct {
	taken [][]uint32
	left  []uint32
	// givenUp says that there were too many rows to go on.
	givenUp bool
}

// These keep the memory to 128 MiB, and chance matches unlikely for a small change.
const (
	mostTakenChunks = 1 << 14
	mostLeft        = 1 << 16
)

// noteLeft takes the top half of the hash of a row that is left.
func (k *keys) noteLeft(hash uint32) {
	if len(k.left) <= mostLeft {
		k.left = append(k.left, hash)
	}
}

// noteTaken takes a chunk's hashes, and the rows of it that were not taken out, in order.
func (k *keys) noteTaken(hashes []uint64, left []uint32) {
	if k.givenUp || len(k.taken) == mostTakenChunks {
		*k = keys{givenUp: true}
		return
	}
	taken := make([]uint32, 0, len(hashes)-len(left))
	for row, hash := range hashes {
		if len(left) > 0 && int(left[0]) == row {
			left = left[1:]
		} else {
			taken = append(taken, uint32(hash>>32))
		}
	}
	if len(taken) > 0 {
		k.taken = append(k.taken, taken)
	}
}

func (k *keys) apart() bool {
	const filterBits = 1 << 18
	if len(k.left) > mostLeft && len(k.taken) > 0 {
		return false
	}
	var filter [filterBits / 64]uint64
	left := make(map[uint32]bool, len(k.left))
	for _, hash := range k.left {
		filter[hash%filterBits/64] |= 1 << (hash % 64)
		left[hash] = true
	}
	for _, taken := range k.taken {
		for _, hash := range taken {
			if filter[hash%filterBits/64]>>(hash%64)&1 != 0 && left[hash] {
				return false
			}
		}
	}
	return !k.givenUp
}
