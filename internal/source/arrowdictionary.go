package source

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

// arrowDictionary is the values of dictionary arrays, validated and converted once.
type arrowDictionary struct {
	data               arrow.ArrayData
	checked, converted check

	number uint64 // for Column.Dictionary
	width  int    // of a code
	valid  []byte // nil if no entry is NULL
	// There is at least one entry: text, or else size bytes in table.
	text  entryList
	table []byte
	size  int
}

// dictionary returns the validated dictionary of a span.
func (c *arrowColumn) dictionary(span int) (*arrowDictionary, error) {
	data := c.whole(span).Dictionary()
	known, found := c.dictionaries.Load(data)
	if !found {
		known, _ = c.dictionaries.LoadOrStore(data, &arrowDictionary{data: data})
	}
	d := known.(*arrowDictionary)
	return d, d.checked.do(func() error { return safely(func() error { return validateData(data) }) })
}

// entries returns the converted dictionary of a span.
func (c *arrowColumn) entries(span int) (*arrowDictionary, error) {
	d, err := c.dictionary(span)
	if err != nil {
		return nil, err
	}
	return d, d.converted.do(func() error { return d.convert(&c.arrowType, c.indexType.size) })
}

func (d *arrowDictionary) convert(t *arrowType, indexSize int) error {
	n := d.data.Len()
	if n > math.MaxInt32 {
		return unsupported("a dictionary has %d entries", n)
	}
	d.number, d.width, d.size = dictionaries.Add(1), min(codeWidth(n), indexSize), t.sqlType.Size()
	// Every batch may have a small dictionary of its own, so none keeps the buffers that it is built in.
	var text entryList
	var stored, converted buffer.Buffer
	text.reset()
	defer func() {
		d.text = entryList{offsets: slices.Clone(text.offsets), bytes: padded(text.bytes)}
		text.release()
		stored.Release()
		converted.Release()
	}()
	if n == 0 { // every row is NULL
		d.table = padded(make([]byte, d.size))
		return text.addEach(1, nil, func(int) []byte { return nil })
	}
	if d.valid = validity(make([]byte, n), d.data, 0); t.sqlType.Textual() {
		return text.addEach(n, d.valid, textOf(d.data, 0))
	}
	values, size, err := t.values(d.data, 0, n, d.valid, scratch{&stored, &converted})
	d.table, d.size = padded(values), size
	return err
}

func padded(b []byte) []byte { return append(make([]byte, 0, len(b)+buffer.Slack), b...) }

func (d *arrowDictionary) entry(code int) []byte {
	return d.text.bytes[d.text.offsets[code]:d.text.offsets[code+1]]
}
