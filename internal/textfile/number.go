package textfile

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// doubleDigits is how many digits any DOUBLE keeps.
const doubleDigits = 15

// isPlain reports whether a cell is a positive integer with no trait, as most numbers are.
func isPlain(cell string) bool {
	for i := range len(cell) {
		if !isDigit(cell[i]) {
			return false
		}
	}
	return len(cell) <= doubleDigits && cell[0] != '0'
}

// parseNumber reads a number with a decimal mark. The other mark separates thousands, as may spaces and
// apostrophes. Groups of two before the last are the Indian lakh and crore.
func (v *value) parseNumber(cell string, mark byte) bool {
	if isPlain(cell) {
		v.text, v.whole = append(v.text, cell...), len(cell)
		return true
	}
	s := v.parseSign(cell)
	if s == "" || s[0] > '9' {
		v.text, v.traits = append(v.text, s...), v.traits|fraction|notFinite|code
		return strings.EqualFold(s, "nan") || strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity")
	}
	var mantissa uint64 // if it has at most 19 digits
	var digits, leading, trailing, run, groups, exponent int
	whole := -1
scan:
	for i, r := range s {
		switch {
		case r >= '0' && r <= '9':
			v.text, mantissa, digits, run = append(v.text, byte(r)), 10*mantissa+uint64(r-'0'), digits+1, run+1
			leading, trailing = leading+count(mantissa == 0), (trailing+1)*count(r == '0')
		case r == rune(mark) && whole < 0 && (groups == 0 || run == 3):
			v.text, whole, v.traits = append(v.text, '.'), digits, v.traits|fraction|particular
		case (r == 'e' || r == 'E') && groups == 0:
			var err error
			if exponent, err = strconv.Atoi(s[i+1:]); err != nil || len(s)-i > 6 {
				return false
			}
			v.text, v.traits = append(v.text, s[i:]...), v.traits|fraction
			break scan
		case whole < 0 && s[0] != '0' && strings.ContainsRune(".,' ’\u00a0\u202f", r) && r != rune(mark) &&
			(run == 3 || run == 2 && r == ',' || groups == 0 && run > 0 && run < 3):
			groups, run, v.traits = groups+1, 0, v.traits|grouped|particular.when(r == '.' || r == ',')
		default:
			return false
		}
	}
	if digits == 0 || whole < 0 && groups > 0 && run != 3 {
		return false
	}
	if whole < 0 {
		whole = digits
	}
	integer := v.traits&fraction == 0
	v.traits |= leadingZero.when(s[0] == '0' && whole > 1) | negativeZero.when(leading == digits && v.text[0] == '-')
	if integer && len(v.text) != len(cell) || cell[len(cell)-1] == '-' {
		points := strings.Contains(s, ".")
		v.traits |= pointed.when(integer && points && groups == 1) | code.when(integer && (cell[0] == '(' || cell[len(cell)-1] == '-' || groups == 3 && points ||
			groups > 1 && digits == 3*groups+3 && !strings.Contains(s, ",")))
	}
	if leading < digits {
		v.whole, v.scale = max(0, whole-leading+exponent), max(0, digits-whole-trailing-exponent)
	}
	if n := digits - leading; (n > doubleDigits || exponent < -99 || exponent > 99) && (n > 18 || !nearDouble(mantissa, digits-whole-exponent)) {
		v.traits |= inexact.when(!printsAs(v.text, 64))
	}
	return true
}

// parseSign returns a number without its sign.
func (v *value) parseSign(s string) (rest string) {
	switch last := len(s) - 1; {
	case s[0] == '+':
		v.traits |= plus
		return s[1:]
	case s[0] == '-':
		rest = s[1:]
	case s[0] == '(' && s[last] == ')':
		rest = s[1:last]
	case s[last] == '-':
		rest = s[:last]
	case strings.HasPrefix(s, "−"):
		rest = s[len("−"):]
	default:
		return s
	}
	v.text = append(v.text, '-')
	return rest
}

// printsAs reports whether a number is how some program prints a floating-point one of so many bits: in the
// fewest digits, or in as many as it has.
func printsAs(number []byte, bits int) bool {
	significant := func(number []byte) []byte {
		mantissa, _, _ := bytes.Cut(bytes.ToLower(number), []byte("e"))
		return bytes.Trim(bytes.ReplaceAll(mantissa, []byte("."), nil), "-0")
	}
	f, err := strconv.ParseFloat(string(number), bits)
	digits := significant(number)
	printed := func(precision int) bool {
		return bytes.Equal(digits, significant(strconv.AppendFloat(nil, f, 'e', precision, bits)))
	}
	return err == nil && (f-f != 0 || printed(-1) || printed(len(digits)-1))
}

// nearDouble is a quick form of printsAs for mantissa / 10^scale, which may fail where that does not. It
// finds a DOUBLE within half a unit of the last digit. Powers of ten are exact up to the 22nd.
func nearDouble(mantissa uint64, scale int) bool {
	high, power := float64(mantissa), math.Pow10(scale)
	residue := func(f float64) float64 { return math.FMA(-f, power, high) + float64(int64(mantissa-uint64(high))) }
	f := high / power
	return scale >= 0 && scale <= 22 && math.Abs(residue(f+residue(f)/power)) < 0.499
}
