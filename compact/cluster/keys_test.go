package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// onDevices runs a test on each device that there is.
func onDevices(t *testing.T, test func(*rig, *device.Device)) {
	for _, name := range []pool.Name{pool.CPU, pool.CUDA} {
		t.Run(string(name), func(t *testing.T) {
			d, err := Options{Devices: newPool(t, pool.Options{}), Device: name}.choose(0)
			if errors.Is(err, backend.ErrUnavailable) {
				t.Skip(err)
			}
			r := newRig(t)
			r.must(err)
			test(r, d)
		})
	}
}

func (r *rig) hold(file File, spec Spec) *Held {
	r.Helper()
	h, err := Hold(r.Context(), r.Scope, file, spec)
	r.must(err)
	return h
}

func (r *rig) keys(h *Held, d *device.Device, share float64) []uint32 {
	r.Helper()
	keys, err := h.Keys(r.Context(), d, share)
	r.must(err)
	return slices.Clone(keys)
}

// A table with a row for each cell has each key once, and rows with consecutive keys are neighbours.
func TestCurveVisitsEveryCellByNeighbours(t *testing.T) {
	onDevices(t, func(r *rig, d *device.Device) {
		for _, shape := range [][2]int{{2, 1}, {2, 6}, {3, 2}, {3, 4}, {4, 3}, {5, 1}, {5, 3}} {
			columns, bits := shape[0], shape[1]
			rank := func(row, i int) int { return row >> (i * bits) & (1<<bits - 1) }
			file := r.table(1<<(columns*bits), list(columns, func(i int) string { return fmt.Sprintf("(i >> %d) & %d AS c%d", i*bits, 1<<bits-1, i) }))
			// One bit too few is rounded up.
			h := r.hold(file, Spec{Columns: strings.Split(list(columns, sqltext.ColumnName), ", "), Bits: columns*bits - 1})
			r.must(h.Check(r.Context(), d))
			rows := slices.Repeat([]int{-1}, int(file.Rows))
			for row, key := range r.keys(h, d, 1) {
				if int(key) >= len(rows) || rows[key] >= 0 {
					r.Fatalf("%v: row %d has the key %d, which is taken or too large", shape, row, key)
				}
				rows[key] = row
			}
			for key, row := range rows {
				distance := 0
				for i, decoded := range h.cell(uint32(key)) {
					if int(decoded) != rank(row, i) {
						r.Fatalf("%v: the key %d of row %d decodes to %v", shape, key, row, h.cell(uint32(key)))
					}
					step := rank(row, i) - rank(rows[max(key-1, 0)], i)
					distance += max(step, -step)
				}
				if distance != min(key, 1) {
					r.Fatalf("%v: the step to key %d is %d cells long", shape, key, distance)
				}
			}
		}
	})
}

func TestBoxIsThatOfItsCells(t *testing.T) {
	for columns := 2; columns <= 5; columns++ {
		c := &curve{bits: 12 / columns, axes: make([]axis, columns)}
		for size := uint32(1); size <= 1<<(c.bits*columns); size *= 2 {
			for first := uint32(0); first < 1<<(c.bits*columns); first += size {
				want := box{c.cell(first), c.cell(first)}
				for key := first; key < first+size; key++ {
					want.widen(box{c.cell(key), c.cell(key)}, columns)
				}
				if got := c.box(first+size/3, first+size-1); !slices.Equal(got.low[:columns], want.low[:columns]) || !slices.Equal(got.high[:columns], want.high[:columns]) {
					t.Fatalf("%d columns: %d keys from %d have the box %v, want %v", columns, size, first, got, want)
				}
			}
		}
	}
}

func TestArmsAgreeOnEveryType(t *testing.T) {
	onDevices(t, func(r *rig, d *device.Device) {
		for columns := range slices.Chunk(everyType, 4) {
			file, names := r.table(2500, strings.Join(columns, ", ")), each.Of(columns, nameOf)
			if err := r.hold(file, Spec{Columns: names, RowGroupRows: 200}).Check(r.Context(), d); err != nil {
				r.Errorf("%v: %v", names, err)
			}
		}
	})
}

// DuckDB's own order of each type is the oracle for its ranks.
func TestRanksFollowTheValues(t *testing.T) {
	const rows, bits = 3000, 4
	r := newRig(t)
	for _, column := range everyType {
		name, file := nameOf(column), r.table(rows, column)
		h := r.hold(file, Spec{Columns: []string{name, "i"}, Bits: 2 * bits})
		keys := r.keys(h, nil, 0)
		var counts [1 << bits]int
		var lastRank, lastValue, equal, mostEqual, nulls int
		for _, line := range r.ask("SELECT concat_ws(' ', i, dense_rank() OVER (ORDER BY %s), %[1]s IS NULL) FROM (%s) ORDER BY %[1]s", name, file.Query) {
			fields := strings.Fields(line)
			row, _ := strconv.Atoi(fields[0])
			value, _ := strconv.Atoi(fields[1])
			rank, null := int(h.cell(keys[row])[0]), fields[2] == "true"
			if rank < lastRank || value == lastValue && rank != lastRank || null && (rank != len(counts)-1 || counts[rank] != nulls) {
				t.Fatalf("%s: row %d, the value numbered %d, has the rank %d after %d", name, row, value, rank, lastRank)
			}
			if equal++; value != lastValue {
				equal = 1
			}
			if null {
				nulls++
			}
			counts[rank]++
			lastRank, lastValue, mostEqual = rank, value, max(mostEqual, equal)
		}
		// Only the first bytes of an essay are sampled.
		if most := slices.Max(counts[:]); most > rows/(len(counts)-1)+mostEqual+2 && name != "essay" {
			t.Errorf("%s: the buckets have %v rows, and no value has over %d", name, counts, mostEqual)
		}
	}
}

func TestBoundaryAnywhere(t *testing.T) {
	onDevices(t, func(r *rig, d *device.Device) {
		const rows = 70
		h := r.hold(r.table(rows, "nullif(hash(i) % 9, 3) AS a, CASE WHEN i % 5 > 0 THEN 'some long text ' || hash(i, 1) % 20 END AS b"), Spec{Columns: []string{"a", "b"}, Bits: 4})
		want := r.keys(h, nil, 0)
		for boundary := range rows + 1 {
			if got := r.keys(h, d, float64(boundary)/rows); !slices.Equal(got, want) {
				r.Fatalf("with the boundary at %d the keys are %v, want %v", boundary, got, want)
			}
		}
	})
}

// Neither the device, its share, its memory, the host's nor the threads may show in the file, whether
// or not the quantiles are from a sample.
func TestSameInputSameLayout(t *testing.T) {
	onDevices(t, func(r *rig, d *device.Device) {
		name := pool.Name(d.Name())
		within := func(bytes int64) *pool.Pool { return newPool(r.T, pool.Options{Device: device.Options{Memory: bytes}}) }
		for _, exact := range []int64{0, 10_000} {
			var want string
			for i, opts := range []Options{
				{Device: "none"},
				{Device: name},
				{Device: name, Share: split.Share(0.37), memory: 200 << 10},
				{Device: name, Share: split.Share(1), Devices: within(32 << 10)},
				{Device: name, Devices: within(100)},
			} {
				if exact > 0 && i != 0 && i != 2 {
					continue // a sample is taken from memory, or by a scan if the rows spill
				}
				r.must(r.Exec(r.Context(), fmt.Sprint("SET threads = ", 1+i%3)))
				opts.exactRows = exact
				file := r.table(20_011, "nullif(hash(i) % 50, 7) AS a, 'k' || floor(exp(hash(i, 1) % 900 / 100)) AS b")
				report := r.write(file, Spec{Columns: []string{"a", "b"}, RowGroupRows: 2000}, opts)
				if opts.Share != nil && report.Arms[0].Name != d.Name() {
					r.Errorf("%+v: the arms are %v", opts, report.Arms)
				}
				if i == 0 {
					want = r.layout(file)
				} else if r.layout(file) != want {
					r.Errorf("%+v gives another layout", opts)
				}
			}
		}
	})
}

func TestWithoutACompiler(t *testing.T) {
	r := newRig(t)
	for _, compiler := range []string{"no-such-compiler", "false"} {
		t.Setenv("CXX", compiler)
		file, spec := r.table(minCPUValues/2, "hash(i) AS a"), Spec{Columns: []string{"a", "i"}}
		if _, err := Write(t.Context(), r.Scratch, file, spec, Options{Devices: newPool(t, pool.Options{}), Device: "cpu", Share: split.Share(1)}); !errors.Is(err, backend.ErrUnavailable) {
			t.Errorf("a share for %s gives %v", compiler, err)
		}
		report := r.write(file, spec, Options{Devices: newPool(t, pool.Options{CUDA: cuda.Options{Ordinal: 99}})})
		if r.same(file); slices.ContainsFunc(report.Arms, func(a split.ArmReport) bool { return a.Name != hostArm }) {
			t.Errorf("with %s the arms are %v", compiler, report.Arms)
		}
	}
}
