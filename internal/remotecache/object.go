package remotecache

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
)

const (
	// A request takes far longer to start than leastBytes take to arrive, so neighbouring column
	// chunks that are smaller share one. pieceBytes bounds a request.
	leastBytes = 64 << 10
	pieceBytes = 4 << 20
	// slack follows each piece, because readers look a little past a chunk's last page.
	slack = 1 << 10
	// mostAhead bounds the row groups that are fetched before a scan reaches them.
	mostAhead = 8
)

// object is one version of a remote file. It is read in pieces that follow its Parquet layout: the
// tail, the rest of the footer, and the column chunks.
type object struct {
	storage.Object
	cache *rangeCache
	// release is nil unless the proxy file is sparse.
	release func()
	failure atomic.Pointer[error]

	mu sync.Mutex // covers the rest
	// cuts are where the pieces start, from the earliest that has been needed.
	cuts []int64
	// groups are the column chunks, and chunks their places there in the order of the file.
	groups [][]source.Extent
	chunks []chunk
	// runs has, for each chunk that has been read in the round, how many of its column had been
	// read in a row before it.
	runs  map[chunk]int
	round int64
}

type chunk struct{ group, column int }

// span is a range of bytes.
type span struct{ start, end int64 }

func (o *object) String() string { return o.Path }

func (o *object) close() {
	if o.release != nil {
		o.release()
		o.cache.forget(o)
	}
}

// tail is the first piece to be read. It covers what DuckDB reads in the hope of a whole footer.
func (o *object) tail() span {
	if o.Size <= 2*leastBytes {
		return span{0, o.Size}
	}
	return span{o.Size - min(max(leastBytes, o.Size/500), 256<<10), o.Size}
}

// ReadAt waits for the pieces that it needs. Its errors are of type *fs.PathError.
func (o *object) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= o.Size {
		return 0, io.EOF
	}
	within := p[:min(int64(len(p)), o.Size-offset)]
	cuts, err := o.prepare(offset)
	if err == nil {
		err = cutObject{o, cuts}.read(within, offset)
	}
	if err != nil {
		o.failure.Store(&err)
		return 0, err
	}
	if len(within) < len(p) {
		return len(within), io.EOF
	}
	return len(p), nil
}

// Sparse returns a reader that makes a request for just what it is asked, unless that is in the tail.
func (o *object) Sparse() io.ReaderAt { return sparse{o} }

type sparse struct{ *object }

func (o sparse) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= o.tail().start {
		return o.object.ReadAt(p, offset)
	}
	data, err := o.cache.fetch(o.cache.ctx, o.Object, span{offset, min(offset+int64(len(p)), o.Size)})
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(data).ReadAt(p, 0)
}

// prepare returns cuts that reach down to an offset, and fetches what a read there foretells.
func (o *object) prepare(offset int64) ([]int64, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cuts == nil {
		o.cuts = []int64{o.tail().start}
	}
	if offset < o.cuts[0] && len(o.cuts) == 1 {
		const trailer, mostFooter = 8, 256 << 20
		var length [4]byte
		if err := (cutObject{o, o.cuts}).read(length[:], o.Size-trailer); err != nil {
			return nil, err
		}
		if start := o.Size - trailer - int64(binary.LittleEndian.Uint32(length[:])); start > max(0, o.Size-mostFooter) && start < o.cuts[0] {
			o.cuts = []int64{start, o.cuts[0]}
		}
	}
	if offset < o.cuts[0] {
		// The layout only saves requests, so a file that is damaged is for its reader to refuse.
		groups, err := source.Extents(cutObject{o, o.cuts}, o.Size)
		if _, failed := errors.AsType[*fs.PathError](err); failed {
			return nil, err
		}
		o.cut(groups)
	}
	o.foresee(offset)
	return o.cuts, nil
}

func (o *object) extent(c chunk) source.Extent { return o.groups[c.group][c.column] }

// cut divides all that comes before the footer into pieces.
func (o *object) cut(groups [][]source.Extent) {
	o.groups = groups
	for g, columns := range groups {
		for c, e := range columns {
			if e.Start >= 0 && e.Start < o.cuts[0] && e.Size > 0 && e.Size <= o.Size {
				o.chunks = append(o.chunks, chunk{g, c})
			}
		}
	}
	slices.SortFunc(o.chunks, func(a, b chunk) int { return cmp.Compare(o.extent(a).Start, o.extent(b).Start) })
	cuts := []int64{0}
	reach := func(end int64) (last int64) {
		for last = cuts[len(cuts)-1]; end-last > pieceBytes; cuts = append(cuts, last) {
			last += pieceBytes
		}
		return last
	}
	for _, c := range o.chunks {
		e := o.extent(c)
		if last := reach(e.Start); e.Start > last && e.Start+e.Size-last > leastBytes {
			cuts = append(cuts, e.Start)
		}
	}
	reach(o.cuts[0])
	o.cuts = append(cuts, o.cuts...)
}

// foresee starts the requests that a read at an offset foretells. Readers take one column chunk
// after another and wait for each, so the first read of a chunk asks for the other columns that the
// statement has read, in this row group and in some of the next. Those are at most half as many as
// the scan has behind it, which bounds what a short scan wastes.
func (o *object) foresee(offset int64) {
	at := sort.Search(len(o.chunks), func(i int) bool { return o.extent(o.chunks[i]).Start > offset }) - 1
	if at < 0 || offset >= o.tail().start {
		return
	}
	c, pieces := o.chunks[at], cutObject{o, o.cuts}
	e := o.extent(c)
	if offset >= e.Start+e.Size {
		return
	}
	if next := offset + pieceBytes; next < min(e.Start+e.Size, o.Size) {
		o.cache.foresee(o, pieces.at(next))
	}
	if round := o.cache.round.Load(); o.runs == nil || o.round != round {
		o.runs, o.round = map[chunk]int{}, round
	}
	if _, seen := o.runs[c]; seen {
		return
	}
	run, follows := o.runs[chunk{c.group - 1, c.column}]
	if follows {
		run++
	}
	o.runs[c] = run
	columns := o.cache.wanted(len(o.groups[c.group]), c.column)
	for _, group := range o.groups[c.group:min(c.group+1+min(run/2, mostAhead), len(o.groups))] {
		for _, column := range columns {
			if column < len(group) && group[column].Start >= 0 && group[column].Start < o.Size {
				o.cache.foresee(o, pieces.at(group[column].Start))
			}
		}
	}
}

// cutObject is an object with some of its cuts, before which it cannot be read.
type cutObject struct {
	*object
	cuts []int64
}

// at returns the piece in which an offset lies.
func (o cutObject) at(offset int64) span {
	next, _ := slices.BinarySearch(o.cuts, offset+1)
	if next == len(o.cuts) {
		return span{o.cuts[next-1], o.Size}
	}
	return span{o.cuts[next-1], min(o.cuts[next]+slack, o.Size)}
}

func (o cutObject) ReadAt(p []byte, offset int64) (int, error) {
	if offset < o.cuts[0] {
		return 0, errors.ErrUnsupported
	}
	if err := o.read(p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

// read fills p, which ends within the object.
func (o cutObject) read(p []byte, offset int64) error {
	var pieces []*piece
	for next := offset; next < offset+int64(len(p)); next = pieces[len(pieces)-1].end {
		pieces = append(pieces, o.cache.get(o.object, o.at(next)))
	}
	for _, piece := range pieces {
		if <-piece.done; piece.err != nil {
			return piece.err
		}
		n := copy(p, piece.data[offset-piece.start:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}
