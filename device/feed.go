package device

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// feed says where the columns of a run come from, and which of them it is to keep.
type feed struct {
	store   *store
	table   *Table
	columns []*feedColumn
	// inputs gives the column of each of the program's inputs.
	inputs []int
	// resident marks the units that all the columns had when the run began.
	resident []bool
	// reads says that some unit is not resident, so that dictionaries may grow.
	reads bool
	// deleted is the address of the table's bitmap of deleted rows, if it has one.
	deleted uint64
	// reserved is the memory that keeping columns may take during the run.
	reserved int64
}

type feedColumn struct {
	*column
	// read is the shape in which the column is read. It is its own unless that is asBytes.
	read source.Shape
	// coded says that every chunk needs codes, and plain that it needs its text.
	coded, plain bool
	// keepRows is how many leading rows to keep.
	keepRows int64
}

// newFeed takes the run's inputs.
func (r *run) newFeed(keep bool) (*feed, error) {
	f := &feed{store: &r.device.resident, table: r.table}
	if err := f.store.inherit(f.table); err != nil {
		return nil, err
	}
	for _, input := range r.inputs {
		i := f.add(r.survey.shapeOf(input))
		c := f.columns[i]
		if own := r.survey.facts[input.Column].shape; own.Name != c.shape.Name {
			c.read = own
			c.read.Width, c.read.Narrow, c.read.Base = own.Type.Size(), false, 0
		}
		c.coded, c.plain = c.coded || input.Coded, c.plain || !input.Coded
		f.inputs = append(f.inputs, i)
	}
	return f, f.open(keep)
}

// dictionaryOf returns the dictionary of a column that the kernels read as codes.
func (r *run) dictionaryOf(column int) *dictionary {
	input := slices.Index(r.inputs, kernels.Input{Column: column, Coded: true})
	return r.feed.columns[r.feed.inputs[input]].dictionary
}

// add returns the index of a column, adding it if it is new.
func (f *feed) add(shape source.Shape) int {
	i := slices.IndexFunc(f.columns, func(c *feedColumn) bool { return c.shape.Name == shape.Name })
	if i < 0 {
		i, f.columns = len(f.columns), append(f.columns, &feedColumn{column: f.store.column(f.table, shape), read: shape})
	}
	return i
}

// open makes room for the columns that are to be kept. If not all their rows fit, the leading ones
// are kept, which are those that the device takes first.
func (f *feed) open(keep bool) error {
	var fresh []*feedColumn
	var rowBytes int64
	for _, c := range f.columns {
		if c.outgrown && keep {
			if err := f.store.empty(c.column); err != nil {
				return err
			}
		}
		if c.rows == 0 && (c.coded || !c.unkeepable) {
			fresh, rowBytes = append(fresh, c), rowBytes+c.rowBytes()
		} else if keep {
			c.keepRows = c.rows
		}
	}
	if keep && len(fresh) > 0 {
		spared := each.Of(f.columns, func(c *feedColumn) *column { return c.column })
		if err := f.store.evict(f.store.budget()-rowBytes*f.table.Rows(), spared); err != nil {
			return err
		}
		rows := f.table.Rows()
		if fit := max(0, f.store.budget()-f.store.bytes()) / rowBytes; fit < rows {
			rows = f.table.units[f.table.unitAt(fit)].First
		}
		for _, c := range fresh {
			c.keepRows = rows
		}
		f.reserved = rows * rowBytes
	}
	f.resident = make([]bool, len(f.table.units))
	for i := range f.resident {
		// A column that is here only to be kept is no reason to read a unit that it cannot take.
		f.resident[i] = !slices.ContainsFunc(f.columns, func(c *feedColumn) bool {
			return !c.loaded[i] && (c.coded || c.plain || f.table.units[i].End() <= c.keepRows)
		})
	}
	f.reads = slices.Contains(f.resident, false)
	return nil
}

// rowBytes estimates the memory that a row of a chunk takes.
func (f *feed) rowBytes() (bytes int64) {
	const textBytes = 32
	for _, c := range f.columns {
		if bytes += c.rowBytes(); c.plain && c.shape.Type.Textual() {
			bytes += textBytes
		}
	}
	return bytes
}

// uploadDictionaries gives the kernels the text of resident columns.
func (f *feed) uploadDictionaries(w *worker) error {
	for _, c := range f.columns {
		if !c.plain || c.dictionary == nil || c.rows == 0 || c.uploadedCodes == c.dictionary.len() {
			continue
		}
		offsets, bytes := c.dictionary.entries()
		if err := w.place(&c.offsets, view[byte](offsets)); err != nil {
			return err
		}
		if err := w.place(&c.bytes, bytes); err != nil {
			return err
		}
		c.uploadedCodes = len(offsets) - 1
	}
	return nil
}

// uploadDeleted gives the kernels the bitmap of deleted rows. It stays resident as a column does.
func (f *feed) uploadDeleted(w *worker, keep bool) error {
	if !f.table.HasDeleted() {
		return nil
	}
	c := f.store.column(f.table, source.Shape{Name: "\x00deleted"})
	if !c.loaded[0] {
		if err := w.place(&c.data, view[byte](f.table.Deleted())); err != nil {
			return err
		}
		c.loaded[0] = keep
	}
	f.deleted = c.data.address()
	return nil
}

// close ends the run's use of the columns. Only a run that has succeeded has surely stored the
// units that it has marked.
func (f *feed) close(succeeded bool) error {
	for _, c := range f.columns {
		for i := range c.arrived {
			c.loaded[i], c.arrived[i] = c.loaded[i] || succeeded && c.arrived[i], false
		}
	}
	return f.store.tidy()
}
