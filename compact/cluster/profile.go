package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const (
	// exactRows is the most rows of which all are sampled. Of more, about a twentieth as many are,
	// which puts a quantile within 0.2% of the rows of its place.
	exactRows, sampleStride = 10_000_000, 20
	// sampledBytes of a text count towards the quantiles.
	sampledBytes = 256
	signBit      = 1 << 63
)

// profile is what its sample shows of a column.
type profile struct {
	kind  duck.CellKind
	width int
	// marks are the distinct values among evenly spaced quantiles.
	marks []mark
	// rows were sampled, and values of them are not NULL. hasNull goes for all rows.
	rows, values int
	hasNull      bool
}

// ordinal returns an expression for a column whose cells order as its values do.
func (w *writer) ordinal(at int) string {
	if w.fields[at].CellKind() != duck.OpaqueCells {
		return sqltext.ColumnName(at)
	}
	value := sqltext.ColumnName(at)
	if w.fields[at].Type == "INTERVAL" { // so that a month is thirty days
		value = "normalized_interval(" + value + ")"
	}
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN create_sort_key(%s, 'ASC NULLS LAST') END", sqltext.ColumnName(at), value)
}

// profiles finds so many quantiles of each cluster column. It reads them again, unless the load has
// every row.
func (x *interleaving) profiles(ctx context.Context, l *load, quantiles int) ([]profile, error) {
	stride := int64(1)
	if exact := cmp.Or(x.opts.exactRows, exactRows); x.file.Rows > exact {
		stride = x.file.Rows * sampleStride / exact
	}
	samples := make([]sample, len(x.by))
	for i := range samples {
		samples[i] = sample{stride: stride, expected: int(x.file.Rows/stride + 1), random: rand.New(rand.NewPCG(1, 2))}
	}
	blocks := l.blocks
	if int64(len(l.keys)) < x.file.Rows {
		blocks = nil
		query := fmt.Sprintf("SELECT %s FROM %s", list(len(x.by), func(i int) string { return x.ordinal(x.by[i]) }), x.input())
		err := x.blockPool.Stream(ctx, query, func(block *columnar.Block) error {
			defer block.Release()
			for i := range samples {
				samples[i].add(block, i)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	profiles := make([]profile, len(samples))
	err := x.inParallel(ctx, len(samples), func(_ context.Context, _ *sorter, i int) error {
		for _, block := range blocks {
			samples[i].add(block, x.columns[i])
		}
		profiles[i], samples[i] = samples[i].finish(quantiles), sample{}
		return nil
	})
	return profiles, err
}

// sample is the sampled values of a column, as words or as texts. It takes one row of each stride,
// at a place that keeps clear of any period in the rows.
type sample struct {
	profile
	stride   int64
	expected int
	random   *rand.Rand
	// The rows before seen have come. next is to be taken, from the stride that begins at start.
	seen, start, next int64
	picked            []int

	words []uint64
	text  strings.Builder
	ends  []int
}

func (s *sample) add(block *columnar.Block, column int) {
	cells, rows, end := block.Cells(column), s.picked[:0], s.seen+int64(block.Rows())
	for s.next < end {
		rows = append(rows, int(s.next-s.seen))
		if s.start, s.next = s.start+s.stride, s.start+s.stride; s.stride > 1 {
			s.next += s.random.Int64N(s.stride)
		}
	}
	s.seen, s.picked = end, rows
	s.kind, s.width, s.rows, s.hasNull = cells.Kind, cells.Width, s.rows+len(rows), s.hasNull || cells.HasNull()
	if cells.Kind != duck.TextCells {
		s.words = appendWords(slices.Grow(s.words, max(0, s.expected-len(s.words))), cells, rows)
		return
	}
	if s.ends == nil {
		s.ends = make([]int, 1, s.expected+1)
	}
	for _, row := range rows {
		if text := cells.Text(row); !cells.IsNull(row) {
			s.text.WriteString(text[:min(len(text), sampledBytes)])
			s.ends = append(s.ends, s.text.Len())
		}
	}
}

// appendWords adds the words of those rows that are not NULL, as word_of in hilbert.h makes them.
func appendWords(words []uint64, cells columnar.Cells, rows []int) []uint64 {
	spare := 64 - 8*cells.Width
	for _, row := range rows {
		if cells.IsNull(row) {
			continue
		}
		var word uint64
		switch cell := cells.Data[row*cells.Width:]; cells.Width {
		case 1:
			word = uint64(cell[0])
		case 2:
			word = uint64(binary.LittleEndian.Uint16(cell))
		case 4:
			word = uint64(binary.LittleEndian.Uint32(cell))
		default:
			word = binary.LittleEndian.Uint64(cell)
		}
		switch {
		case cells.Kind == duck.SignedCells:
			word = uint64(int64(word<<spare)>>spare) ^ signBit
		case cells.Kind == duck.FloatCells && cells.Width == 4:
			word = floatWord(float64(math.Float32frombits(uint32(word))))
		case cells.Kind == duck.FloatCells:
			word = floatWord(math.Float64frombits(word))
		}
		words = append(words, word)
	}
	return words
}

func floatWord(x float64) uint64 {
	switch {
	case math.IsNaN(x):
		return math.MaxUint64
	case x < 0:
		return ^math.Float64bits(x)
	}
	return math.Float64bits(x) | signBit
}

func (s *sample) finish(quantiles int) profile {
	if s.values = max(len(s.words), len(s.ends)-1); s.values == 0 {
		return s.profile
	}
	positions := make([]int, quantiles+1)
	for i := range positions {
		positions[i] = min(s.values*i/quantiles, s.values-1)
	}
	if s.kind != duck.TextCells {
		selectWords(s.words, 0, positions, func(word uint64, below int) { s.marks = append(s.marks, mark{value{word: word}, below}) })
		return s.profile
	}
	all := make([]int32, s.values)
	for i := range all {
		all[i] = int32(i)
	}
	s.marks = texts{s.text.String(), s.ends}.selectTexts(all, 0, 0, positions)
	shorten(s.marks)
	return s.profile
}
