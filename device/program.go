package device

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/kernels"
)

// program is a loaded program.
type program struct {
	*kernels.Program
	// entries holds its kernels by name.
	entries map[string]backend.Kernel
}

// generate returns the program for a chunk, whose keys have room for every code given out so far.
func (r *run) generate(c *chunk) (*kernels.Program, error) {
	forms := make([]textForm, len(r.codes))
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, input := range r.inputs {
		column := r.feed.Columns[r.columnOf[i]]
		if column.Shape.Type.Textual() {
			forms[i].width = c.widths[i]
		}
		if input.Coded {
			if column.Late { // so that one program serves before and after the coding
				r.codes[i] = max(r.codes[i], r.mostCodes())
			}
			r.codes[i] = r.roomFor(r.codes[i], int64(column.Dictionary.Len()), column.Shape.Nullable)
			forms[i].codes = r.codes[i]
		}
	}
	for i, l := range r.lookups {
		if i += len(r.inputs); l.texts != nil {
			r.codes[i] = r.roomFor(r.codes[i], int64(l.texts.Len()), true)
			forms[i].codes = r.codes[i]
		}
	}
	spec := kernels.Spec{Target: r.device.backend.Target(), DirectBytes: min(r.limits.tableBytes, r.limits.directBytes), Compensated: r.compensated}
	if !r.sharesGroups() {
		spec.Tables = r.limits.workers
		if r.feed.Reads && slices.ContainsFunc(r.codes, func(room int64) bool { return room > 0 }) {
			// A table that codes outgrow is built again: each time if it has several keys, and otherwise once, as a hashed one.
			spec.DirectBytes = min(spec.DirectBytes, r.limits.cachedBytes/int64(2*min(max(len(r.query.Partial().Keys), 1), 2)))
		}
	}
	spec.Lists = r.feed.HasLate()
	spec.Unique = c.resident && slices.ContainsFunc(r.inputs, r.analysis.readsText)
	p, err := r.program(r.analysis, spec, forms)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrUnavailable, err)
	}
	if p.Layout == nil || p.Layout.Direct || !r.feed.Reads {
		return p, nil
	}
	// A hashed table gains little from narrow keys, and may be large.
	for i, room := range r.codes {
		if room > 0 {
			r.codes[i] = max(room, r.mostCodes())
			forms[i].codes = r.codes[i]
		}
	}
	return r.program(r.analysis, spec, forms)
}

// mostCodes is room for two codes a row. Only a dictionary with unused entries can outgrow that.
func (r *run) mostCodes() int64 { return min(2*r.table.Rows(), 1<<32) }

// roomFor returns how many codes a key should have room for: with NULL, a power of two. Outgrowing it rebuilds a
// table of several keys, so their room then at least quadruples. The table of a lone key only gets more slots.
func (r *run) roomFor(room, codes int64, nullable bool) int64 {
	if codes <= room && room > 0 {
		return room
	}
	var null int64
	if nullable {
		null = 1
	}
	if len(r.query.Partial().Keys) > 1 {
		codes = max(codes, 4*room-null)
	}
	return 1<<bits.Len64(uint64(max(codes+null, 2)-1)) - null
}

func (r *run) programFor(ctx context.Context, c *chunk) (*program, error) {
	generated, err := r.generate(c)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	p := r.loaded[generated]
	r.mu.Unlock()
	if p != nil {
		return p, nil
	}
	p = &program{Program: generated}
	if p.entries, err = r.load(ctx, generated.Source, generated.Kernels...); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loaded[generated] = p
	return p, nil
}

func (r *run) load(ctx context.Context, source string, names ...string) (map[string]backend.Kernel, error) {
	const compileTime = 700 * time.Millisecond // a run that has done more work than this had better wait
	if r.opts.Impatient && time.Since(r.began) < compileTime && !r.device.ready(source, r.Used()) {
		return nil, ErrCompiling
	}
	start := time.Now()
	r.opts.stall(true)
	module, err := r.device.load(ctx, source)
	r.opts.stall(false)
	r.compiling.Add(int64(time.Since(start)))
	entries := map[string]backend.Kernel{}
	for _, name := range names {
		if err == nil {
			entries[name], err = module.Kernel(name)
		}
	}
	return entries, err
}

// fault returns the error for the check whose number a kernel has reported.
func (r *run) fault(p *program, number uint64) error {
	if number == kernels.ImpreciseFault {
		return kernels.ErrImprecise
	}
	message, index := p.Fault(number)
	if index >= 0 {
		l := r.lookups[index]
		l.mu.Lock()
		defer l.mu.Unlock()
		message = l.failure + " (for this or another value of " + message + ")"
	}
	return valueError(message)
}
