package device

import (
	"math/bits"

	"github.com/ducksplit/ducksplit/kernels"
)

// limits shares out the device's threads and memory.
type limits struct {
	workers int
	// readerThreads load one worker's pages, if there are fewer row groups to scan than threads.
	readerThreads int
	// chunkRows are read at a time, and spanRows scanned at a time where they are resident.
	chunkRows int
	spanRows  int64
	// hashedRows go into a hashed table at a time. It must have room for all of them to be new.
	hashedRows int
	// listTuples are matched at a time, and writtenRows put out at a time where groups are unmerged.
	listTuples, writtenRows int
	// pageBytes is the most with which a worker has a GPU decode pages.
	pageBytes int
	// tableBytes is the most that one table of groups may take.
	tableBytes int64
	// directBytes is the most for a direct table, and cachedBytes for a hashed one whose groups
	// could be partitioned instead.
	directBytes, cachedBytes int64
}

// tuning holds the sizes that suit each target when memory is plentiful. On the host, a chunk and
// a small hashed table stay in the second-level cache. A GPU wants launches that fill it.
var tuning = map[kernels.Target]limits{
	kernels.CPU:  {chunkRows: 1 << 15, spanRows: 1 << 18, hashedRows: 1 << 12, listTuples: 1 << 15, writtenRows: batchRows, directBytes: 64 << 20, cachedBytes: 16 << 20},
	kernels.CUDA: {chunkRows: 1 << 20, spanRows: 1 << 28, hashedRows: 1 << 22, listTuples: 1 << 24, writtenRows: 1 << 20, directBytes: 4 << 30},
}

// share gives a quarter of the memory that resident columns leave to chunks, and the rest to
// groups, of which half is for the table and half for its records while it grows. Each squeeze
// quarters the sizes.
func (r *run) share(squeeze int) limits {
	const (
		minWorkerBytes = 1 << 20
		listBytes      = 12 // for each row, in the lists of top-k
	)
	d := r.device
	// A key's dictionary may have grown beyond the columns' part, but does not take the back end's memory.
	free := max(d.memory.Limit()-d.cache.Bytes()-r.feed.Reserved, d.memory.Limit()/8)
	l := tuning[d.backend.Target()]
	l.workers = int(max(1, min(int64(r.opts.Threads), int64(len(r.table.Units)), free/minWorkerBytes)>>squeeze))
	workerBytes := free / 4 / int64(l.workers)
	l.chunkRows = int(max(1, min(int64(l.chunkRows), workerBytes/(r.feed.RowBytes()+listBytes))>>(2*squeeze)))
	if squeeze == 0 {
		l.pageBytes = int(min(workerBytes, 1<<30))
	}
	if r.query != nil {
		l.readerThreads = r.opts.Threads / max(len(r.analysis.rejected)-len(marked(r.analysis.rejected)), 1)
		tupleBytes, recordBytes := int64(4*(1+len(r.query.Joins))), int64(16*(1+len(r.query.Partial().Keys)))
		l.listTuples = int(max(1, min(int64(l.listTuples), workerBytes/2/tupleBytes)>>(2*squeeze)))
		l.writtenRows = int(max(1, min(int64(l.writtenRows), workerBytes/recordBytes)>>(2*squeeze)))
	}
	if r.ranking != nil {
		l.spanRows = min(l.spanRows/16, workerBytes/listBytes) // so that the threshold rises sooner
	}
	if r.sorter != nil { // a worker holds a record for each row of its chunk
		recordBytes := int64(8 * (3*len(r.query.Sink.OrderBy()) + 1))
		l.spanRows = min(l.spanRows/16, workerBytes/2/recordBytes)
		l.chunkRows = int(max(1, min(int64(l.chunkRows), workerBytes/2/recordBytes)))
	}
	l.tableBytes = free * 3 / 8 >> (2 * squeeze)
	if d.isGPU() { // a table's groups are read into the host's memory all at once
		l.tableBytes = min(l.tableBytes, d.host.account.Allowance()/2>>(2*squeeze))
	}
	if !r.sharesGroups() && r.sorter == nil {
		l.tableBytes /= int64(l.workers)
	}
	// A power of two changes seldom, so programs are found again.
	l.tableBytes = 1 << bits.Len64(uint64(max(l.tableBytes, 1))) >> 1
	return l
}
