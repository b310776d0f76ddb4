package device

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// Evaluator computes an expression of one column for each row of a batch. It is called concurrently.
type Evaluator func(ctx context.Context, e *plan.Expr, values *source.Batch) (source.Results, error)

// lookup holds a function's result for NULL, and then for each code or each value in the range of
// its column. It lasts for one run, and is safe for concurrent use.
type lookup struct {
	plan.Lookup
	shape source.Shape // of the column
	// from is the column's dictionary, or nil if its range is enumerated.
	from *dictionary.Dictionary
	// texts numbers the results, if they are text.
	texts *dictionary.Dictionary

	mu sync.Mutex
	// These only grow, so a slice of them stays valid.
	results     []uint64
	resultBytes int    // in use; the rest of the last word is still to be written
	outcomes    []byte // kernels.LookupValue, kernels.LookupFailure, or 0 for NULL
	failure     string
}

func (r *run) newLookups() []*lookup {
	return each.Of(r.analysis.tabulated.Lookups, func(function plan.Lookup) *lookup {
		l := &lookup{Lookup: function, shape: r.analysis.facts[function.Column].Shape}
		if l.Key.Ref.Coded {
			l.from = r.dictionaryOf(l.Key.Ref)
		}
		if l.Result.Type.Textual() {
			l.texts = new(dictionary.Dictionary)
		}
		return l
	})
}

func (l *lookup) free() {
	if l.texts != nil {
		l.texts.Free()
	}
}

// send covers the values that have turned up so far, and adds the table to a worker's next upload.
func (l *lookup) send(ctx context.Context, w *worker, to *kernels.Column) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if values := l.uncovered(); values.Rows > 0 {
		if err := l.cover(ctx, w.run, values); err != nil {
			return fmt.Errorf("%w: %w", ErrValue, err) // DuckDB may yet find that no row needs it
		}
	}
	w.send(view.As[byte](l.results)[:l.resultBytes], &to.Data)
	w.send(l.outcomes, &to.Valid)
	if l.texts != nil {
		offsets, bytes := l.texts.Entries()
		w.send(view.As[byte](offsets), &to.Offsets)
		w.send(bytes, &to.Bytes)
	}
	return nil
}

// cover adds the results for some values. The other workers are waiting, so many values get all the threads.
func (l *lookup) cover(ctx context.Context, r *run, values *source.Batch) error {
	const leastRows, mostRows = 1 << 11, 1 << 16
	rows := min(max(values.Rows/r.opts.Threads+1, leastRows), mostRows)
	parts := make([]source.Results, (values.Rows+rows-1)/rows)
	err := each.InParallel(ctx, len(parts), r.opts.Threads, func(ctx context.Context, i int) (err error) {
		c, first, end := values.Columns[0], i*rows, min((i+1)*rows, values.Rows)
		c.Data, c.Valid = c.Data[first*c.Width:end*c.Width], c.Valid[first:end]
		parts[i], err = r.opts.Evaluate(ctx, l.Result, &source.Batch{Rows: end - first, Columns: []source.Column{c}})
		return err
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = l.add(parts[i])
	}
	return err
}

// uncovered returns the values that lack a result.
func (l *lookup) uncovered() *source.Batch {
	c := source.Column{Type: l.shape.Type, Width: l.shape.Type.Size()}
	first, covered := len(l.outcomes) == 0, max(len(l.outcomes)-1, 0)
	add := func(value []byte, valid byte) { c.Data, c.Valid = append(c.Data, value...), append(c.Valid, valid) }
	if c.Type.Textual() {
		c.Width = 4
	}
	var word [16]byte
	if first {
		add(word[:c.Width], 0)
	}
	if l.from == nil {
		steps := func(n *big.Int) int64 { return new(big.Int).Div(n, big.NewInt(l.Step)).Int64() }
		for i, least, greatest := int64(0), steps(l.shape.Min), steps(l.shape.Max); first && i <= greatest-least; i++ {
			n := (least + i) * l.Step
			binary.LittleEndian.PutUint64(word[:], uint64(n))
			binary.LittleEndian.PutUint64(word[8:], uint64(n>>63))
			add(word[:c.Width], 1)
		}
		return &source.Batch{Rows: len(c.Valid), Columns: []source.Column{c}}
	}
	offsets, bytes := l.from.Entries()
	for code := covered; code < len(offsets)-1; code++ {
		value := bytes[offsets[code]:offsets[code+1]]
		if c.Type.Textual() {
			value = binary.LittleEndian.AppendUint32(word[:0], uint32(code))
		}
		add(value, 1)
	}
	if c.Type.Textual() {
		if c.Offsets, c.Bytes = offsets, bytes; len(offsets) == 1 {
			c.Offsets = []uint32{0, 0} // for the NULL to name
		}
	}
	return &source.Batch{Rows: len(c.Valid), Columns: []source.Column{c}}
}

func (l *lookup) add(results source.Results) error {
	data := results.Data
	if l.texts != nil {
		if len(results.Bytes) > math.MaxUint32 {
			return fmt.Errorf("%w: a function gives over 4 GiB of text", backend.ErrUnavailable)
		}
		codes := make([]uint32, len(results.Valid))
		if err := l.texts.Intern(&results.Column, codes); err != nil {
			return err
		}
		data = view.As[byte](codes)
	}
	used := l.resultBytes
	l.resultBytes += len(data)
	l.results = append(l.results, make([]uint64, (l.resultBytes+7)/8-len(l.results))...)
	copy(view.As[byte](l.results)[used:], data)
	for i, valid := range results.Valid {
		l.outcomes = append(l.outcomes, valid*kernels.LookupValue|results.Failed[i]*kernels.LookupFailure)
	}
	l.failure = cmp.Or(l.failure, results.Failure)
	return nil
}
