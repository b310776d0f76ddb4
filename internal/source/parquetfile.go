package source

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// ParquetFile is the Fragment that a Parquet file holds, under its own names for the columns.
type ParquetFile struct {
	Path string
	// Constants are its hive partitions.
	Constants []Constant
	Private   bool
	// BinaryAsString takes byte arrays with no annotation for text, as the option of read_parquet does.
	BinaryAsString bool
}

// TextCopy is the Fragment of some text files, which are read through a private Parquet copy.
type TextCopy struct {
	ParquetFile
	Texts []string
}

// LakeFile is the Fragment that a lake's data file holds. Its columns are the Fields, whatever the file calls them.
type LakeFile struct {
	Path    string
	Fields  []Field
	Deleted []uint64
}

// Name returns the file's path.
func (f ParquetFile) Name() string { return f.Path }

// Name returns the file's path.
func (f LakeFile) Name() string { return f.Path }

func (f ParquetFile) open() (File, store, error) {
	return openParquet(File{Path: f.Path, Constants: f.Constants, Private: f.Private, BinaryAsString: f.BinaryAsString})
}

func (c TextCopy) open() (File, store, error) {
	return openParquet(File{Path: c.Path, Constants: c.Constants, Private: true, Texts: c.Texts})
}

func (f LakeFile) open() (File, store, error) {
	return openParquet(File{Path: f.Path, Fields: f.Fields, Deleted: f.Deleted})
}

// parquetStore is the store of all three.
type parquetStore struct {
	identity
	footer *layout.Footer
	names  []string       // of footer.Fields, as the table knows them
	byName map[string]int // positions in footer.Fields, by the folded names that DuckDB gives
	// widened holds the types of a lake's columns, which may be wider than the file's.
	widened map[string]plan.Type
	// checksummed reports whether the file's pages may have checksums. Its first call reads the file.
	checksummed func() bool
}

// openParquet completes a description from the file's footer.
func openParquet(f File) (File, store, error) {
	id, file, err := identify(f.Path)
	if err != nil {
		return File{}, nil, err
	}
	defer file.Close()
	if f.Fields == nil { // else it is a lake's, and never written again
		fileversion.AwaitClockTick(id.info)
	}
	p := &parquetStore{identity: id, byName: map[string]int{}}
	if p.footer, err = footerOf(f.Path, file, id.info); err != nil {
		return File{}, nil, err
	}
	f.BinaryAsString = f.BinaryAsString && annotateText(p.footer.Fields)
	f.nameColumns(p.footer.Fields)
	f.Schema = p.footer.Schema
	p.names, p.checksummed, f.Doubtful = f.Columns, sync.OnceValue(p.probeChecksums), p.doubtful()
	for i, name := range distinctNames(p.names) {
		p.byName[sqltext.Fold(name)] = i
	}
	p.widened = make(map[string]plan.Type, len(f.Fields))
	for _, field := range f.Fields {
		p.widened[field.Name] = field.Type
	}
	return f, p, nil
}

// annotateText makes text of the byte arrays that would be blobs, and reports whether there are any.
func annotateText(fields []layout.Field) (found bool) {
	for i := range fields {
		if column, err := newParquetColumn(&fields[i]); err == nil && column.sqlType.Kind == plan.Blob {
			fields[i].Converted, found = deprecated.UTF8, true
		}
	}
	return found
}

// nameColumns names the file's columns, and makes constants of the Fields that it lacks.
func (f *File) nameColumns(stored []layout.Field) {
	f.Stored = each.Of(stored, func(own layout.Field) string { return own.Name })
	if f.Columns = f.Stored; f.Fields == nil {
		return
	}
	f.Columns = sqltext.Numbered(len(stored), func(i int) string { return "\x00" + strconv.Itoa(i) }) // which no column is called
	for _, field := range f.Fields {
		if i := slices.IndexFunc(stored, func(own layout.Field) bool { return own.ID == field.ID }); i >= 0 {
			f.Columns[i] = field.Name
		} else {
			f.Constants = append(f.Constants, field.Constant)
		}
	}
}

func (p *parquetStore) rowGroups() []layout.Group { return p.footer.Groups }

func (p *parquetStore) hold(paged bool) (io.ReaderAt, func(), error) {
	if !paged {
		return nil, func() {}, nil
	}
	file, err := p.open()
	if err != nil {
		return nil, nil, classify(sparsefile.Name(p.path), err)
	}
	return sparsefile.Contents(file), func() { file.Close() }, nil
}

func (p *parquetStore) failure(column string, g *group, cause error) error {
	place := fmt.Sprintf("%s, column %q", sparsefile.Name(p.path), plan.Label(column))
	if g != nil {
		place += fmt.Sprint(", row group ", g.Ordinal)
	}
	return classify(place, cause)
}

// earlyArrow matches the versions of Arrow's writer that could give dictionary-encoded text a count
// of no NULLs, whatever it held.
var earlyArrow = regexp.MustCompile(`^parquet-cpp(-arrow)? version [0-5]\.`)

func (p *parquetStore) doubtful() bool {
	return earlyArrow.MatchString(p.footer.Writer) && slices.ContainsFunc(p.footer.Fields, func(f layout.Field) bool {
		return f.Flat() && f.Physical == format.ByteArray && f.Repetition == format.Optional &&
			slices.ContainsFunc(p.footer.Groups, func(g layout.Group) bool { return g.Chunks[f.Leaf].Nulls == 0 })
	})
}

// field finds a top-level one.
func (p *parquetStore) field(name string) (*layout.Field, error) {
	fields := p.footer.Fields
	found, ok := p.byName[sqltext.Fold(name)]
	if !ok {
		return nil, unsupported("the file has no such column")
	}
	for i := range fields {
		if i != found && p.names[i] == name {
			return nil, unsupported("the name is ambiguous: DuckDB gives it to the column %q before it", fields[found].Name)
		}
	}
	return &fields[found], nil
}

func (p *parquetStore) flatColumn(field *layout.Field) (*parquetColumn, error) {
	if !field.Flat() || field.Defined > math.MaxInt8 {
		return nil, unsupported("the column is nested or repeated")
	}
	column, err := newParquetColumn(field)
	column.file = p
	return &column, err
}

func (p *parquetStore) column(name string) (origin, error) {
	field, err := p.field(name)
	if err != nil {
		return nil, err
	}
	column, err := p.flatColumn(field)
	if err != nil {
		return nil, err
	}
	if wider, widened := p.widened[name]; widened && column.widensTo(wider) {
		column.sqlType = wider
	}
	return column, nil
}

// columns returns nil unless DuckDB is sure to give each column its own name. One has no type unless DuckDB is as sure to give it that.
func (p *parquetStore) columns() (columns []plan.Column) {
	if p.footer.Geospatial || !slices.Equal(p.names, distinctNames(p.names)) {
		return nil
	}
	for i := range p.footer.Fields {
		field := &p.footer.Fields[i]
		if field.Name == "" || !utf8.ValidString(field.Name) || strings.ContainsRune(field.Name, 0) {
			return nil
		}
		column, err := newParquetColumn(field)
		if err != nil || !field.Flat() || field.Annotation > layout.Float16 {
			column.sqlType = plan.Type{}
		}
		columns = append(columns, plan.Column{Name: field.Name, Type: column.sqlType})
	}
	return columns
}

// Extent is the bytes of one column chunk, as a footer gives them. They may not be within the file.
type Extent struct{ Start, Size int64 }

// Extents returns where a Parquet file has each leaf column of each row group.
func Extents(file io.ReaderAt, size int64) ([][]Extent, error) {
	footer, err := layout.ReadFooter(file, size)
	if err != nil {
		return nil, err
	}
	groups := make([][]Extent, len(footer.Groups))
	for g, group := range footer.Groups {
		groups[g] = each.Of(group.Chunks, func(c layout.Chunk) Extent { return Extent{c.Start, c.Size} })
	}
	return groups, nil
}
