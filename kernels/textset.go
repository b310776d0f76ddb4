package kernels

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/view"
)

// inTextSet pools constants as the hash table of find_text in text.h, and returns code that finds a text there.
func (g *generator) inTextSet(text string, constants []plan.Value) string {
	offsets, seen := []uint32{0}, map[string]bool{}
	var bytes []byte
	for _, c := range constants {
		if !seen[c.Text] {
			seen[c.Text], bytes = true, append(bytes, c.Text...)
			offsets = append(offsets, uint32(len(bytes)))
		}
	}
	slots, slotBits := TextSlots(offsets, bytes)
	g.include("text.h")
	return fmt.Sprintf("(find_text(%s, %s, %s, %s, %s) != 0)", text, g.parameter("u64", "bits", uint64(slotBits)),
		g.pooled("u32", view.As[byte](slots)), g.pooled("u32", view.As[byte](offsets)), g.pooled("u8", bytes))
}

// TextSlots returns the table in which find_text looks for some distinct entries, and the bits of a slot's number.
func TextSlots(offsets []uint32, bytes []byte) (slots []uint32, slotBits int) {
	slotBits = bits.Len(uint(3 * len(offsets)))
	slots = make([]uint32, 1<<slotBits)
	for number := 1; number < len(offsets); number++ {
		at := int(hashText(bytes[offsets[number-1]:offsets[number]]) >> (64 - slotBits))
		for slots[at] != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		slots[at] = uint32(number)
	}
	return slots, slotBits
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
