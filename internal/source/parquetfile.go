package source

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
)

func (p *fragment) readFooter() error {
	id, file, err := identify(p.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if p.Fields == nil { // else it is a lake's, and never written again
		storage.AwaitClockTick(id.info)
	}
	if p.footer, err = layout.ReadFooter(sparsefile.Contents(file), id.info.Size()); err != nil {
		return err
	}
	p.identity, p.byName, p.checksummed = id, map[string]int{}, sync.OnceValue(p.probeChecksums)
	p.nameColumns()
	for i, name := range distinctNames(p.names) {
		p.byName[sqltext.Fold(name)] = i
	}
	return nil
}

// nameColumns names the file's columns, and makes constants of the Fields that it lacks.
func (p *fragment) nameColumns() {
	if p.names = p.fieldNames(); p.Fields == nil {
		return
	}
	for i := range p.names {
		p.names[i] = "\x00" + strconv.Itoa(i) // which no column is called
	}
	for _, field := range p.Fields {
		if i := slices.IndexFunc(p.footer.Fields, func(f layout.Field) bool { return f.ID == field.ID }); i >= 0 {
			p.names[i] = field.Name
		} else {
			p.Constants = append(slices.Clip(p.Constants), field.Constant)
		}
	}
}

func (p *fragment) fieldNames() []string {
	return each.Of(p.footer.Fields, func(f layout.Field) string { return f.Name })
}

// earlyArrow matches the versions of Arrow's writer that could give dictionary-encoded text a count
// of no NULLs, whatever it held.
var earlyArrow = regexp.MustCompile(`^parquet-cpp(-arrow)? version [0-5]\.`)

func (p *fragment) doubtful() bool {
	return earlyArrow.MatchString(p.footer.Writer) && slices.ContainsFunc(p.footer.Fields, func(f layout.Field) bool {
		return f.Flat() && f.Physical == format.ByteArray && f.Repetition == format.Optional &&
			slices.ContainsFunc(p.footer.Groups, func(g layout.Group) bool { return g.Chunks[f.Leaf].Nulls == 0 })
	})
}

// column finds a top-level column that can be read.
func (p *fragment) column(name string) (parquetColumn, error) {
	fields := p.footer.Fields
	found, ok := p.byName[sqltext.Fold(name)]
	if !ok {
		return parquetColumn{}, unsupported("the file has no such column")
	}
	for i := range fields {
		if i != found && p.names[i] == name {
			return parquetColumn{}, unsupported("the name is ambiguous: DuckDB gives it to the column %q before it", fields[found].Name)
		}
	}
	if !fields[found].Flat() {
		return parquetColumn{}, unsupported("the column is nested or repeated")
	}
	return newParquetColumn(&fields[found])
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
		for i := range group.Chunks {
			start, size := group.Chunks[i].Extent()
			groups[g] = append(groups[g], Extent{start, size})
		}
	}
	return groups, nil
}
