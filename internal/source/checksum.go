package source

import (
	"context"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// noChecksums matches the writers that are known never to give a page a checksum.
var noChecksums = regexp.MustCompile(`^DuckDB( version v([01]|2\.0)\.|$)`)

// probeChecksums goes by the file's first chunk, which must exist, since a footer does not tell.
// Where that cannot be read, the answer is the safe one.
func (p *parquetStore) probeChecksums() bool {
	if noChecksums.MatchString(p.footer.Writer) {
		return false
	}
	file, err := p.open()
	if err != nil {
		return true
	}
	defer file.Close()
	var pages layout.Pages
	defer pages.Release()
	if pages.Open(sparsefile.Sparse(file), p.info.Size(), &p.footer.Fields[0], &p.footer.Groups[0].Chunks[0]) != nil {
		return true
	}
	has, err := pages.Checksummed()
	return has || err != nil
}

// namedChunk is a column in one row group.
type namedChunk struct {
	group  *group
	name   string
	column *parquetColumn
}

// VerifyPages returns an ErrDamaged if a page fails its checksum, among the columns that columnsOf
// names for each row group. It reads only the chunks that neither it nor a Reader has been through.
func (t *Table) VerifyPages(ctx context.Context, columnsOf func(group int) []string) error {
	byFragment := make([][]namedChunk, len(t.fragments))
	err := each.InParallel(ctx, len(t.fragments), storage.Requests, func(_ context.Context, i int) error {
		byFragment[i] = t.unverified(i, columnsOf)
		return nil
	})
	if err != nil {
		return err
	}
	chunks := slices.Concat(byFragment...)
	return each.InParallel(ctx, len(chunks), each.Cores(), func(_ context.Context, i int) error {
		if err := chunks[i].verify(); err != nil {
			return chunks[i].group.failure(chunks[i].name, err)
		}
		return nil
	})
}

// unverified returns the chunks of one fragment that VerifyPages must read.
func (t *Table) unverified(fragment int, columnsOf func(group int) []string) (chunks []namedChunk) {
	p, columns := t.fragments[fragment], map[string]*parquetColumn{} // nil for one that has no pages
	for i := t.firstGroups[fragment]; i < t.firstGroups[fragment+1]; i++ {
		for _, name := range columnsOf(i) {
			column, known := columns[name]
			if !known {
				if o, err := p.origin(name); err == nil {
					column, _ = o.(*parquetColumn)
					if list, is := o.(*listColumn); is {
						column = list.element
					}
				}
				columns[name] = column
			}
			if g := &t.groups[i]; column != nil && !g.Chunks[column.Leaf].Verified() {
				if !column.file.checksummed() {
					return nil
				}
				chunks = append(chunks, namedChunk{g, name, column})
			}
		}
	}
	return chunks
}

func (c namedChunk) verify() error {
	p := c.column.file
	file, err := p.open()
	if err != nil {
		return err
	}
	defer file.Close()
	var pages layout.Pages
	defer pages.Release()
	if err := pages.Open(sparsefile.Contents(file), p.info.Size(), c.column.Field, &c.group.Chunks[c.column.Leaf]); err != nil {
		return err
	}
	return pages.Verify()
}
