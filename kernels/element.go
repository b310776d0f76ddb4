package kernels

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// element writes the loads of one value: a row's in a column, or an entry's in a look-up's table.
// Each load adds the arguments that it needs.
type element struct {
	// pointer adds an argument that points to an array of the Column, and returns it.
	pointer func(name, ctype string, address func(Column) uint64) string
	// name is for the argument that points to the Data, and index says where the value is.
	name, index string
}

func (x element) data(ctype string) string {
	return x.pointer(x.name, ctype, func(c Column) uint64 { return c.Data })
}

// number loads so many bytes of the Data, as a C++ type of the family "i", "u" or "f".
func (x element) number(family string, width int) string {
	return fmt.Sprintf("load(%s + %s)", x.data(fmt.Sprint(family, 8*width)), x.index)
}

// valid loads the byte of the Valid array.
func (x element) valid(name string) string {
	return fmt.Sprintf("load(%s + %s)", x.pointer(name, "u8", func(c Column) uint64 { return c.Valid }), x.index)
}

// load loads a value that is stored whole. The width of text is that of its entry's number.
func (x element) load(t plan.Type, width int) string {
	switch {
	case t.Textual():
		return fmt.Sprintf("load_text(%s, %s, %s)", x.pointer("offsets", "u32", func(c Column) uint64 { return c.Offsets }),
			x.pointer("bytes", "u8", func(c Column) uint64 { return c.Bytes }), x.number("u", width))
	case t.Floating():
		return x.number("f", width)
	case width == 16:
		return fmt.Sprintf("load_wide(%s, %s)", x.data("u64"), x.index)
	case t.Unsigned():
		return x.number("u", width)
	}
	return x.number("i", width)
}
