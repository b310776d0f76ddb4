package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// class is a family of types that take the same operators.
type class string

// sqlType describes the values that columns of one type are given.
type sqlType struct {
	name  string
	class class
	// tame values seldom overflow and are of one width in a kernel. The wild ones are the extremes.
	tame, wild []string
	// nth is a format for value number n, of which there are room, in ascending order.
	nth  string
	room int
}

// literals quotes each word. An underscore stands for a space.
func literals(words string) []string {
	return each.Of(strings.Fields(words), func(word string) string { return sqltext.Text(strings.ReplaceAll(word, "_", " ")) })
}

func integer(name, wild, nth string, room int) sqlType {
	tame := "1 2 3 7 10 11"
	if name[0] != 'U' {
		tame += " -1 -3 -10"
	}
	return sqlType{name, "int", literals(tame), literals("0 " + wild), nth, room}
}

func decimal(precision, scale int, nth string, room int) sqlType {
	greatest := strings.Repeat("9", precision-scale) + "." + strings.Repeat("9", scale)
	least := "0." + strings.Repeat("0", max(scale-1, 0)) + "1"
	return sqlType{
		fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), "dec", literals("0.5 1 1.5 -1.5 2.5 -2.5 7.25 -9.95 10"),
		literals(fmt.Sprintf("0 %s -%[1]s %s -%[2]s", greatest, least)), nth, room,
	}
}

const (
	plenty  = 1 << 20
	floats  = "0.5 1 -1 1.5 -2.5 0.1 3.5 100.125 -0.001 0 -0.0"
	moments = "2024-02-29_23:59:59.999999 1969-12-20_00:00:00.5 2021-01-03_12:30:00 2000-01-01 1999-12-31_23:00:01 2024-03-31_01:30:00"
	epochs  = "1970-01-01 1969-12-31_23:59:59.999999 infinity -infinity "
)

var sqlTypes = []sqlType{
	{"BOOLEAN", "bool", literals("false true"), nil, "%s > 0", 2},
	integer("TINYINT", "127 -128", "%s - 100", 200),
	integer("SMALLINT", "32767 -32768 256", "%s - 300", 30000),
	integer("INTEGER", "2147483647 -2147483648 46341 65536 16777217", "%s + 1000000000", plenty),
	integer("BIGINT", "9223372036854775807 -9223372036854775808 3037000500 9007199254740993 -4294967296", "%s * 1000003 + 5000000000", plenty),
	integer("UTINYINT", "255 128", "%s", 256),
	integer("USMALLINT", "65535 32768", "%s", 65536),
	integer("UINTEGER", "4294967295 2147483648", "%s * 3", plenty),
	integer("UBIGINT", "18446744073709551615 9223372036854775808 4294967296", "%s::HUGEINT + 18446744073000000000", plenty),
	decimal(4, 2, "%s * 0.01 - 20", 9000),
	decimal(9, 3, "%s * 0.125 - 50", plenty),
	decimal(18, 4, "%s * 1.0001 + 1000000", plenty),
	decimal(38, 0, "%s::HUGEINT * 100000000000000000003 + 10000000000000000000", plenty),
	decimal(38, 10, "%s * 0.37 + 1", plenty),
	{"FLOAT", "float", literals(floats), literals("nan inf -inf 3.4e38 -3.4e38 1e-45 16777216"), "%s / 8 - 20", plenty},
	{"DOUBLE", "float", literals(floats), literals("nan -nan inf -inf 1e308 -1e308 -1e-310 9007199254740992 2147483647.5"), "%s * 0.1e0 - 3", plenty},
	{"DOUBLE", "float", literals("1000000001 1000000002 1000000003.5"), literals("1e15 -1e-15 1e100 0.49999999999999994"), "%s * 0.01e0 + 1e9", plenty},
	{
		"DATE", "date", literals("2024-02-29 2023-12-31 2021-01-03 2000-01-31 1969-12-31 1970-01-01 1900-03-01 2024-12-30"),
		literals("infinity -infinity 0001-01-01 -0044-03-15 5877641-07-11 294247-01-10"), "DATE '1968-11-20' + (%s * 3)::INTEGER", plenty,
	},
	{
		"TIMESTAMP", "stamp", literals(moments), literals(epochs + "294247-01-10 0001-01-01 -0044-03-15_11:00:00"),
		"make_timestamp(%s * 40000000007 + 900000000000000)", plenty,
	},
	{"TIMESTAMPTZ", "other", literals(moments), literals(epochs + "0001-01-01"), "make_timestamp(%s * 3600000001 + 900000000000000)", plenty},
	{"TIMESTAMP_NS", "other", literals(moments), literals(epochs + "2262-04-11 1677-09-22 1970-01-01_00:00:00.000000001"), "make_timestamp_ns(%s * 1001 + 900000000000000000)", plenty},
	{"TIME", "other", literals("01:00:00 12:30:00.5 23:59:59.999999"), literals("00:00:00 00:00:00.000001 24:00:00"), "TIME '01:00' + to_microseconds(%s * 70001)", plenty},
	{
		"UUID", "other", literals("12345678-9abc-def0-1234-56789abcdef0 12345678-9abc-def0-f234-56789abcdef0 f2345678-9abc-def0-1234-56789abcdef0"),
		literals("00000000-0000-0000-0000-000000000000 ffffffff-ffff-ffff-ffff-ffffffffffff 80000000-0000-0000-0000-000000000000 7fffffff-ffff-ffff-ffff-ffffffffffff"),
		"printf('%%08x-0000-4000-8000-00000000002a', %s * 4001)", plenty,
	},
	{"BLOB", "other", literals(`a ab \x00 a\x00 \xFF\xFE \x80`), []string{"''", `repeat('\xFF', 40)`}, `concat('\xC3', 1000000 + %s)`, plenty},
	{
		"VARCHAR", "text", append(literals("a ab Ab b abc ba 12 -7 a%b é a_key_of_13_by a_key_of_13_bz"), "''", "'a_b'"),
		append(literals("日本語 ÀÉß 🦆a _a_ NULL a'b a\\b 1.5e3 2024-02-29"), "concat('a', chr(0))", "repeat('ab', 300)", "concat(repeat('ab', 300), 'é')"),
		"concat('a', 1000000 + %s)", plenty,
	},
	{"VARCHAR", "text", literals("A N R"), []string{"''", "'ñ'"}, "concat('é long shared prefix ', 1000000 + %s, 'b')", plenty},
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func chance(r *rand.Rand, percent int) bool { return r.IntN(100) < percent }
