package host

/*
void ducksplitBind(void *info);
void ducksplitInit(void *info);
void ducksplitScan(void *info, void *chunk);
void ducksplitForget(void *data);
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// loanFunction is the table function through which SQL reads Rows. Its columns are c0, c1 and on.
const loanFunction = "ducksplit_rows"

// loans holds the rows that statements may read at present. SQL names them by number, never by
// address, so no statement can reach other memory.
type loans struct {
	mu   sync.Mutex
	open map[uint64]*loan
	last uint64
}

// loan is chunks that their owner keeps until it ends.
type loan struct {
	types  []duckdb.LogicalType
	chunks []duckdb.DataChunk
	count  int64
	// ordered has one thread scan the chunks, in order.
	ordered bool
	// batches, if not nil, is what is lent instead.
	batches *batchLoan
}

// lend returns a FROM clause for all the parts, which have the same types, and the function that
// ends the loan once the statement has.
func (l *loans) lend(ordered bool, parts ...*Rows) (from string, end func()) {
	lent := &loan{types: parts[0].types, ordered: ordered}
	for _, part := range parts {
		lent.chunks = append(lent.chunks, part.chunks...)
		lent.count += part.count
	}
	return l.add(loanFunction, lent)
}

// add opens a loan that a table function is to read.
func (l *loans) add(function string, lent *loan) (from string, end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last++
	number := l.last
	l.open[number] = lent
	return fmt.Sprintf("system.main.%s(%d)", function, number), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, number)
	}
}

// endAll returns the function that ends several loans.
func endAll(ends []func()) func() {
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

func (l *loans) find(number uint64) *loan {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open[number]
}

func (l *loans) register(c *conn) error {
	l.open = map[uint64]*loan{}
	return errors.Join(l.registerBatches(c), l.registerFunction(c, loanFunction, func(function duckdb.TableFunction) {
		duckdb.TableFunctionSetBind(function, C.ducksplitBind)
		duckdb.TableFunctionSetInit(function, C.ducksplitInit)
		duckdb.TableFunctionSetFunction(function, C.ducksplitScan)
	}))
}

// registerFunction registers a table function whose argument is the number of a loan.
func (l *loans) registerFunction(c *conn, name string, setCallbacks func(duckdb.TableFunction)) error {
	function := duckdb.CreateTableFunction()
	defer duckdb.DestroyTableFunction(&function)
	number := duckdb.CreateLogicalType(duckdb.TypeUBigInt)
	defer duckdb.DestroyLogicalType(&number)
	duckdb.TableFunctionSetName(function, name)
	duckdb.TableFunctionAddParameter(function, number)
	duckdb.TableFunctionSetExtraInfo(function, remember(l), C.ducksplitForget)
	setCallbacks(function)
	if duckdb.RegisterTableFunction(c.handle, function) != duckdb.StateSuccess {
		return errors.New("cannot register " + name)
	}
	return nil
}

// boundLoan returns the loan that a table function's argument names, or nil.
func boundLoan(info duckdb.BindInfo) *loan {
	number := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&number)
	if duckdb.IsNullValue(number) {
		return nil
	}
	return recall[loans](duckdb.BindGetExtraInfo(info)).find(duckdb.GetUInt64(number))
}

//export ducksplitBind
func ducksplitBind(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	lent := boundLoan(info)
	if lent == nil || lent.batches != nil {
		duckdb.BindSetError(info, loanFunction+" is for the engine's own use")
		return
	}
	for i, t := range lent.types {
		duckdb.BindAddResultColumn(info, columnName(i), t)
	}
	duckdb.BindSetCardinality(info, duckdb.IdxT(lent.count), true)
	duckdb.BindSetBindData(info, remember(lent), C.ducksplitForget)
}

//export ducksplitInit
func ducksplitInit(pointer unsafe.Pointer) {
	// A thread pays for itself only over a good many chunks.
	const chunksPerThread = 16
	info := duckdb.InitInfo{Ptr: pointer}
	if lent := recall[loan](duckdb.InitGetBindData(info)); !lent.ordered {
		duckdb.InitSetMaxThreads(info, duckdb.IdxT(1+len(lent.chunks)/chunksPerThread))
	}
	duckdb.InitSetInitData(info, remember(new(atomic.Int64)), C.ducksplitForget)
}

//export ducksplitScan
func ducksplitScan(pointer, output unsafe.Pointer) {
	info, to := duckdb.FunctionInfo{Ptr: pointer}, duckdb.DataChunk{Ptr: output}
	lent := recall[loan](duckdb.FunctionGetBindData(info))
	next := int(recall[atomic.Int64](duckdb.FunctionGetInitData(info)).Add(1) - 1)
	if next >= len(lent.chunks) {
		return
	}
	from := lent.chunks[next]
	for column := range lent.types {
		share(to, column, from, column)
	}
	duckdb.DataChunkSetSize(to, duckdb.DataChunkGetSize(from))
}
