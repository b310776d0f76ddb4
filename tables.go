package ducksplit

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

type (
	// TextOptions overrule what is detected in CSV, TSV and JSON. The zero value detects everything.
	// It has these fields, of which docs/input.md says more:
	//
	//	Format      TextFormat
	//	Encoding    string             a WHATWG label, such as "utf-16le"
	//	Delimiter   string             one ASCII character, or "tab"
	//	Quote       string             one ASCII character, or "none"
	//	Header      *bool              whether the first row names the columns
	//	SkipRows    *int               lines above the header
	//	SkipFooter  *int               rows after the data
	//	PadRows     bool               a row with too few fields ends in NULLs
	//	Decimal     string             "." or ","
	//	DateFormat  string             as for strptime, such as "%d/%m/%Y"
	//	Null        []string           further spellings of NULL
	//	ColumnTypes map[string]string  SQL types, by column name
	//	DuckDB      bool               read it just as DuckDB would, with no option above but Format
	//	Whole       bool               look at every row, and not at a sample
	//	TempDir     string             the folder for copies of the text
	TextOptions = textfile.Options
	// TextFormat is "csv", "tsv" or "json".
	TextFormat = textfile.Format
	// TextNote says what was assumed or left out at a place in a text file, and which option overrules it.
	// Its method String gives all that. The place is in its fields File, Line (from 1), Column and Value.
	TextNote = textfile.Note
	// TextError is a TextNote on why a text file cannot be read, or can be in more than one way.
	// Find one with errors.As and a *TextError.
	TextError = textfile.Error
)

// Register makes the Parquet, Arrow IPC, CSV, TSV or JSON at path a table, in the place of any of
// that name. The path is a file, a glob, or a folder with its subfolders, and is looked at again for
// each statement. A pipe is read to its end at once. With drivers/s3 imported, it may be an s3:// URL.
func (e *Engine) Register(ctx context.Context, name, path string) error {
	return e.RegisterText(ctx, name, path, e.opts.Text)
}

// RegisterText is Register with options of its own, in the place of the engine's.
func (e *Engine) RegisterText(ctx context.Context, name, path string, opts TextOptions) error {
	defer e.executor.Sweep()
	return e.db.RegisterText(ctx, name, path, opts)
}

// RegisterReader reads a stream to its end, and makes a table of the Parquet, Arrow IPC or text in it.
// Arrow is held in memory, and the others in a temporary file.
func (e *Engine) RegisterReader(ctx context.Context, name string, r io.Reader, opts TextOptions) error {
	defer e.executor.Sweep()
	label := name
	if file, named := r.(interface{ Name() string }); named {
		label = file.Name()
	}
	return e.db.RegisterReader(ctx, name, label, r, opts)
}

// RegisterArrow makes record batches a table, without a copy. They all have the schema. The engine
// retains them until the table is replaced or unregistered, or it is closed, and they must not change.
func (e *Engine) RegisterArrow(ctx context.Context, name string, schema *arrow.Schema, batches ...arrow.RecordBatch) error {
	defer e.executor.Sweep()
	return e.db.RegisterArrow(ctx, name, schema, batches)
}

// Unregister drops a registered table. Its batches, its temporary files and what the devices hold of
// those are freed, so a query that is still reading them may fail.
func (e *Engine) Unregister(ctx context.Context, name string) error {
	defer e.executor.Sweep()
	return e.db.Unregister(ctx, name)
}

// Pin reads columns of a table, given by its name or path, onto the engine's device. They stay until
// Unpin, or until the table's files change. With no columns it takes all that kernels can read. It
// returns the number of rows that fit, which are the leading ones of the table, or of each GPU's portion.
func (e *Engine) Pin(ctx context.Context, table string, columns ...string) (rows int64, err error) {
	release, err := e.lake.Hold(ctx, e.db, table)
	if err != nil {
		return 0, err
	}
	defer release()
	d, err := e.devices.Best(pool.Name(e.opts.Device))
	var t *resident.Table
	if err == nil {
		t, err = e.executor.Hold(ctx, table, true)
	}
	if err == nil {
		rows, err = d.Pin(ctx, t, columns)
	}
	if err != nil {
		return 0, fmt.Errorf("pin %s: %w", table, err)
	}
	return rows, nil
}

// Unpin frees all that the devices hold of a table, pinned or not.
func (e *Engine) Unpin(ctx context.Context, table string) error {
	release, err := e.lake.Hold(ctx, e.db, table)
	if err != nil {
		return err
	}
	defer release()
	t, err := e.executor.Hold(ctx, table, false)
	for _, d := range e.devices.Opened() {
		if err == nil {
			err = d.Unpin(ctx, t)
		}
	}
	if err != nil {
		return fmt.Errorf("unpin %s: %w", table, err)
	}
	return nil
}
