package sqltext_test

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func Example() {
	fmt.Println(sqltext.Commas([]string{sqltext.Name(`5" nails`), sqltext.Text("it's"), sqltext.Text("a\x00b")}))
	// Output: "5"" nails", 'it''s', ('a' || chr(0) || 'b')
}

func ExampleSameName() {
	fmt.Println(sqltext.SameName("Price", "PRICE"), sqltext.SameName("É", "é"), sqltext.SameName("\xfe", "\xff"))
	// Output: true false false
}

func ExampleExactPath() {
	fmt.Println(sqltext.ExactPath("what?/[1]*.csv"))
	// Output: what[?]/[[]1][*].csv
}
