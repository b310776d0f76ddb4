package duck

/*
void ducksplitBind(void *info);
void ducksplitInit(void *info);
void ducksplitInitThread(void *info);
void ducksplitScan(void *info, void *chunk);
void ducksplitForget(void *data);
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// The table functions through which SQL reads what is exposed. The second scans only the columns in use.
const (
	rowsFunction    = "ducksplit_rows"
	columnsFunction = "ducksplit_batches"
)

// Table is rows in Go's care that can be exposed to SQL.
type Table interface {
	// Bind declares the columns and the number of rows.
	Bind(duckdb.BindInfo)
	// Start begins a scan.
	Start(duckdb.InitInfo) (Scan, error)
}

// Scan is one pass over a Table. If it has a method Close, that is called at its end.
type Scan interface {
	// NewThread is called once by each thread that takes part.
	NewThread() ScanThread
}

// ScanThread is one thread's share of a Scan. If it has a method Close, that is called at its end.
type ScanThread interface {
	// Fill puts the next rows in a chunk, which stays empty if there are none.
	Fill(duckdb.DataChunk) error
}

// tableFunction holds the tables that statements may read at present.
type tableFunction struct {
	name string
	// gone is the error for a number that names no table.
	gone string
	open numbered[Table]
}

// ExposeTable returns a FROM clause for a table that scans only the columns which a statement asks for,
// and the function that withdraws it. Statements that are already scanning it then finish.
func (db *DB) ExposeTable(table Table) (from string, end func()) { return db.projected.add(table) }

func (f *tableFunction) add(table Table) (from string, end func()) {
	number, end := f.open.add(table)
	return fmt.Sprintf("system.main.%s(%d)", f.name, number), end
}

// EndAll returns the function that withdraws several tables.
func EndAll(ends []func()) func() {
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

func (f *tableFunction) register(c *Conn, name string, projects bool) error {
	f.name, f.gone = name, name+" is for the engine's own use"
	if projects {
		f.gone = "the Arrow table has been replaced or dropped"
	}
	function := duckdb.CreateTableFunction()
	defer duckdb.DestroyTableFunction(&function)
	number := duckdb.CreateLogicalType(duckdb.TypeUBigInt)
	defer duckdb.DestroyLogicalType(&number)
	duckdb.TableFunctionSetName(function, name)
	duckdb.TableFunctionAddParameter(function, number)
	duckdb.TableFunctionSetExtraInfo(function, remember(f), C.ducksplitForget)
	duckdb.TableFunctionSupportsProjectionPushdown(function, projects)
	duckdb.TableFunctionSetBind(function, C.ducksplitBind)
	duckdb.TableFunctionSetInit(function, C.ducksplitInit)
	duckdb.TableFunctionSetLocalInit(function, C.ducksplitInitThread)
	duckdb.TableFunctionSetFunction(function, C.ducksplitScan)
	if duckdb.RegisterTableFunction(c.handle, function) != duckdb.StateSuccess {
		return errors.New("cannot register " + name)
	}
	return nil
}

//export ducksplitBind
func ducksplitBind(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	f, number := recall[*tableFunction](duckdb.BindGetExtraInfo(info)), duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&number)
	var table Table
	if !duckdb.IsNullValue(number) {
		table = f.open.get(duckdb.GetUInt64(number))
	}
	if table == nil {
		duckdb.BindSetError(info, f.gone)
		return
	}
	table.Bind(info)
	duckdb.BindSetBindData(info, remember(table), C.ducksplitForget)
}

//export ducksplitInit
func ducksplitInit(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	if scan, err := recall[Table](duckdb.InitGetBindData(info)).Start(info); err != nil {
		duckdb.InitSetError(info, err.Error())
	} else {
		duckdb.InitSetInitData(info, remember(scan), C.ducksplitForget)
	}
}

// lateThread gets its ScanThread with its first chunk, since DuckDB does not show it the Scan before.
type lateThread struct{ ScanThread }

func (t *lateThread) Close() {
	if owner, ok := t.ScanThread.(interface{ Close() }); ok {
		owner.Close()
	}
}

//export ducksplitInitThread
func ducksplitInitThread(pointer unsafe.Pointer) {
	duckdb.InitSetInitData(duckdb.InitInfo{Ptr: pointer}, remember(new(lateThread)), C.ducksplitForget)
}

//export ducksplitScan
func ducksplitScan(pointer, output unsafe.Pointer) {
	info := duckdb.FunctionInfo{Ptr: pointer}
	thread := recall[*lateThread](duckdb.FunctionGetLocalInitData(info))
	if thread.ScanThread == nil {
		thread.ScanThread = recall[Scan](duckdb.FunctionGetInitData(info)).NewThread()
	}
	if err := thread.Fill(duckdb.DataChunk{Ptr: output}); err != nil {
		duckdb.FunctionSetError(info, err.Error())
	}
}
