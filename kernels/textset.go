package kernels

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/view"
)

// inTextSet pools constants as the hash table of in_set in text.h, and returns code that finds a text there.
func (g *generator) inTextSet(text string, constants []plan.Value) string {
	slotBits := bits.Len(uint(4 * len(constants)))
	slots, offsets, seen := make([]uint32, 1<<slotBits), []uint32{0}, map[string]bool{}
	var bytes []byte
	for _, c := range constants {
		if seen[c.Text] {
			continue
		}
		at := int(hashText([]byte(c.Text)) >> (64 - slotBits))
		for slots[at] != 0 {
			at = (at + 1) % len(slots)
		}
		seen[c.Text], slots[at], bytes = true, uint32(len(offsets)), append(bytes, c.Text...)
		offsets = append(offsets, uint32(len(bytes)))
	}
	g.include("text.h")
	return fmt.Sprintf("in_set(%s, %s, %s, %s, %s)", text, g.parameter("u64", "bits", uint64(slotBits)),
		g.pooled("u32", view.As[byte](slots)), g.pooled("u32", view.As[byte](offsets)), g.pooled("u8", bytes))
}

// hashText mirrors hash_text in text.h.
func hashText(text []byte) uint64 {
	hash := uint64(len(text))
	mix := func(word uint64) { hash = (bits.RotateLeft64(hash, 32) ^ word) * 0x9e3779b97f4a7c15 }
	if len(text) < 8 {
		for _, b := range text {
			mix(uint64(b))
		}
		return hash
	}
	for at := 0; at+8 < len(text); at += 8 {
		mix(binary.BigEndian.Uint64(text[at:]))
	}
	mix(binary.BigEndian.Uint64(text[len(text)-8:]))
	return hash
}
