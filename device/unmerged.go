package device

import (
	"cmp"
	"context"
	"math"
	"sync"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// rowWriter is one worker's sink for unmerged groups, as kernels/src/records.h describes them. It puts the rows out
// as they come, but for those that may be within a LIMIT.
type rowWriter struct {
	run             *run
	status, records alloc.Buffer
}

func (s *rowWriter) free() error { return s.run.device.memory.Free(&s.status, &s.records) }

func (s *rowWriter) consume(ctx context.Context, w *worker, c *chunk) error {
	p, err := s.run.programFor(ctx, c)
	if err != nil {
		return err
	}
	best, step := s.run.bestRows.of(s.run, p.Layout), s.run.limits.writtenRows
	for begin := 0; begin < c.rows; begin += step {
		frame := kernels.RecordFrame{Begin: uint64(begin), End: uint64(min(begin+step, c.rows)), Rank: p.Layout.Ranks[0], Threshold: math.MaxUint64}
		if best != nil {
			frame.Threshold = best.currentThreshold()[0]
		}
		words, err := s.write(w, p, c, frame)
		if err != nil {
			return err
		}
		if best != nil {
			best.add(words)
			words = best.overflow()
		}
		if err := s.run.decode(p.Layout, words, nil); err != nil {
			return err
		}
	}
	return nil
}

// write returns the records of some rows, which last until the worker reads again.
func (s *rowWriter) write(w *worker, p *program, c *chunk, frame kernels.RecordFrame) ([]uint64, error) {
	var seen kernels.RecordStatus
	m, rows := s.run.device.memory, int(frame.End-frame.Begin)
	if err := cmp.Or(m.Ensure(&s.status, int(unsafe.Sizeof(seen))), m.Ensure(&s.records, 8*p.Layout.RecordWords*rows)); err != nil {
		return nil, err
	}
	frame.Status, frame.Records = s.status.Address(), s.records.Address()
	switch err := cmp.Or(w.queue.Zero(s.status.At, int(unsafe.Sizeof(seen))), w.launch(p, kernels.Scan, rows, c, view.Words(&frame)),
		w.queue.Read(view.Bytes(&seen), s.status.At)); {
	case err != nil:
		return nil, err
	case seen.Fault != 0:
		return nil, s.run.fault(p, seen.Fault)
	}
	w.records = s.run.device.scratch.Resized(w.records, int(seen.Records)*p.Layout.RecordWords)
	return w.records, w.download(view.As[byte](w.records), s.records)
}

// bestRows holds the leaders among a run's unmerged groups, for each way in which their records have been packed.
type bestRows struct {
	mu  sync.Mutex
	all []*leaders
}

// of returns nil unless a layout's records can be cut down to a LIMIT.
func (b *bestRows) of(r *run, layout *kernels.Layout) *leaders {
	if layout.Leaders == 0 || layout.Leaders > maxLeaders {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.all {
		if l.layout.Same(layout) {
			return l
		}
	}
	b.all = append(b.all, newLeaders(r, layout, nil))
	return b.all[len(b.all)-1]
}

func (b *bestRows) finish(ctx context.Context) (err error) {
	for _, l := range b.all {
		err = cmp.Or(err, l.finish(ctx))
	}
	return err
}
