package textfile

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	varchar  = "VARCHAR"
	anyScale = 1 << 20
)

// cellType is a type whose values are ours to parse. The zero value stands for text.
type cellType struct {
	name, kind string
	scale      int      // the digits that it keeps after the point
	refuses    traits   // those of cells that it would alter
	limits     []string // the largest integer parts, above zero and below
	single     bool     // it rounds to 32 bits
}

func (t *cellType) holds(v *value) bool {
	if t.name == "" || v.traits&t.refuses != 0 || v.scale > t.scale || t.single && !printsAs(v.text, 32) {
		return t.name == ""
	} else if t.limits == nil {
		return true
	}
	limit := t.limits[count(v.text[0] == '-')]
	if v.whole != len(limit) {
		return v.whole < len(limit)
	}
	digits := bytes.TrimLeft(v.text, "-0")
	return string(digits[:min(v.whole, len(digits))]) <= limit
}

var (
	integerBits = map[string]uint{"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
	decimalType = regexp.MustCompile(`^DECIMAL\((\d+),(\d+)\)$`)
	timeScales  = map[string]int{"DATE": 0, "TIME": 6, "TIME_NS": 9, "TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP": 6, "TIMESTAMP_NS": 9, "TIMESTAMP WITH TIME ZONE": 6, "TIMESTAMPTZ": 6, "TIMESTAMPTZ_NS": 9}
)

// cellTypeOf describes one of DuckDB's types, which has no kind unless we parse its values.
func cellTypeOf(name string) cellType {
	t := cellType{name: name, kind: numbers, refuses: leadingZero | notFinite}
	decimal, bits, unsigned := decimalType.FindStringSubmatch(name), integerBits[strings.TrimPrefix(name, "U")], strings.HasPrefix(name, "U")
	switch scale, temporal := timeScales[name]; {
	case bits > 0:
		end := new(big.Int).Lsh(big.NewInt(1), bits-uint(count(!unsigned)))
		t.limits = []string{new(big.Int).Sub(end, big.NewInt(1)).String(), []string{end.String(), ""}[count(unsigned)]}
	case decimal != nil:
		digits, _ := strconv.Atoi(decimal[1])
		t.scale, _ = strconv.Atoi(decimal[2])
		t.limits = slices.Repeat([]string{strings.Repeat("9", digits-t.scale)}, 2)
	case name == "DOUBLE", name == "FLOAT":
		t.scale, t.refuses, t.single = anyScale, leadingZero|inexact, name == "FLOAT"
	case temporal:
		t.kind, t.scale = []string{dates, times}[count(name == "TIME" || name == "TIME_NS")], scale
		t.refuses = afterMidnight.when(name == "DATE") | farYear.when(scale == 9)
	case name != "BIGNUM":
		t.kind = []string{"", truths}[count(name == "BOOLEAN")]
	}
	return t
}

func (t cellType) refusing(more traits) cellType {
	t.refuses |= more
	return t
}

// detected are the types that a column may get from its cells, in the order in which they are preferred.
var detected = func() (types []cellType) {
	add := func(refused traits, names ...string) {
		for _, name := range names {
			types = append(types, cellTypeOf(name).refusing(refused|plus))
		}
	}
	add(fraction, "BIGINT", "HUGEINT", "BIGNUM")
	add(timed, "BOOLEAN", "DOUBLE", "DATE")
	add(zoned, "TIME", "TIME_NS", "TIMESTAMP", "TIMESTAMP_NS")
	add(local, "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS")
	for scale := 1; scale <= 38; scale++ {
		add(0, fmt.Sprintf("DECIMAL(38,%d)", scale))
	}
	return types
}()

// typesFor returns those that a column of some kind may have. Its times must all have an offset, or all lack one. A type
// from the options may mix those in the session's time zone, drop leading zeros, and round to floating point.
func (s *survey) typesFor(c *column, kind string) (types []cellType) {
	if t := cellTypeOf(c.want); c.want != "" {
		if c.given {
			t.refuses, t.single = t.refuses&^(leadingZero|inexact), false
		}
		types = []cellType{t.refusing(zoned), t.refusing(local.when(!c.given || !strings.Contains(c.want, "Z")))}
	}
	if c.want == "" || !c.given && s.target.Retype {
		types = append(types, detected...)
	}
	return slices.DeleteFunc(types, func(t cellType) bool { return t.kind != kind })
}
