package device

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// Joining returns the job with the index of each join's build side. Only such a job can run a query with joins.
func (j *Job) Joining(indexes []*join.Index) *Job {
	return &Job{query: j.query, table: j.table, sortedKey: j.sortedKey, shape: j.shape, values: j.values, unjoined: j, indexes: indexes}
}

// withoutPartners returns the analysis with those row groups rejected too in which no row can find a partner that it needs,
// or pass a condition on the values of its partner. So the value of a scalar subquery skips as much as a literal does.
func (s analysis) withoutPartners(j *Job) *analysis {
	s.rejected = slices.Clone(s.rejected)
	reject := func(rejects func(plan.Inputs) bool) {
		for group, rows := range j.table.RowGroups() {
			if !s.rejected[group] && rejects(s.groupBounds(group)) {
				s.rejected[group], s.skipped = true, s.skipped+rows.Rows
			}
		}
	}
	conditions := slices.Clone(j.query.Filter)
	for i, join := range j.query.Joins {
		if !join.Kind.NeedsPartner() {
			continue
		}
		conditions = append(conditions, join.Condition...)
		for k, key := range join.Keys {
			if key.Probe.Type.Exact() && key.Probe.JoinsBefore() == 0 && key.Probe.Native() {
				reject(func(scanned plan.Inputs) bool { return j.indexes[i].Excludes(k, key.Probe.Bounds(scanned)) })
			}
		}
	}
	for _, condition := range conditions {
		if partners := j.partnerBounds(condition); len(partners) > 0 && condition.Native() {
			reject(func(scanned plan.Inputs) bool {
				return condition.Rejects(func(ref plan.Ref) plan.Bounds {
					if ref.From == plan.FromScan {
						return scanned(ref)
					}
					return partners[ref]
				})
			})
		}
	}
	return &s
}

// partnerBounds returns those of the build sides' columns in a condition, or nil unless all but the scan's columns have some.
func (j *Job) partnerBounds(condition *plan.Expr) map[plan.Ref]plan.Bounds {
	all := map[plan.Ref]plan.Bounds{}
	for _, ref := range plan.Refs(condition) {
		if ref.From == plan.FromScan {
			continue
		} else if ref.From != plan.FromJoins {
			return nil
		}
		shape := j.indexes[ref.Join].Shape.Columns[ref.Column]
		if !shape.Type.Exact() || shape.Min.Cmp(shape.Max) > 0 {
			return nil
		}
		all[ref] = plan.Bounds{Min: shape.Min, Max: shape.Max, Nullable: true}
	}
	return all
}

// uploadIndexes gives the kernels the build sides. They stay in a worker of their own until that is closed,
// so the host's kernels read them where they lie.
func (r *run) uploadIndexes() (err error) {
	if len(r.indexes) == 0 {
		return nil
	}
	if r.indexHolder, err = r.newWorker(); err != nil {
		return err
	}
	w := r.indexHolder
	send := func(columns []source.Column) []kernels.Column {
		addresses := make([]kernels.Column, len(columns))
		for i, c := range columns {
			w.send(c.Data, &addresses[i].Data)
			w.send(c.Valid, &addresses[i].Valid)
			w.send(view.As[byte](c.Offsets), &addresses[i].Offsets)
			w.send(c.Bytes, &addresses[i].Bytes)
		}
		return addresses
	}
	r.uploadedIndexes = make([]kernels.Index, len(r.indexes))
	for i, x := range r.indexes {
		to := &r.uploadedIndexes[i]
		w.send(view.As[byte](x.Directory), &to.Directory)
		w.send(view.As[byte](x.Keys), &to.Keys)
		w.send(view.As[byte](x.Starts), &to.Starts)
		to.Texts, to.Columns = send(x.Texts), send(x.Columns)
	}
	return cmp.Or(w.upload(), w.queue.Wait())
}

// joinedTexts returns the entries of a build side's column.
func (r *run) joinedTexts(ref plan.Ref) (offsets []uint32, bytes []byte) {
	c := &r.indexes[ref.Join].Columns[ref.Column]
	return c.Offsets, c.Bytes
}

// matcher is one worker's sink for a program that lists tuples, as kernels/src/match.h describes. It gives
// each list to another sink, as a chunk whose rows are those tuples.
type matcher struct {
	run          *run
	to           sink
	status, list alloc.Buffer
	// room is the most tuples in a list, and stride the rows that are expected to fill most of that.
	room, stride int
}

func (m *matcher) free() error { return m.run.device.memory.Free(&m.status, &m.list) }

func (m *matcher) consume(ctx context.Context, w *worker, c *chunk) error {
	p, err := m.run.programFor(ctx, c)
	if err != nil {
		return err
	} else if p.ListWords == 0 {
		return m.to.consume(ctx, w, c)
	}
	if m.room == 0 {
		m.room = int(min(int64(m.run.limits.listTuples), p.MostRows))
		m.stride = m.room
	}
	listed := *c
	for begin := 0; begin < c.rows; {
		rows := min(m.stride, c.rows-begin)
		tuples, err := m.match(w, p, &listed, begin, begin+rows)
		switch {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case tuples > m.room && rows == 1:
			m.room = tuples
			continue
		case tuples > m.room: // the host's kernel has stopped counting
			m.stride = max(1, min(rows/2, rows*m.room/tuples))
			continue
		case rows == m.stride:
			m.stride = max(1, min(4*rows, c.rows, rows*m.room/max(tuples, 1)*7/8))
		}
		listed.rows, listed.scanned, begin = tuples, rows, begin+rows
		if tuples > 0 {
			if err := w.codeListed(m.list, tuples); err != nil {
				return err
			}
			if err := m.to.consume(ctx, w, &listed); err != nil {
				return err
			}
		}
	}
	return nil
}

// match lists what some rows make, and returns the number of tuples, which may be more than the list holds.
func (m *matcher) match(w *worker, p *program, c *chunk, begin, end int) (int, error) {
	var seen kernels.MatchStatus
	memory := m.run.device.memory
	if err := cmp.Or(memory.Ensure(&m.status, int(unsafe.Sizeof(seen))), memory.Ensure(&m.list, 4*p.ListWords*m.room)); err != nil {
		return 0, err
	}
	c.List, c.ListRoom = m.list.Address(), uint64(m.room)
	frame := kernels.MatchFrame{Status: m.status.Address(), Begin: uint64(begin), End: uint64(end), List: c.List}
	err := cmp.Or(w.queue.Zero(m.status.At, int(unsafe.Sizeof(seen))), w.launch(p, kernels.Match, end-begin, c, view.Words(&frame)),
		w.queue.Read(view.Bytes(&seen), m.status.At))
	if err == nil && seen.Fault != 0 {
		err = m.run.fault(p, seen.Fault)
	}
	return int(seen.Tuples), err
}
