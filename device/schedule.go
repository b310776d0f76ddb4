package device

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/split"
)

// span is rows that one worker scans in one go: part or all of a unit that must be read, or of
// several neighbouring units that are resident.
type span struct {
	split.Range
	// firstUnit and lastUnit index the table's units.
	firstUnit, lastUnit int
	resident            bool
}

// schedule hands the run's workers their spans. It claims rows only as they are needed, so that
// the arms meet where their speeds put them.
type schedule struct {
	run    *run
	claims *split.Claims
	start  time.Time

	mu      sync.Mutex
	pending []span
	scanned []bool // by row group
	asked   bool   // to take rows over
}

func newSchedule(r *run, claims *split.Claims) *schedule {
	s := &schedule{run: r, claims: claims, start: time.Now(), scanned: make([]bool, len(r.analysis.rejected))}
	if claims.Pinned() || r.opts.Greedy {
		claims.Next(r.table.Rows())
	}
	s.add(claims.Held()) // which includes the rows of an attempt that has failed
	if r.ranking != nil {
		s.bestFirst()
	}
	return s
}

// add cuts claimed rows into spans, and drops those that the filter rejects.
func (s *schedule) add(rows split.Range) {
	r := s.run
	for i := r.table.UnitAt(rows.First); rows.Rows > 0; i++ {
		u := r.table.Units[i]
		piece := span{split.Range{First: rows.First, Rows: min(u.End(), rows.End()) - rows.First}, i, i, r.feed.Resident[i]}
		rows = split.Range{First: piece.End(), Rows: rows.Rows - piece.Rows}
		last := len(s.pending) - 1
		switch {
		case r.analysis.rejected[u.Group]:
		case last >= 0 && piece.resident && s.pending[last].resident && s.pending[last].End() == piece.First &&
			s.pending[last].Rows+piece.Rows <= r.limits.spanRows:
			s.pending[last].Rows += piece.Rows
			s.pending[last].lastUnit = i
		default:
			s.pending = append(s.pending, piece)
		}
	}
}

// bestFirst orders the spans so that the threshold of a top-k rises early: by what their statistics
// promise, and otherwise both ends first and then ever finer. So rows that come sorted the wrong
// way round do not each displace an earlier one.
func (s *schedule) bestFirst() {
	last := len(s.run.table.Units) - 1
	scatter := func(p span) uint32 {
		if p.lastUnit == last {
			return 0
		}
		return bits.Reverse32(uint32(p.firstUnit))
	}
	slices.SortStableFunc(s.pending, func(a, b span) int {
		switch { // the threshold that resident rows set may spare reading the others
		case a.resident && !b.resident:
			return -1
		case b.resident && !a.resident:
			return 1
		}
		return cmp.Or(cmp.Compare(s.lead(a), s.lead(b)), cmp.Compare(scatter(a), scatter(b)))
	})
}

// lead returns the best leading word that a row of the span can have.
func (s *schedule) lead(p span) uint64 {
	units := s.run.table.Units
	return slices.Min(s.run.analysis.leads[units[p.firstUnit].Group : units[p.lastUnit].Group+1])
}

// next returns a span, or false when the arm has no more rows.
func (s *schedule) next() (span, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		for len(s.pending) == 0 {
			rows, claimed := s.claims.NextFunc(s.claimSize)
			if !claimed {
				if rows = s.takeOver(); rows.Rows == 0 {
					return span{}, false
				}
			}
			s.add(rows)
		}
		p := s.pending[0]
		s.pending = s.pending[1:]
		if s.run.ranking != nil && s.run.ranking.Excludes(s.lead(p)) {
			continue
		}
		for _, u := range s.run.table.Units[p.firstUnit : p.lastUnit+1] {
			s.scanned[u.Group] = true
		}
		return p, true
	}
}

func (s *schedule) takeOver() split.Range {
	held := s.claims.Held().Rows
	if s.run.opts.TakeOver == nil || s.asked || held == 0 {
		return split.Range{}
	}
	s.asked = true
	return s.run.opts.TakeOver(time.Since(s.start).Seconds() / float64(held))
}

// claimSize asks for the next unit, and for all that follow it and need no reading.
func (s *schedule) claimSize(free split.Range) int64 {
	r := s.run
	i := r.table.UnitAt(free.First)
	for i+1 < len(r.table.Units) && (r.feed.Resident[i] || r.analysis.rejected[r.table.Units[i].Group]) {
		i++
	}
	return r.table.Units[i].End() - free.First
}
