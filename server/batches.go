package server

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/util"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// batchBytes keeps a batch of several rows within 4 MiB, which is gRPC's own default limit.
	batchBytes = 3 << 20
	// maxRowBytes leaves room for a message's framing.
	maxRowBytes = maxMessageBytes - 1<<10
)

// sendRows writes a result to a stream. The status of the call tells a client whether it has had all the rows.
func sendRows(ctx context.Context, stream flight.DataStreamWriter, rows array.RecordReader) error {
	writer := flight.NewRecordWriter(stream, ipc.WithSchema(rows.Schema()))
	defer writer.Close()
	for rows.Next() {
		if err := sendBatch(ctx, writer, rows.RecordBatch(), util.TotalRecordSize(rows.RecordBatch()) <= batchBytes); err != nil {
			return err
		}
	}
	return rows.Err()
}

// sendBatch halves a batch until its pieces are small enough, unless it is known to be.
func sendBatch(ctx context.Context, writer *flight.Writer, batch arrow.RecordBatch, small bool) (err error) {
	var size int
	if err := ctx.Err(); err != nil {
		return err
	} else if !small {
		if size, err = encodedSize(batch); err != nil {
			return err
		}
	}
	rows := batch.NumRows()
	if size <= batchBytes || rows == 1 && size <= maxRowBytes {
		return writer.Write(batch)
	} else if rows <= 1 {
		return status.Errorf(codes.InvalidArgument, "a row takes %d bytes, and clients take at most %d MiB at once: select less of it", size, maxMessageBytes>>20)
	}
	for _, ends := range [][2]int64{{0, rows / 2}, {rows / 2, rows}} {
		half := batch.NewSlice(ends[0], ends[1])
		err = sendBatch(ctx, writer, half, false)
		if half.Release(); err != nil {
			return err
		}
	}
	return nil
}

// encodedSize counts only what a slice shows of its buffers.
func encodedSize(batch arrow.RecordBatch) (int, error) {
	payload, err := ipc.GetRecordBatchPayload(batch)
	if err != nil {
		return 0, err
	}
	defer payload.Release()
	var size byteCount
	_, err = payload.WritePayload(&size) // which returns only the header's size
	return int(size), err
}

type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}
