// Package layout finds the parts of a Parquet file: the schema, row groups and column chunks in
// its footer, and the pages of a chunk, decompressed but still encoded.
//
// Errors describe damage, unless they match errors.ErrUnsupported or come from the file system.
package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerSize    = 8 // the footer's length and the magic

	maxFooterBytes = 1 << 30
	maxGroupRows   = 1 << 40
)

// Absent stands for a number that the footer leaves out.
const Absent = -1

// unsupported is a feature of a sound file that this package does not read.
type unsupported string

func (u unsupported) Error() string      { return string(u) }
func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

const errEncrypted = unsupported("the file is encrypted")

// Footer describes a file.
type Footer struct {
	// Fields are the top-level columns.
	Fields []Field
	// Groups leaves out row groups with no rows.
	Groups []Group
	// Writer is the program that says it wrote the file.
	Writer string
}

// Annotation is the number of a member of Parquet's LogicalType union, or zero.
type Annotation int16

// The annotations that decide a column's type in DuckDB. For others it goes by Field.Converted.
const (
	Time      Annotation = 7
	Timestamp Annotation = 8
	Unknown   Annotation = 11
	UUID      Annotation = 14
	Float16   Annotation = 15
)

// Unit is the number of a member of Parquet's TimeUnit union.
type Unit int16

// The units of times and timestamps.
const (
	Millis Unit = 1
	Micros Unit = 2
	Nanos  Unit = 3
)

// Field is an element of the schema. Its numbers may be Absent.
type Field struct {
	Name string
	// Leaf is the position of the field's chunk in each row group, if the field is Flat.
	Leaf       int
	Repetition format.FieldRepetitionType
	Physical   format.Type
	Length     int // of a FIXED_LEN_BYTE_ARRAY
	Converted  deprecated.ConvertedType
	Annotation Annotation

	Precision, Scale int  // of a decimal
	Unit             Unit // of a time or timestamp
	UTC              bool // of a time or timestamp

	children int
}

// Flat reports whether the field has at most one value, of a physical type, in each row.
func (f *Field) Flat() bool {
	return !f.inner() && (f.Repetition == format.Required || f.Repetition == format.Optional)
}

func (f *Field) inner() bool { return f.children > 0 || f.Physical == Absent }

// Group is a row group.
type Group struct {
	Ordinal int // among all of the file's row groups
	Rows    int64
	Chunks  []Chunk
}

// Chunk is one column of one row group.
type Chunk struct {
	// NoNaN says that the writer has counted NaNs, and found none.
	NoNaN bool
	Codec format.CompressionCodec
	// Encodings has bit e set for each encoding e that the pages use, and bit 31 for later ones.
	Encodings uint32
	// Elsewhere says that the pages are in another file.
	Elsewhere bool
	// Nulls may be Absent.
	Nulls int64
	// Min and Max are plain values, or nil. With SignedOrder they are from the deprecated fields,
	// which writers filled by comparing integers, and each byte of an array, as signed.
	Min, Max    []byte
	SignedOrder bool

	values, start, size, expandedSize int64
}

// ReadFooter reads the footer of a file of the given size.
func ReadFooter(file io.ReaderAt, size int64) (*Footer, error) {
	if size == 0 {
		return nil, errors.New("the file is empty")
	}
	room := size - int64(len(magic)) - trailerSize
	if room < 0 {
		return nil, fmt.Errorf("%d bytes are too few for a Parquet file", size)
	}
	var trailer [trailerSize]byte
	if err := readAt(file, trailer[:], size-trailerSize); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(trailer[4:]) != magic:
		return nil, errors.New("the file does not end with " + magic + ": it is truncated, or not Parquet")
	case length > min(room, maxFooterBytes):
		return nil, fmt.Errorf("the footer claims %d bytes in a file of %d", length, size)
	}
	data := make([]byte, length)
	if err := readAt(file, data, size-trailerSize-length); err != nil {
		return nil, err
	}
	return parseFooter(data)
}

func readAt(file io.ReaderAt, dst []byte, offset int64) error {
	n, err := file.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the file ends early, at byte %d", offset+int64(n))
	}
	return err
}

func parseFooter(data []byte) (*Footer, error) {
	var (
		w         walker
		schema    []Field
		footer    Footer
		hasGroups bool
		rows      int64
	)
	w.reset(data)
	for id := range w.fields() {
		switch id {
		case 2:
			for range w.items() {
				schema = append(schema, w.schemaElement())
			}
		case 3:
			rows = w.integer()
		case 4:
			hasGroups = true
			chunks := 0
			for ordinal := range w.items() {
				group := w.rowGroup(ordinal, chunks)
				if chunks = len(group.Chunks); group.Rows != 0 {
					footer.Groups = append(footer.Groups, group)
				}
			}
		case 6:
			footer.Writer = string(w.bytes())
		case 8:
			w.fail(errEncrypted)
		}
	}
	switch {
	case errors.Is(w.err, errEncrypted):
		return nil, errEncrypted
	case w.err != nil:
		return nil, fmt.Errorf("footer: %w", w.err)
	case !hasGroups:
		return nil, errors.New("the footer has no list of row groups")
	}
	leaves, err := footer.findFields(schema)
	if err != nil {
		return nil, err
	}
	return &footer, footer.checkGroups(leaves, rows)
}

// findFields takes the root's children from a schema in depth-first order, and counts the leaves.
func (f *Footer) findFields(schema []Field) (leaves int, err error) {
	if len(schema) == 0 || schema[0].children <= 0 {
		return 0, errors.New("the schema has no columns")
	}
	pending := 0 // descendants of the last top-level field that are still to come
	for _, element := range schema[1:] {
		if pending == 0 {
			element.Leaf = leaves
			f.Fields = append(f.Fields, element)
		} else {
			pending--
		}
		if element.inner() {
			pending += max(element.children, 0)
		} else {
			leaves++
		}
	}
	if pending != 0 || len(f.Fields) != schema[0].children {
		return 0, errors.New("the schema's elements do not form a tree")
	}
	return leaves, nil
}

// checkGroups verifies row counts, since a query that reads no column has nothing else to go by.
func (f *Footer) checkGroups(leaves int, fileRows int64) error {
	var rows int64
	for _, group := range f.Groups {
		if len(group.Chunks) != leaves {
			return fmt.Errorf("row group %d has %d columns, and the schema %d", group.Ordinal, len(group.Chunks), leaves)
		}
		if group.Rows < 0 || group.Rows > maxGroupRows {
			return fmt.Errorf("row group %d claims %d rows", group.Ordinal, group.Rows)
		}
		for i := range f.Fields {
			if field := &f.Fields[i]; field.Flat() && group.Chunks[field.Leaf].values != group.Rows {
				return fmt.Errorf("row group %d claims %d rows, and its column %q %d",
					group.Ordinal, group.Rows, field.Name, group.Chunks[field.Leaf].values)
			}
		}
		rows += group.Rows
	}
	// Some writers leave the file's own count at zero.
	if fileRows > rows {
		return fmt.Errorf("the footer claims %d rows, and its row groups hold %d", fileRows, rows)
	}
	return nil
}

// The field numbers below are those of the structs of the same names in parquet.thrift.

func (w *walker) schemaElement() Field {
	f := Field{Physical: Absent, Length: Absent, Converted: Absent, Precision: Absent, Scale: Absent}
	named := false
	for id := range w.fields() {
		switch id {
		case 1:
			f.Physical = format.Type(w.int32())
		case 2:
			f.Length = int(w.int32())
		case 3:
			f.Repetition = format.FieldRepetitionType(w.int32())
		case 4:
			f.Name, named = string(w.bytes()), true
		case 5:
			f.children = int(w.int32())
		case 6:
			f.Converted = deprecated.ConvertedType(w.int32())
		case 7:
			f.Scale = int(w.int32())
		case 8:
			f.Precision = int(w.int32())
		case 10:
			for member := range w.fields() {
				if f.Annotation = Annotation(member); f.Annotation == Timestamp || f.Annotation == Time {
					w.timestampType(&f)
				}
			}
		}
	}
	if !named {
		w.fail(errors.New("a schema element has no name"))
	}
	return f
}

// timestampType also reads a TimeType, which has the same fields.
func (w *walker) timestampType(f *Field) {
	for id := range w.fields() {
		switch id {
		case 1:
			f.UTC = w.boolean()
		case 2:
			for member := range w.fields() {
				f.Unit = Unit(member)
			}
		}
	}
}

func (w *walker) rowGroup(ordinal, likelyChunks int) Group {
	g := Group{Ordinal: ordinal, Rows: Absent, Chunks: make([]Chunk, 0, likelyChunks)}
	for id := range w.fields() {
		switch id {
		case 1:
			for range w.items() {
				g.Chunks = append(g.Chunks, w.columnChunk())
			}
		case 3:
			g.Rows = w.integer()
		}
	}
	if g.Rows == Absent {
		w.fail(fmt.Errorf("row group %d has no row count", ordinal))
	}
	return g
}

func (w *walker) columnChunk() Chunk {
	c := Chunk{Nulls: Absent, values: Absent}
	for id := range w.fields() {
		switch id {
		case 1:
			c.Elsewhere = true
		case 3:
			w.columnMetaData(&c)
		case 8, 9:
			w.fail(errEncrypted)
		}
	}
	if c.values == Absent {
		w.fail(errors.New("a column chunk has no metadata"))
	}
	return c
}

func (w *walker) columnMetaData(c *Chunk) {
	var dictionary int64
	for id := range w.fields() {
		switch id {
		case 2:
			for range w.items() {
				c.Encodings |= 1 << min(uint32(w.int32()), 31)
			}
		case 4:
			c.Codec = format.CompressionCodec(w.int32())
		case 5:
			c.values = w.integer()
		case 6:
			c.expandedSize = w.integer()
		case 7:
			c.size = w.integer()
		case 9:
			c.start = w.integer()
		case 11:
			dictionary = w.integer()
		case 12:
			w.statistics(c)
		}
	}
	// Some writers give zero to say that there is no dictionary.
	if dictionary >= int64(len(magic)) {
		c.start = dictionary
	}
}

func (w *walker) statistics(c *Chunk) {
	var oldMin, oldMax []byte
	exact := true
	for id := range w.fields() {
		switch id {
		case 1:
			oldMax = w.bytes()
		case 2:
			oldMin = w.bytes()
		case 3:
			c.Nulls = w.integer()
		case 5:
			c.Max = w.bytes()
		case 6:
			c.Min = w.bytes()
		case 7, 8:
			exact = w.boolean() && exact
		case 9:
			c.NoNaN = w.integer() == 0
		}
	}
	switch {
	case !exact:
		c.Min, c.Max = nil, nil
	case c.Min == nil || c.Max == nil:
		c.Min, c.Max, c.SignedOrder = oldMin, oldMax, true
	}
}
