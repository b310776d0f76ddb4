package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/frame"
)

// OpenArrow opens an Arrow IPC file in the file format, which is Feather version 2, or in the stream
// format. The caller releases the result.
//
// A file that cannot be written is mapped. Any other is read into memory, because truncating a
// mapped file would kill the process. Compressed batches are expanded at once.
func OpenArrow(ctx context.Context, path string) (*Batches, error) {
	b, err := openArrow(ctx, path)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), classifyArrow(path, err))
	}
	return b, nil
}

func openArrow(ctx context.Context, path string) (*Batches, error) {
	id, file, err := identify(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fileversion.AwaitClockTick(id.info)
	b := &Batches{name: path, file: &id}
	data, unmap := mapFixed(file, id.info)
	if b.free = unmap; data == nil {
		data, err = readWhole(ctx, file, int(id.info.Size()))
	}
	if err == nil {
		err = b.parse(ctx, data)
	}
	if changed := id.compare(file.Stat()); changed != nil {
		err = changed
	}
	if err != nil && unmap != nil {
		unmap()
	}
	return b, err
}

// ReadArrow is OpenArrow for the bytes of a file, which the batches go on using. Errors call them by
// the name.
func ReadArrow(ctx context.Context, name string, data []byte) (*Batches, error) {
	b := &Batches{name: name}
	if err := b.parse(ctx, data); err != nil {
		return nil, cmp.Or(ctx.Err(), classifyArrow(name, err))
	}
	return b, nil
}

// readWhole shares the work between threads, since most of it is faulting fresh memory in.
func readWhole(ctx context.Context, file *os.File, size int) ([]byte, error) {
	const piece = 16 << 20
	data := make([]byte, size, size+buffer.Slack)
	return data, each.InParallel(ctx, (size+piece-1)/piece, each.Cores(), func(_ context.Context, i int) error {
		_, err := file.ReadAt(data[i*piece:min((i+1)*piece, size)], int64(i*piece))
		return err
	})
}

// parse leaves the records to the garbage collector, which owns all that the library allocates.
func (b *Batches) parse(ctx context.Context, data []byte) error {
	var records []arrow.RecordBatch
	err := safely(func() (err error) {
		switch {
		case len(data) == 0:
			return errors.New("the file is empty")
		case bytes.HasPrefix(data, []byte("FEA1")):
			return unsupported("it is Feather version 1; write it again as version 2")
		case bytes.HasPrefix(data, ipc.Magic):
			records, err = b.parseFile(ctx, data)
		default:
			records, err = b.parseStream(ctx, data)
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.adopt(records)
}

func (b *Batches) parseFile(ctx context.Context, data []byte) ([]arrow.RecordBatch, error) {
	m := &messages{size: len(data)}
	if err := m.CheckFile(data); err != nil {
		return nil, err
	}
	reader, err := ipc.NewMappedFileReader(data, ipc.WithAllocator(m), ipc.WithBodySizeLimit(int64(len(data))))
	if err != nil {
		return nil, err
	}
	b.schema = reader.Schema()
	records := make([]arrow.RecordBatch, reader.NumRecords())
	threads := each.Cores()
	if reader.NumDictionaries() > 0 { // the library joins a dictionary's deltas when it is first used
		threads = 1
	}
	return records, each.InParallel(ctx, len(records), threads, func(_ context.Context, i int) error {
		return safely(func() (err error) {
			records[i], err = reader.RecordBatchAt(i)
			return err
		})
	})
}

func (b *Batches) parseStream(ctx context.Context, data []byte) (records []arrow.RecordBatch, err error) {
	m := &messages{size: len(data), rest: data}
	reader, err := ipc.NewReaderFromMessageReader(m, ipc.WithAllocator(m))
	if err != nil {
		return nil, err
	}
	for b.schema = reader.Schema(); reader.Next(); {
		record := reader.RecordBatch()
		record.Retain()
		if records = append(records, record); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return records, reader.Err()
}

// messages hands the library a stream's messages, checked and in place. It is also the library's
// allocator, and refuses more at once than the checked messages account for.
type messages struct {
	frame.Messages
	size int // of the file
	rest []byte
}

func (m *messages) Allocate(size int) []byte {
	// Joining a dictionary's deltas needs room for them all, and rounds up.
	if int64(size) > 4*(m.Expanded+int64(m.size)) {
		panic(fmt.Sprintf("a buffer claims %d bytes", size))
	}
	return memory.NewGoAllocator().Allocate(size)
}

func (m *messages) Reallocate(size int, old []byte) []byte {
	grown := m.Allocate(size)
	copy(grown, old)
	return grown
}

func (*messages) Free([]byte) {}

func (m *messages) Message() (*ipc.Message, error) {
	meta, body, rest, err := m.Next(m.rest)
	if err != nil {
		return nil, err
	}
	if m.rest = rest; meta == nil {
		return nil, io.EOF
	}
	return ipc.NewMessage(memory.NewBufferBytes(meta), memory.NewBufferBytes(body)), nil
}

func (*messages) Retain()  {}
func (*messages) Release() {}
