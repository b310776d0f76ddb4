package exact

import (
	"fmt"
	"strings"
)

// A double is its mantissa, an integer of at most 62 bits, times a power of two that its bucket gives. Rows that are
// grouped by their buckets therefore add as integers. A bucket spans 8 binary exponents, so a column has few.
// The specials have the buckets from firstSpecial on, and a mantissa of 1, which counts them.
const firstSpecial = 1000

// Bucket returns the SQL for the bucket of a DOUBLE. The mantissa has a spare bit at each end for the error of log2.
func Bucket(x string) string {
	return fmt.Sprintf("CASE WHEN %[1]s = 0 THEN 0 WHEN isfinite(%[1]s) THEN CAST(floor(log2(abs(%[1]s)) / 8) AS INTEGER) "+
		"WHEN isnan(%[1]s) THEN %[2]d + 2 WHEN %[1]s > 0 THEN %[2]d + 1 WHEN %[1]s < 0 THEN %[2]d END", x, firstSpecial)
}

// Mantissa returns the SQL for the mantissa of a DOUBLE in a bucket. One power of two could overflow, so it has two.
func Mantissa(x, bucket string) string {
	return fmt.Sprintf("CASE WHEN %[2]s >= %[3]d THEN 1 ELSE CAST(%[1]s * pow(2, -4 * %[2]s) * pow(2, 53 - 4 * %[2]s) AS BIGINT) END", x, bucket, firstSpecial)
}

// Factor names the columns that hold a double's Bucket and its Mantissa.
type Factor struct{ Bucket, Mantissa string }

// Part is some of a sum, over rows that have the same buckets.
type Part struct {
	// Aggregate is an integer. With Ending after it, it is a term, or NULL.
	Aggregate, Ending string
}

// Parts returns the parts of the sum of one factor, or of the product of two. Products leave out the specials.
func Parts(factors ...Factor) []Part {
	x, y := factors[0], factors[len(factors)-1]
	if len(factors) == 1 {
		return []Part{{"sum(" + x.Mantissa + ")", fmt.Sprintf("CASE WHEN %[1]s < %[2]d THEN 'p' || (8 * %[1]s - 53) ELSE ['%[3]s'][%[1]s - %[2]d + 1] END",
			x.Bucket, firstSpecial, strings.Join(specials[:], "', '"))}}
	}
	// The halves of mantissas multiply within 64 bits.
	const half = 31
	high := func(f Factor) string { return fmt.Sprintf("(%s >> %d)", f.Mantissa, half) }
	low := func(f Factor) string { return fmt.Sprintf("(%s & %d)", f.Mantissa, 1<<half-1) }
	var parts []Part
	for i, product := range []string{low(x) + " * " + low(y), high(x) + " * " + low(y) + " + " + low(x) + " * " + high(y), high(x) + " * " + high(y)} {
		parts = append(parts, Part{"sum(" + product + ")", fmt.Sprintf("CASE WHEN greatest(%[1]s, %[2]s) < %[3]d THEN 'p' || (8 * (%[1]s + %[2]s) - %[4]d) END",
			x.Bucket, y.Bucket, firstSpecial, 106-half*i)})
	}
	return parts
}

// A request is what is asked for, a count and some sums, with the separator between.
const (
	separator   = "|"
	shorten     = "shorten"
	decimalMean = "decimal mean"
)

// Function is the name under which a database has [Evaluate].
type Function string

func (f Function) request(what, count string, sums ...string) string {
	return fmt.Sprintf("%s(concat('%s%s', %s, '%[3]s', %[5]s))", f, what, separator, count, strings.Join(sums, ", '"+separator+"', "))
}

// Total returns the aggregate that adds up a column of sums.
func (f Function) Total(sums string) string {
	return f.request(shorten, "0", "string_agg("+sums+", ' ')")
}

// Statistic returns the SQL for a statistic that Find knows, of at least its least number of rows.
func (f Function) Statistic(name, count string, sums []string) string {
	return "CAST(" + f.request(name, count, sums...) + " AS DOUBLE)"
}

// Mean returns the SQL for the mean of one or more integers or decimals, given their total.
func (f Function) Mean(count, total string) string {
	return f.Statistic(decimalMean, count, []string{total})
}
