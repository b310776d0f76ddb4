package sqltext

import "strconv"

// FileColumn names column number i of a file.
func FileColumn(i int) string { return "f" + strconv.Itoa(i) }

// ColumnName names column number i in the statements that ducksplit writes.
func ColumnName(i int) string { return "c" + strconv.Itoa(i) }

// Numbered returns what name makes of each number below count.
func Numbered(count int, name func(int) string) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name(i)
	}
	return names
}

// SelectList names the expressions c0, c1 and on.
func SelectList(exprs []string) string {
	items := make([]string, len(exprs))
	for i, e := range exprs {
		items[i] = e + " AS " + ColumnName(i)
	}
	return Commas(items)
}

// Input is the name of the relation whose columns an expression's inputs are. Naming it keeps an
// input apart from an output of the same name.
const Input = "t"

// InputName names column number i of the Input.
func InputName(i int) string { return Input + "." + ColumnName(i) }
