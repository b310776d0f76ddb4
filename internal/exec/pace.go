package exec

import (
	"sort"
	"time"

	"github.com/ducksplit/ducksplit/split"
)

// maxHostClaims bounds the host's statements, each of which may return every group.
const maxHostClaims = 8

// pace sizes the host's claims. Each is most of what the host would do before the arms meet, going
// by their speeds during the last, so claims shrink geometrically and the arms end together.
type pace struct {
	*execution
	claims *split.Claims
	// threads is what DuckDB has of the budget.
	threads int
	count   int
	// hostRows and deviceRows are what each arm did during the host's last claim.
	hostRows, deviceRows int64
	took                 time.Duration
}

func (p *pace) expect(rows split.Range) time.Duration {
	return time.Duration(float64(p.took) * float64(rows.Rows) / float64(max(p.hostRows, 1)))
}

func (p *pace) deviceIsDone() bool {
	select {
	case <-p.deviceDone:
		return true
	default:
		return false
	}
}

// shareThreads leaves the device its threads while it is racing. A pinned share says nothing of
// which arm will end first, so then the system's scheduler shares the cores out.
func (p *pace) shareThreads() error {
	if p.claims.Pinned() || p.opts.Alone || p.claims.Other().Rows == 0 || p.deviceIsDone() {
		return p.useThreads(p.opts.Threads)
	}
	return p.useThreads(max(1, p.opts.Threads-p.deviceThreads()))
}

func (p *pace) useThreads(threads int) error {
	if threads == p.threads {
		return nil
	}
	err := p.arm.ReserveThreads(p.threads - threads)
	if err == nil {
		p.threads = threads
	}
	return err
}

func (p *pace) size(free split.Range) int64 {
	p.count++
	var rows int64
	switch {
	case p.claims.Pinned() || p.deviceIsDone():
		return free.Rows
	case p.count == 1:
		rows = free.Rows / 32
	case p.deviceRows == 0: // it is still starting, and may be very fast once it has
		rows = min(2*p.hostRows, max(p.hostRows, free.Rows/4))
	default:
		fair := float64(free.Rows) * float64(p.hostRows) / float64(p.hostRows+p.deviceRows)
		if rows = int64(fair); p.count < maxHostClaims {
			rows = rows * 3 / 4
		}
	}
	// A claim starts with a row group, and has one for each thread, unless they are huge.
	const hugeGroupRows = 1 << 20
	groups := p.Table.RowGroups()
	at := func(row int64) int {
		return sort.Search(len(groups), func(i int) bool { return groups[i].First+groups[i].Rows > row })
	}
	first := max(0, min(at(free.End()-rows), at(free.End()-1)+1-p.threads))
	return min(free.End()-groups[first].First, rows+hugeGroupRows*int64(p.threads))
}
