package shard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/zeebo/xxh3"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/mergerule"
)

const (
	partialVersion = 1
	// MaxPartitions bounds the partitions of a partial.
	MaxPartitions = 1 << 10

	// The keys of the schema's metadata.
	headerKey   = "ducksplit.partial"
	checksumKey = "ducksplit.checksum"
	// The checksum is sumMark and sumDigits. No header holds the mark, since its JSON escapes "<".
	sumMark   = "xxh3<"
	sumDigits = 32
)

// header says what a partial is of.
type header struct {
	Version  int    `json:"version"`
	Plan     string `json:"plan"`
	Shards   Span   `json:"shards"`
	FirstRow int64  `json:"first_row"`
	Rows     int64  `json:"rows"`
	// Partition is the groups that it has, of those rows.
	Partition host.Partition `json:"partition"`
	// Complete says that the rows are all the table's, and that it has only what finishing needs.
	Complete bool   `json:"settled,omitempty"`
	Failure  string `json:"failure,omitempty"`
}

// Partial is the states of some of a plan's rows, or the failure to compute them. It is immutable.
type Partial struct {
	header header
	name   string
	data   []byte
}

// Bytes returns the partial's file, which is Arrow IPC and must not be changed.
func (p *Partial) Bytes() []byte { return p.data }

// Err returns the failure of a failed partial, which matches mergerule.ErrFailedPartial, or else nil.
func (p *Partial) Err() error {
	if p.header.Failure == "" {
		return nil
	}
	return fmt.Errorf("%v has failed, says %s: %s%.0w", p.header.Shards, p.name, p.header.Failure, mergerule.ErrFailedPartial)
}

// Failed returns the partial that tells whoever combines them that a shard has failed.
func (p *Plan) Failed(shard int, cause error) (*Partial, error) {
	h, err := p.header(Span{shard, shard + 1})
	if err != nil {
		return nil, err
	}
	h.Failure = cmp.Or(cause.Error(), "for no given reason")
	return encode(h, []arrow.Field{{Name: "failed", Type: arrow.PrimitiveTypes.Uint8}}, nil)
}

func (p *Plan) header(shards Span) (header, error) {
	_, rows, err := p.locate(shards)
	return header{Version: partialVersion, Plan: p.ID(), Shards: shards, FirstRow: rows.First, Rows: rows.Rows, Partition: host.Partition{Of: 1}}, err
}

func encode(h header, fields []arrow.Field, records []arrow.RecordBatch) (*Partial, error) {
	text, _ := json.Marshal(h) // it holds only numbers and text
	metadata := arrow.NewMetadata([]string{headerKey, checksumKey}, []string{string(text), fmt.Sprintf("%s%0*d>", sumMark, sumDigits, 0)})
	var file bytes.Buffer
	if err := writeRecords(&file, records, ipc.WithSchema(arrow.NewSchema(fields, &metadata))); err != nil {
		return nil, err
	}
	sum, places := checksum(file.Bytes())
	for _, place := range places {
		copy(place, sum)
	}
	return &Partial{h, "the partial of " + h.Shards.String(), file.Bytes()}, nil
}

func writeRecords(file io.Writer, records []arrow.RecordBatch, options ...ipc.Option) error {
	w, err := ipc.NewFileWriter(file, options...)
	for i := 0; i < len(records) && err == nil; i++ {
		err = w.Write(records[i])
	}
	if err != nil {
		return err
	}
	return w.Close()
}

// checksum hashes all of a file but the two places where the sum stands: the schema that opens it,
// and the copy in its footer. It returns no places if it does not find both.
func checksum(data []byte) (sum []byte, places [][]byte) {
	first, last := bytes.Index(data, []byte(sumMark))+len(sumMark), bytes.LastIndex(data, []byte(sumMark))+len(sumMark)
	if first+sumDigits > last || last+sumDigits > len(data) {
		return nil, nil
	}
	hash := xxh3.New()
	for _, piece := range [][]byte{data[:first], data[first+sumDigits : last], data[last+sumDigits:]} {
		_, _ = hash.Write(piece)
	}
	return fmt.Appendf(nil, "%x", hash.Sum128().Bytes()), [][]byte{data[first:][:sumDigits], data[last:][:sumDigits]}
}

// ReadPartial checks the bytes of a partial's file, which it goes on using. Errors call it by the name.
func ReadPartial(ctx context.Context, name string, data []byte) (*Partial, error) {
	p := &Partial{name: name, data: data}
	sum, places := checksum(data)
	switch marked := bytes.Contains(data, []byte(headerKey)); {
	case !marked && len(data) > 0 && (!bytes.HasPrefix(data, ipc.Magic) || bytes.HasSuffix(data, ipc.Magic)):
		return nil, fmt.Errorf("%s is not a partial", name)
	case places == nil || !bytes.HasSuffix(data, ipc.Magic):
		return nil, p.damaged(errors.New("it is cut short"))
	case slices.ContainsFunc(places, func(place []byte) bool { return !bytes.Equal(place, sum) }):
		return nil, p.damaged(errors.New("its checksum is wrong"))
	}
	batches, err := source.ReadArrow(ctx, name, data)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), p.damaged(err))
	}
	defer batches.Release()
	text, _ := batches.Schema().Metadata().GetValue(headerKey)
	err = json.Unmarshal([]byte(text), &p.header)
	switch h := p.header; {
	case h.Version != partialVersion && h.Version != 0:
		return nil, fmt.Errorf("%s was %w: its format is %d, and this one reads %d", name, ErrVersion, h.Version, partialVersion)
	case err != nil || h.Version == 0 || !valid(h.Partition):
		return nil, p.damaged(errors.New("it does not say what it is of"))
	}
	return p, nil
}

// ReadPartials has load fetch the files at some paths, several at once, and checks each.
func ReadPartials(ctx context.Context, paths []string, load func(ctx context.Context, path string) ([]byte, error)) ([]*Partial, error) {
	partials := make([]*Partial, len(paths))
	return partials, each.InParallel(ctx, len(paths), storage.Requests, func(ctx context.Context, i int) error {
		data, err := load(ctx, paths[i])
		if err == nil {
			partials[i], err = ReadPartial(ctx, paths[i], data)
		}
		return err
	})
}

func valid(p host.Partition) bool {
	return 0 <= p.Index && p.Index < p.Of && p.Of <= MaxPartitions && p.Of&(p.Of-1) == 0
}

func (p *Partial) damaged(cause error) error {
	return fmt.Errorf("%s is %w: %w; compute it again", p.name, ErrDamaged, cause)
}
