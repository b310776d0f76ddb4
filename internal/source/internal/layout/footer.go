// Package layout finds the parts of a Parquet file: the schema, row groups and column chunks in
// its footer, and the pages of a chunk, decompressed but still encoded.
//
// Errors describe damage, unless they match errors.ErrUnsupported or come from the file system.
package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerSize    = 8 // the footer's length and the magic

	// maxFooterBytes is room for about two million column chunks.
	maxFooterBytes = 256 << 20
	// maxNesting is a little more than DuckDB reads.
	maxNesting   = 512
	maxGroupRows = 1 << 40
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
	// elements are all of the schema's but its root, each before its members.
	elements []Field
	// Groups leaves out row groups with no rows.
	Groups []Group
	// Schema is a hash of all the schema, nested fields too.
	Schema uint64
	// Writer is the program that says it wrote the file.
	Writer string
	// Geospatial says that the file has GeoParquet's metadata, which makes geometries of some byte arrays.
	Geospatial bool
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
	ID   int64 // the field id, or Absent
	// Leaf is the position of the field's chunk in each row group, if the field is Flat.
	Leaf int
	// Defined and Repeats are its greatest levels of definition and of repetition.
	Defined, Repeats int
	Repetition       format.FieldRepetitionType
	Physical         format.Type
	Length           int // of a FIXED_LEN_BYTE_ARRAY
	Converted        deprecated.ConvertedType
	Annotation       Annotation

	Precision, Scale int  // of a decimal
	Unit             Unit // of a time or timestamp
	UTC              bool // of a time or timestamp

	children int
	// at is its place among the elements, and end that of the first which is not within it.
	at, end int
}

// Flat reports whether the field has at most one value, of a physical type, wherever its parent has one.
func (f *Field) Flat() bool {
	return !f.inner() && (f.Repetition == format.Required || f.Repetition == format.Optional)
}

func (f *Field) inner() bool { return f.children > 0 || f.Physical == Absent }

// Group is a row group.
type Group struct {
	Ordinal int // among all of the file's row groups
	Rows    int64
	Chunks  []Chunk
	// SortedOn is the chunk that the writer says it has sorted by first, or Absent.
	SortedOn int
}

// Chunk is one column of one row group.
type Chunk struct {
	// Start and Size are where the footer says that the pages are.
	Start, Size int64
	// NoNaN says that the writer has counted NaNs, and found none.
	NoNaN bool
	Codec format.CompressionCodec
	// Encodings has bit e set for each encoding e that the pages use, and bit 31 for later ones.
	Encodings uint32
	// Elsewhere says that the pages are in another file.
	Elsewhere bool
	// Nulls may be Absent.
	Nulls int64
	// Distinct is the number of distinct values, or 0 if the writer has not counted them.
	Distinct int64
	// Min and Max are plain values, or nil. With SignedOrder they are from the deprecated fields,
	// which writers filled by comparing integers, and each byte of an array, as signed.
	Min, Max    []byte
	SignedOrder bool

	// Values counts the levels, which are as many as the rows unless the column is repeated.
	Values int64
	// ExpandedSize is that of the pages once they are decompressed.
	ExpandedSize int64
	// dataEncodings is Encodings for the data pages alone, if the writer has counted them.
	dataEncodings uint32
	// verified is set, atomically, once no page has been found to fail its checksum.
	verified uint32
}

// Coded reports whether all of the values are in a dictionary, as far as the footer tells.
func (c *Chunk) Coded() bool {
	const oldCodes, codes = 1 << 2, 1 << format.RLEDictionary
	const levels = 1<<format.RLE | 1<<4
	used := c.dataEncodings
	if used == 0 {
		// Beside the newer codes, PLAIN is also the dictionary's own encoding.
		if used = c.Encodings &^ levels; used&codes != 0 {
			used &^= 1 << format.Plain
		}
	}
	return used != 0 && used&^(oldCodes|codes) == 0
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
	case length > room:
		return nil, fmt.Errorf("the footer claims %d bytes in a file of %d", length, size)
	case length > maxFooterBytes:
		return nil, unsupported(fmt.Sprintf("the footer is larger than %d MiB", maxFooterBytes>>20))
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
	w.Reset(data)
	for id := range w.Fields() {
		switch id {
		case 2:
			for range w.Items() {
				schema = append(schema, w.schemaElement())
			}
		case 3:
			rows = w.Integer()
		case 4:
			hasGroups = true
			chunks := 0
			for ordinal := range w.Items() {
				group := w.rowGroup(ordinal, chunks)
				if chunks = len(group.Chunks); group.Rows != 0 {
					footer.Groups = append(footer.Groups, group)
				}
			}
		case 5:
			for range w.Items() {
				for id := range w.Fields() {
					if id == 1 && string(w.Bytes()) == "geo" {
						footer.Geospatial = true
					}
				}
			}
		case 6:
			footer.Writer = string(w.Bytes())
		case 8:
			w.Fail(errEncrypted)
		}
	}
	switch {
	case errors.Is(w.Err, errEncrypted):
		return nil, errEncrypted
	case w.Err != nil:
		return nil, fmt.Errorf("footer: %w", w.Err)
	case !hasGroups:
		return nil, errors.New("the footer has no list of row groups")
	}
	for _, element := range schema {
		footer.Schema = 31*footer.Schema + maphash.Comparable(schemaSeed, element)
	}
	leaves, err := footer.findFields(schema)
	if err != nil {
		return nil, err
	}
	return &footer, footer.checkGroups(leaves, rows)
}

var schemaSeed = maphash.MakeSeed()

// findFields takes the root's children from a schema in depth-first order, and counts the leaves.
func (f *Footer) findFields(schema []Field) (leaves int, err error) {
	if len(schema) == 0 || schema[0].children <= 0 {
		return 0, errors.New("the schema has no columns")
	}
	type open struct {
		*Field
		left int // its children that are still to come
	}
	var pending []open
	f.elements = schema[1:]
	for at := range f.elements {
		element := &f.elements[at]
		if last := len(pending) - 1; last >= 0 {
			element.Defined, element.Repeats = pending[last].Defined, pending[last].Repeats
			pending[last].left--
		}
		if element.Repetition == format.Repeated {
			element.Repeats++
		}
		if element.Repetition != format.Required {
			element.Defined++
		}
		if element.at, element.Leaf = at, leaves; !element.inner() {
			leaves++
		}
		if pending = append(pending, open{element, max(element.children, 0)}); len(pending) > maxNesting {
			return 0, fmt.Errorf("the schema nests more than %d deep", maxNesting)
		}
		for ; len(pending) > 0 && pending[len(pending)-1].left == 0; pending = pending[:len(pending)-1] {
			if pending[len(pending)-1].end = at + 1; len(pending) == 1 {
				f.Fields = append(f.Fields, *pending[0].Field)
			}
		}
	}
	if len(pending) != 0 || len(f.Fields) != schema[0].children {
		return 0, errors.New("the schema's elements do not form a tree")
	}
	return leaves, nil
}

// Members returns the fields directly within one.
func (f *Footer) Members(of *Field) (members []*Field) {
	for at := of.at + 1; at < of.end; at = f.elements[at].end {
		members = append(members, &f.elements[at])
	}
	return members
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
			if field := &f.Fields[i]; field.Flat() && group.Chunks[field.Leaf].Values != group.Rows {
				return fmt.Errorf("row group %d claims %d rows, and its column %q %d",
					group.Ordinal, group.Rows, field.Name, group.Chunks[field.Leaf].Values)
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
