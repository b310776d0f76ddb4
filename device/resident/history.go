package resident

import "sync"

// maxShapes bounds the shapes of query that a table's history holds.
const maxShapes = 256

// Way is a way of running a query on the host's cores.
type Way int

// The ways.
const (
	// OnHost leaves every row to DuckDB.
	OnHost Way = iota
	// Reading has the kernels run on rows that are read from the files.
	Reading
	// InPlace has them run on resident columns.
	InPlace
	ways
)

// Speed is what the runs of one way have taken.
type Speed struct {
	Runs int
	// Best is the least time that a run has taken, in seconds for each value. Other work on the machine can only add to a time.
	Best float64
}

// Speeds holds those of the queries of one shape, by way.
type Speeds [ways]Speed

// History is what queries have done with one version of a table. It is safe for concurrent use.
type History struct {
	mu     sync.Mutex
	used   map[string]bool // by column
	shapes map[string]Speeds
	// latest is not in shapes yet. Finding a shape takes a millisecond, which a table's first query is spared.
	latest *timing
}

type timing struct {
	shape   func() string
	way     Way
	seconds float64
}

// Use notes that a query has read some columns.
func (h *History) Use(columns []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.used == nil {
		h.used = map[string]bool{}
	}
	for _, name := range columns {
		h.used[name] = true
	}
}

// Used reports whether each of some columns has been read before.
func (h *History) Used(columns []string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range columns {
		if !h.used[name] {
			return false
		}
	}
	return true
}

// Record notes the time of a run, in seconds for each value.
func (h *History) Record(shape func() string, way Way, seconds float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settle()
	h.latest = &timing{shape, way, seconds}
}

func (h *History) settle() {
	if h.latest == nil {
		return
	}
	shape, way, seconds := h.latest.shape(), h.latest.way, h.latest.seconds
	h.latest = nil
	speeds, known := h.shapes[shape]
	if h.shapes == nil || !known && len(h.shapes) == maxShapes {
		h.shapes = map[string]Speeds{}
	}
	s := &speeds[way]
	if s.Runs++; s.Runs == 1 || seconds < s.Best {
		s.Best = seconds
	}
	h.shapes[shape] = speeds
}

// Speeds returns what the queries of a shape have taken.
func (h *History) Speeds(shape func() string) Speeds {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.settle(); h.shapes == nil {
		return Speeds{}
	}
	return h.shapes[shape()]
}
