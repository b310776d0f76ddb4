package textfile

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Nearly every object of a large JSON file shows a survey nothing new. All cores find the lines with such objects, and
// only the others are observed, in order.

// skimBytes is the text that a core looks through at a time.
const skimBytes = 256 << 10

// skimmed is some whole lines.
type skimmed struct{ bytes, lines, longest int }

// skim returns the lines at the start of some text that a survey can pass over. Each holds an object, and then the ending.
func (s *survey) skim(text, ending string) (all skimmed) {
	var parts []string
	for text != "" {
		end := strings.LastIndexByte(text[:min(len(text), skimBytes)], '\n') + 1
		if end == 0 {
			break
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	results := make([]skimmed, len(parts))
	var team sync.WaitGroup
	for i, part := range parts {
		team.Go(func() { results[i] = s.skimPart(part, ending) })
	}
	team.Wait()
	for i, part := range results {
		if all = (skimmed{all.bytes + part.bytes, all.lines + part.lines, max(all.longest, part.longest)}); part.bytes < len(parts[i]) {
			break
		}
	}
	return all
}

// skimAhead is the text that is worth reading at a time for skim.
func skimAhead() int { return 2 * skimBytes * min(each.Cores(), 16) }

func (s *survey) skimPart(text, ending string) (done skimmed) {
	if !utf8.ValidString(text) {
		return done
	}
	var last pattern
	var v value
	for line := range strings.Lines(text) {
		if !last.match(line) && !last.learn(s, line, ending) || strings.IndexByte(line[:len(line)-2], '\r') >= 0 {
			break
		}
		for i, c := range last.columns {
			if !s.familiar(c, &last.values[i], &v) {
				return done
			}
		}
		done = skimmed{done.bytes + len(line), done.lines + 1, max(done.longest, len(line))}
	}
	return done
}

// pattern is a line with its values taken out. Most lines differ from the one before only in those, so their keys need no parsing.
type pattern struct {
	values  []token
	columns []*column
	// gaps has the text before each value, and then that after the last.
	gaps []string
}

// learn takes the pattern and the values of a line. It fails unless that is an object of known columns, and then the ending.
func (p *pattern) learn(s *survey, line, ending string) bool {
	var depth, end int
	p.values, depth, end = parseObject(p.values[:0], line)
	if line[0] != '{' || depth > 0 || strings.TrimSuffix(line[min(end, len(line)-1):len(line)-1], "\r") != ending {
		return false
	}
	known, done := p.columns, 0
	p.columns, p.gaps = p.columns[:0], p.gaps[:0]
	for i, t := range p.values {
		var c *column
		if i < len(known) && known[i].name == t.column {
			c = known[i]
		} else if c = s.columnNamed(t.column); c == nil || c.name != t.column {
			return false
		}
		p.columns, p.gaps, done = append(p.columns, c), append(p.gaps, line[done:t.at]), t.at+len(t.text)
	}
	p.gaps = append(p.gaps, line[done:])
	return true
}

// match takes the values of a line, and reports whether it has the pattern.
func (p *pattern) match(line string) (matches bool) {
	for i := range p.values {
		t := &p.values[i]
		if line, matches = strings.CutPrefix(line, p.gaps[i]); !matches || line == "" || line[0] <= ' ' {
			return false
		}
		if (isPunctuation(line[0]) || isPunctuation(t.text[0])) && line[0] != t.text[0] {
			return false
		}
		n := tokenEnd(line, 0)
		t.text, line = line[:n], line[n:]
	}
	return p.gaps != nil && line == p.gaps[len(p.values)]
}

// familiar reports whether observeObject would learn nothing from a value. It changes nothing but v.
func (s *survey) familiar(c *column, t *token, v *value) bool {
	if t.nested && t.isNumber() {
		return t.numberTraits(v)&^c.within[t.key] == 0 && (c.has(roundedWithin) || !c.roundsWithin(t.key))
	}
	if !t.nested && c.has(bare) && c.values > firstExamples && (c.typ.name == "BIGINT" || c.typ.name == "DOUBLE") && s.Null == nil && isPlain(t.text) {
		return true
	}
	shown, cell, isCell := t.shows(c, v)
	if shown&^c.seen != 0 || !isCell {
		return shown&^c.seen == 0
	}
	if absent := s.absence(cell); absent != 0 {
		return c.has(absent)
	}
	return c.values > firstExamples && v.parse(c.spelling, trim(cell)) && c.typ.holds(v) && v.traits&^c.seen == 0
}
