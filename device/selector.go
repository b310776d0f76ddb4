package device

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// selector is one worker's sink for top-k, as kernels/src/ranks.h describes it. It finds the best
// rows of a chunk among those that pass the threshold, and gives their keys to the ranking.
type selector struct {
	run *run
	// tied lists the rows that are still undecided, and chosen those that are among the best.
	status, tied, spare, chosen, keys alloc.Buffer
	seen                              kernels.RankStatus

	// These hold for the chunk at hand.
	worker  *worker
	program *program
	chunk   *chunk
}

func (s *selector) free() error {
	return s.run.device.memory.Free(&s.status, &s.tied, &s.spare, &s.chosen, &s.keys)
}

// step runs a kernel on count rows of a list, or of the chunk, and reads the status that it leaves.
func (s *selector) step(kernel string, frame kernels.RankFrame, rows alloc.Buffer, count int) error {
	frame.Status, frame.Rows, frame.End = s.status.Address(), rows.Address(), uint64(count)
	status := view.Bytes(&s.seen)
	if kernel != kernels.Histogram {
		status = status[:unsafe.Offsetof(s.seen.Bins)]
	}
	w := s.worker
	if err := w.queue.Zero(s.status.At, len(status)); err != nil {
		return err
	}
	return cmp.Or(w.launch(s.program, kernel, scanThreads(count), s.chunk, view.Words(&frame)), w.queue.Read(status, s.status.At))
}

func (s *selector) consume(ctx context.Context, w *worker, c *chunk) (err error) {
	s.worker, s.chunk = w, c
	if s.program, err = s.run.programFor(ctx, c); err != nil {
		return err
	}
	m := s.run.device.memory
	if err := cmp.Or(m.Ensure(&s.status, int(unsafe.Sizeof(s.seen))), m.Ensure(&s.tied, 4*c.rows)); err != nil {
		return err
	}
	if err := s.step(kernels.Scan, kernels.RankFrame{Threshold: c.threshold, Tied: s.tied.Address()}, alloc.Buffer{}, c.rows); err != nil {
		return err
	}
	if s.seen.Fault != 0 {
		return s.run.fault(s.program, s.seen.Fault)
	}
	chosen, tied, err := s.narrow(int(s.seen.Tied), s.run.ranking.Size)
	if err != nil {
		return err
	}
	if err := s.export(s.chosen, chosen); err != nil {
		return err
	}
	return s.export(s.tied, tied)
}

// narrow selects the best of the tied rows by radix, and returns the lengths of the two lists.
func (s *selector) narrow(tied, wanted int) (chosen, stillTied int, err error) {
	if wanted == 0 {
		return 0, 0, nil
	}
	if tied <= wanted+s.run.ranking.Surplus() {
		return 0, tied, nil
	}
	m := s.run.device.memory
	if err := cmp.Or(m.Ensure(&s.spare, 4*tied), m.Ensure(&s.chosen, 4*wanted)); err != nil {
		return 0, 0, err
	}
	for frame := (kernels.RankFrame{}); chosen+tied > wanted; {
		if err := s.step(kernels.Spread, frame, s.tied, tied); err != nil {
			return 0, 0, err
		}
		differing := s.seen.Ones & s.seen.Zeros
		if differing == 0 {
			frame.Word++
			continue
		}
		frame.Shift = uint64(max(bits.Len64(differing)-8, 0))
		if err := s.step(kernels.Histogram, frame, s.tied, tied); err != nil {
			return 0, 0, err
		}
		before := chosen
		for frame.Bin = 0; frame.Bin < kernels.Bins-1 && before+int(s.seen.Bins[frame.Bin]) < wanted; frame.Bin++ {
			before += int(s.seen.Bins[frame.Bin])
		}
		frame.Chosen, frame.Tied = s.chosen.Address()+4*uint64(chosen), s.spare.Address()
		if err := s.step(kernels.Partition, frame, s.tied, tied); err != nil {
			return 0, 0, err
		}
		if chosen += int(s.seen.Chosen); chosen != before || int(s.seen.Tied) >= tied || chosen+int(s.seen.Tied) < wanted {
			return 0, 0, fmt.Errorf("%w: the kernels of top-k disagree with each other", backend.ErrFault)
		}
		s.tied, s.spare, tied = s.spare, s.tied, int(s.seen.Tied)
	}
	return chosen, tied, nil
}

// export gives the ranking the keys of the rows in a list.
func (s *selector) export(rows alloc.Buffer, count int) error {
	if count == 0 {
		return nil
	}
	const usualWords = 4
	for room := max(s.keys.Size/8, usualWords*count); ; room = int(s.seen.KeyWords) {
		if err := s.run.device.memory.Ensure(&s.keys, 8*room); err != nil {
			return err
		}
		if err := s.step(kernels.ExportKeys, kernels.RankFrame{Keys: s.keys.Address(), KeyRoom: uint64(room)}, rows, count); err != nil {
			return err
		}
		if int(s.seen.KeyWords) <= room {
			break
		}
	}
	w := s.worker
	w.records = s.run.device.scratch.Resized(w.records, int(s.seen.KeyWords))
	if err := w.download(view.As[byte](w.records), s.keys); err != nil {
		return err
	}
	s.run.ranking.Add(w.records, s.program.ShortKeys)
	return nil
}
