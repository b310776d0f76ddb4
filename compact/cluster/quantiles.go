package cluster

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// mark is a value of a column, and the number of values that are less.
type mark struct {
	value
	below int
}

// selectWords calls found, in rising order, with each distinct word that would stand at one of some
// positions if the words were sorted. The positions rise, and count from base. It is a radix
// selection: a histogram shows which few words are worth a closer look. It reorders the words.
func selectWords(words []uint64, base int, positions []int, found func(word uint64, below int)) {
	const fewWords, digitBits = 64, 16
	if len(words) <= fewWords {
		slices.Sort(words)
		for first, end := 0, 0; len(positions) > 0; first = end {
			for end < len(words) && words[end] == words[first] {
				end++
			}
			if own := before(positions, base+end); own > 0 {
				found(words[first], base+first)
				positions = positions[own:]
			}
		}
		return
	}
	least, greatest := words[0], words[0]
	for _, word := range words {
		least, greatest = min(least, word), max(greatest, word)
	}
	shift := max(0, bits.Len64(greatest-least)-min(digitBits, bits.Len(uint(len(words)))-2))
	counts := make([]int32, (greatest-least)>>shift+1)
	for _, word := range words {
		counts[(word-least)>>shift]++
	}
	type bin struct {
		base, first, count int
		positions          []int
	}
	var bins []bin
	kept := 0
	// Each count gives way to the place of its bin's next word, or to -1.
	for digit, count := range counts {
		own := before(positions, base+int(count))
		if counts[digit] = -1; own > 0 && shift == 0 {
			found(least+uint64(digit), base)
		} else if own > 0 {
			bins = append(bins, bin{base, kept, int(count), positions[:own]})
			counts[digit], kept = int32(kept), kept+int(count)
		}
		base, positions = base+int(count), positions[own:]
	}
	if kept == 0 {
		return
	}
	closer := make([]uint64, kept)
	for _, word := range words {
		if next := &counts[(word-least)>>shift]; *next >= 0 {
			closer[*next] = word
			*next++
		}
	}
	for _, b := range bins {
		selectWords(closer[b.first:b.first+b.count], b.base, b.positions, found)
	}
}

// before counts the leading positions that are less than end.
func before(positions []int, end int) (count int) {
	for count < len(positions) && positions[count] < end {
		count++
	}
	return count
}

// wordBytes of a text go in a word. The last byte counts them, or is one more if others follow.
const wordBytes = 7

// textWord returns the word of a text that starts at a byte. Texts order as their words do.
func textWord(text string, start int) uint64 {
	rest := text[min(start, len(text)):]
	var word [8]byte
	copy(word[:], rest)
	word[wordBytes] = byte(min(len(rest), wordBytes+1))
	return binary.BigEndian.Uint64(word[:])
}

// texts is many of them in one piece of memory, which the collector need not scan.
type texts struct {
	all  string
	ends []int
}

func (t texts) at(i int32) string { return t.all[t.ends[i]:t.ends[i+1]] }

// selectTexts is selectWords for some texts that agree before the byte start.
func (t texts) selectTexts(which []int32, start, base int, positions []int) (marks []mark) {
	words := make([]uint64, len(which))
	for i, text := range which {
		words[i] = textWord(t.at(text), start)
	}
	type tie struct {
		word  uint64
		below int
		which []int32
	}
	var ties []*tie
	unresolved := map[uint64]*tie{}
	selectWords(slices.Clone(words), base, positions, func(word uint64, below int) {
		if ties = append(ties, &tie{word: word, below: below}); byte(word) > wordBytes {
			unresolved[word] = ties[len(ties)-1]
		}
	})
	for i, word := range words {
		if byte(word) > wordBytes {
			if tie := unresolved[word]; tie != nil {
				tie.which = append(tie.which, which[i])
			}
		}
	}
	for _, tie := range ties {
		if tie.which == nil {
			text := t.at(which[0])[:start] + string(binary.BigEndian.AppendUint64(nil, tie.word)[:byte(tie.word)])
			marks = append(marks, mark{value{text: text}, tie.below})
			continue
		}
		positions = positions[before(positions, tie.below):]
		marks = append(marks, t.selectTexts(tie.which, start+wordBytes, tie.below, positions[:before(positions, tie.below+len(tie.which))])...)
	}
	return marks
}

// shorten cuts each mark's text down to what tells it from the one before, which makes bounds quick
// to compare. That moves a bound past no other mark.
func shorten(marks []mark) {
	for i := len(marks) - 1; i > 0; i-- {
		text, previous, same := marks[i].text, marks[i-1].text, 0
		for same < len(previous) && text[same] == previous[same] {
			same++
		}
		marks[i].text = text[:same+1]
	}
}
