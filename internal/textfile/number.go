package textfile

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// mark is a decimal mark. The other one then separates thousands, as may spaces and apostrophes.
type mark int

const (
	point mark = iota
	comma
	marks
)

const spacers = " '’\u00a0\u202f"

func (m mark) String() string { return ".,"[m : m+1] }
func (m mark) name() string   { return [marks]string{"point", "comma"}[m] }
func (m mark) other() mark    { return 1 - m }

// magnitude is the pattern of a number without a sign. Groups of two are the Indian lakh and crore.
func (m mark) magnitude() string {
	whole := `\d+|[1-9]\d{0,2}([` + spacers + m.other().String() + `]\d{3})+`
	if m == point {
		whole += `|[1-9]\d?(,\d\d)+,\d{3}`
	}
	return fmt.Sprintf(`((%s)([%s]\d*)?|[%[2]s]\d+)([eE][-+]?\d+)?`, whole, m)
}

func (m mark) pattern() string { return fmt.Sprintf(`[-−]?%s|\(%[1]s\)|%[1]s-`, m.magnitude()) }

var (
	numberPatterns = [marks]*regexp.Regexp{anchored(point.pattern()), anchored(comma.pattern())}
	dateName       = regexp.MustCompile(`(?i)(^|[ _])(date|datum)$`)
	leadingZero    = regexp.MustCompile(`^[-−(]?0\d`)
)

func anchored(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// plain rewrites a number as Go and DuckDB read it.
func (m mark) plain(value string) string {
	if rest, trailing := strings.CutSuffix(value, "-"); trailing {
		value = "-" + rest
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '(' || r == '−':
			return '-'
		case r == rune(m.String()[0]):
			return '.'
		case strings.ContainsRune(spacers+".,)", r):
			return -1
		}
		return r
	}, value)
}

// plainSQL is plain for DuckDB, with only the steps that a column needs.
func (m mark) plainSQL(text string, p *numberProfile) string {
	if p.signed > 0 {
		text = fmt.Sprintf(`translate(regexp_replace(%s, '^(.*)-$', '-\1'), '(−)', '--')`, text)
	}
	if p.spaced > 0 {
		text = fmt.Sprintf("translate(%s, %s, '')", text, literal(spacers))
	}
	if p.has[m.other()] || m == comma { // a later 1.234 would be cast without complaint
		text = fmt.Sprintf("replace(%s, '%s', '')", text, m.other())
	}
	if m == comma {
		text = fmt.Sprintf("replace(%s, ',', '.')", text)
	}
	return text
}

// value is a cell as a number, or 0.
func (m mark) value(cell string) float64 {
	v, err := strconv.ParseFloat(m.plain(trim(cell)), 64)
	if err != nil || math.IsInf(v, 0) || math.IsNaN(v) {
		return 0
	}
	return v
}

// numberShape is the shape of a number, under either decimal mark.
type numberShape struct {
	reads, fraction, has [marks]bool // by mark: it is a number; it is no integer; it contains the mark
	spaced, signed       bool        // it has spacers; it is negative other than by a leading hyphen
	zero, nonFinite      bool
	digits               int
}

func numberShapeOf(key string) (n numberShape) {
	for m := range marks {
		n.reads[m], n.has[m] = numberPatterns[m].MatchString(key), strings.Contains(key, m.String())
		n.fraction[m] = n.has[m] || strings.ContainsAny(key, "eE")
	}
	n.spaced, n.signed = strings.ContainsAny(key, spacers), strings.ContainsAny(key, "(−") || strings.HasSuffix(key, "-")
	n.zero, n.digits = leadingZero.MatchString(key), strings.Count(key, "9")+strings.Count(key, "0")
	return n
}

// numberProfile is what a column's numbers have shown.
type numberProfile struct {
	only                    [marks]sighting // numbers with this decimal mark, and not with the other
	either                  [marks]sighting // those such as 1.234, by the mark that they contain
	fraction, has           [marks]bool
	spaced, signed          int
	nonFinite               int
	zero                    bool
	long                    sighting // integers that a DOUBLE would round
	bits                    int      // of the longest of those, with the sign
	fewestDigits, maxDigits int
}

func (p *numberProfile) add(n *numberShape, value string, at *Note) {
	for m := range marks {
		p.fraction[m], p.has[m] = p.fraction[m] || n.fraction[m], p.has[m] || n.has[m]
		switch {
		case !n.reads[m.other()]:
			p.only[m].add(at)
		case n.reads[m] && n.has[m]:
			p.either[m].add(at)
		}
		if n.digits > 15 && n.reads[m] && !n.fraction[m] {
			p.addLong(m.plain(value), at)
		}
	}
	p.spaced, p.signed, p.nonFinite = p.spaced+count(n.spaced), p.signed+count(n.signed), p.nonFinite+count(n.nonFinite)
	if p.zero = p.zero || n.zero; p.maxDigits == 0 || n.digits < p.fewestDigits {
		p.fewestDigits = n.digits
	}
	p.maxDigits = max(p.maxDigits, n.digits)
}

func (p *numberProfile) addLong(digits string, at *Note) {
	v, _ := new(big.Int).SetString(digits, 10)
	if v.Sign() < 0 {
		v.Not(v)
	}
	if p.bits = max(p.bits, v.BitLen()+1); v.BitLen() > 53 {
		p.long.add(at)
	}
}

// count is 1 for true and 0 for false.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// isCode reports whether values that could be numbers are rather labels: 007, (1), 555 123 456.
func (c *column) isCode() bool {
	p := &c.numbers
	grouped := !p.has[comma] && (p.spaced == c.cells && !p.has[point] || p.only[comma].count == c.cells)
	return p.zero || p.nonFinite == c.cells || p.signed == c.cells && !p.has[point] && !p.has[comma] ||
		grouped && p.fewestDigits == p.maxDigits && p.maxDigits >= 9
}

// shownMarks reports which decimal marks the table's numbers are seen to have.
func (s *survey) shownMarks() (shown [marks]bool) {
	for _, c := range s.columns {
		for m := range marks {
			shown[m] = shown[m] || c.is(number) && !c.isCode() && c.numbers.only[m].count > 0 && c.numbers.only[m.other()].count == 0
		}
	}
	return shown
}

// chooseMark returns a column's decimal mark, or the cell that keeps it from being numbers.
func (s *survey) chooseMark(c *column, shown [marks]bool) (m mark, stray *Note, err error) {
	p := &c.numbers
	switch {
	case s.Decimal != "":
		m = mark(count(s.Decimal == ","))
	case p.only[point].count+p.only[comma].count > 0:
		// Among decimal points and between commas, "1,5" is more likely a list.
		m = mark(count(p.only[comma].count > p.only[point].count && (!s.commas || !shown[point])))
	case p.either[point].count+p.either[comma].count == 0:
		m = mark(count(shown[comma] && !shown[point]))
	case !p.has[comma] && !s.semicolons && !shown[comma], shown[point] && !shown[comma]:
		m = point
	case shown[comma] && !shown[point] && (!s.commas || !p.has[point]):
		m = comma
	default:
		m = mark(count(p.either[point].count == 0))
		at := p.either[m].first.because("the %s may mark decimals or thousands, and no other value tells which", m.name())
		return 0, nil, s.doubt(at.set(OptionDecimal, `to the decimal mark, "." or ","`).fail())
	}
	if wrong := p.only[m.other()]; wrong.count > 0 {
		at := wrong.first.because("this is not a number with a decimal %s, as others are", m.name())
		return 0, new(at.set(OptionDecimal, "to the decimal mark, or mend the file")), nil
	}
	return m, nil, nil
}

// readNumbers types a column of numbers, unless their decimal marks disagree.
func (s *survey) readNumbers(c *column, shown [marks]bool) error {
	p := &c.numbers
	m, stray, err := s.chooseMark(c, shown)
	switch {
	case err != nil:
		return err
	case stray != nil:
		return s.leaveAsText(c, *stray)
	case c.typ != "": // it is given
	case p.fraction[m]:
		if c.typ = "DOUBLE"; p.long.count > 0 {
			s.note(p.long.first.because("the column also has fractions, so it is DOUBLE, which rounds this integer").
				set(OptionColumnType, "to a DECIMAL or VARCHAR to keep its digits"))
		}
	case p.bits > 128:
		c.typ = "BIGNUM"
	case p.bits > 64:
		c.typ = "HUGEINT"
	default:
		c.typ = "BIGINT"
	}
	if g := p.either[m.other()]; s.Decimal == "" && g.count > 0 && p.only[m].count == 0 {
		s.note(g.first.because("the %s was taken to mark thousands, since other columns have a decimal %s", m.other().name(), m.name()).
			set(OptionDecimal, "to overrule that"))
	}
	if c.typ == "BIGINT" && p.fewestDigits == 5 && p.maxDigits == 5 && dateName.MatchString(c.name) {
		s.note(c.byKind[number].first.because("these may be a spreadsheet's days since 1899-12-30, and were read as integers"))
	}
	plain := !p.has[comma] && (m == point || !p.has[point]) && p.spaced+p.signed == 0
	switch {
	case !plain:
		pattern := m.pattern() + `|(?i:-?(nan|inf|infinity))`
		s.convertBy(c, func(text string) string {
			return s.checked(c, text, matches(text, pattern), s.castNumber(c, m.plainSQL(text, p)))
		})
	case isInteger(c.typ) && (s.sampled || p.fraction[m]):
		s.convertBy(c, func(text string) string { return s.castNumber(c, text) })
	default:
		s.convertBy(c, nil)
	}
	return nil
}

func isInteger(typ string) bool {
	return strings.HasSuffix(typ, "INT") || strings.HasSuffix(typ, "INTEGER") || typ == "BIGNUM"
}

// castNumber casts a plain number. DuckDB's cast would round 1.5 to an integer, and drop the zeros of 007.
func (s *survey) castNumber(c *column, text string) string {
	switch {
	case !isInteger(c.typ):
		return cast(text, c.typ)
	case c.given:
		return s.refusing(c, text, matches(text, `-?\d+(\.0*)?`), cast(text, c.typ))
	}
	// Printing it again costs half as much as a pattern.
	return s.checked(c, text, cast("TRY_"+cast(text, c.typ), varchar)+" = "+text, cast(text, c.typ))
}
