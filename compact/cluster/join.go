package cluster

import (
	"os"
	"sync"

	"github.com/ducksplit/ducksplit/internal/parquetjoin"
)

// joiner makes one Parquet file of several, which may come in any order.
type joiner struct {
	mu sync.Mutex
	// waiting has the files that have come before their turn. busy says that a caller is appending.
	waiting map[int]groupFile
	next    int
	busy    bool

	to      *os.File
	size    int64
	footers parquetjoin.Joiner
}

func newJoiner(to *os.File) *joiner { return &joiner{to: to, waiting: map[int]groupFile{}} }

// backlog returns the number of files that wait for their turn.
func (j *joiner) backlog() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.waiting)
}

// add takes over the file with a number. It is safe for concurrent use, and waits for no other call.
func (j *joiner) add(number int, p groupFile) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waiting[number] = p; j.busy {
		return nil
	}
	for j.busy = true; j.waiting[j.next].File != nil; j.next++ {
		p := j.waiting[j.next]
		delete(j.waiting, j.next)
		j.mu.Unlock()
		err := j.append(p.File)
		p.discard()
		if j.mu.Lock(); err != nil {
			return err
		}
	}
	j.busy = false
	return nil
}

// discard drops the files whose turn has not come, once no add is under way.
func (j *joiner) discard() {
	for _, p := range j.waiting {
		p.discard()
	}
}

func (j *joiner) append(file *os.File) error {
	start, end, err := j.footers.Add(file)
	if err != nil {
		return err
	}
	if err := copyRange(j.to, file, start, end); err != nil {
		return err
	}
	startWriteback(j.to, j.size, end-start)
	j.size += end - start
	return nil
}

// finish writes the footer, once all the files have been added.
func (j *joiner) finish() error {
	footer, err := j.footers.Footer()
	if err == nil {
		_, err = j.to.Write(footer)
	}
	return err
}
