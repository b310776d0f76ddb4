package device

import (
	"cmp"
	"context"
	"time"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// chunk is rows that the kernels can read.
type chunk struct {
	kernels.Chunk
	// rows may be the tuples of a list, which scanned rows have then made.
	rows, scanned int
	// widths holds the Width of each input.
	widths []int
	// entries holds those of each input that is text.
	entries []entries
	// threshold is the address of a top-k's threshold, or 0.
	threshold uint64
	// resident says that the rows do not come with the upload.
	resident bool
}

// worker is one thread's means of getting rows to the kernels.
type worker struct {
	run   *run
	queue backend.Queue
	// reader is nil until a span has to be read.
	reader       *source.Reader
	coders       []dictionary.Coder // by column of the feed
	unpacker     unpacker
	pages        pageDecoder
	entryResults entryResults
	// room takes the uploads. Each array's address goes to its target.
	room      alloc.Buffer
	arrays    [][]byte
	targets   []*uint64
	addresses []backend.Address
	chunk     chunk
	// stored holds, by column of the feed, the addresses of a chunk's rows in resident form.
	stored []kernels.Column
	args   []uint64
	// listed holds the rows whose late columns are being coded.
	listed []uint32
	// records is where exported groups and keys are read to.
	records []uint64
}

func (r *run) newWorker() (*worker, error) {
	f := r.feed
	queue, err := r.device.backend.Queue()
	if err != nil {
		return nil, err
	}
	w := &worker{run: r, queue: queue, coders: make([]dictionary.Coder, len(f.Columns)), stored: make([]kernels.Column, len(f.Columns))}
	w.chunk.Columns, w.chunk.widths = make([]kernels.Column, len(r.columnOf)), make([]int, len(r.columnOf))
	w.chunk.Lookups, w.chunk.entries = make([]kernels.Column, len(r.lookups)), make([]entries, len(r.columnOf))
	w.chunk.Indexes = r.uploadedIndexes
	return w, nil
}

// newWorkers returns the run's workers, which the caller closes even after an error.
func (r *run) newWorkers(ctx context.Context) (workers []*worker, err error) {
	unpack, err := r.loadUnpacker(ctx)
	if err == nil {
		err = r.startDecoding(ctx)
	}
	if err != nil {
		return nil, err
	}
	for range r.limits.workers {
		w, err := r.newWorker()
		if err != nil {
			return workers, err
		}
		w.unpacker.kernel, workers = unpack, append(workers, w)
	}
	return workers, nil
}

// inParallel has the workers do tasks 0 to count-1.
func inParallel(ctx context.Context, workers []*worker, count int, task func(w *worker, i int) error) error {
	return each.OnWorkers(ctx, count, workers, func(_ context.Context, w *worker, i int) error { return task(w, i) })
}

func closeWorkers(workers []*worker) (err error) {
	for _, w := range workers {
		err = cmp.Or(err, w.close())
	}
	return err
}

func (w *worker) close() error {
	if w.reader != nil {
		w.reader.Close()
	}
	return cmp.Or(w.queue.Close(), w.run.device.memory.Free(append(w.entryResults.buffers, &w.room, &w.unpacker.room, &w.pages.room)...))
}

// send adds an array to the next upload.
func (w *worker) send(array []byte, target *uint64) {
	if *target = 0; len(array) > 0 {
		w.arrays, w.targets = append(w.arrays, array), append(w.targets, target)
	}
}

// upload sends the arrays. The kernels have finished with the last upload.
func (w *worker) upload() (err error) {
	arrays, targets := w.arrays, w.targets
	w.arrays, w.targets = arrays[:0], targets[:0]
	if len(arrays) == 0 {
		return nil
	}
	size := backend.UploadSize(arrays)
	if size > w.room.Size {
		// Some slack saves allocating again for each slightly larger chunk of text.
		if err := w.run.device.memory.Ensure(&w.room, size+size/8); err != nil {
			return err
		}
	}
	defer w.timeTransfer(time.Now())
	w.run.uploadedBytes.Add(int64(size))
	if w.addresses, err = w.queue.Upload(w.room.At, arrays, w.addresses[:0]); err != nil {
		return err
	}
	for i, target := range targets {
		*target = uint64(w.addresses[i])
	}
	return w.unpack()
}

func (w *worker) timeTransfer(start time.Time) { w.run.transferring.Add(int64(time.Since(start))) }

// place puts data into a buffer of its own.
func (w *worker) place(to *alloc.Buffer, data []byte) error {
	var from uint64
	w.send(data, &from)
	err := cmp.Or(w.upload(), w.run.device.memory.Ensure(to, len(data)))
	if err != nil || len(data) == 0 {
		return err
	}
	return cmp.Or(w.queue.Copy(to.At, backend.Address(from), len(data)), w.queue.Wait())
}

// enlarge moves a buffer's leading bytes into a new one of a size, which takes its place.
func (w *worker) enlarge(b *alloc.Buffer, size, kept int) error {
	m, old := w.run.device.memory, *b
	*b = alloc.Buffer{}
	err := m.Ensure(b, size)
	if err == nil && kept > 0 {
		err = cmp.Or(w.queue.Copy(b.At, old.At, kept), w.queue.Wait())
	}
	return cmp.Or(err, m.Free(&old))
}

// download reads results that the kernels have finished.
func (w *worker) download(to []byte, from alloc.Buffer) error {
	if len(to) == 0 {
		return nil
	}
	defer w.timeTransfer(time.Now())
	return w.queue.Read(to, from.At)
}

// launch starts one of a program's kernels, on a chunk or on none.
func (w *worker) launch(p *program, kernel string, threads int, c *chunk, frame []uint64) error {
	var rows *kernels.Chunk
	if c != nil {
		rows, c.Cutoff = &c.Chunk, w.run.cutoff.get()
	}
	w.args = p.Args(w.args[:0], rows)
	return w.queue.Launch(p.entries[kernel], threads, w.args, frame)
}

// aside does work on another queue, after all that is on this one.
func (w *worker) aside(work func(*worker) error) error {
	if err := w.queue.Wait(); err != nil {
		return err
	}
	other, err := w.run.newWorker()
	if err != nil {
		return err
	}
	return cmp.Or(work(other), other.close())
}
