// Package intercept lets an engine answer some of the statements of a duckdb-go connection.
//
// A wrapper around the connection cannot do that. duckdb-go's functions, such as RegisterScalarUDF, panic
// unless database/sql holds its own type of connection, and that type then gets every statement. But
// duckdb-go reaches DuckDB through the exported variables of its package mapping, so this package steps
// in there. For a connection that is not watched, the hooks pass each call on, and only count what may alter a database.
package intercept

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	client "github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Watcher is told of one connection's statements, on the goroutine that runs them.
type Watcher interface {
	// Substitute returns a query without parameters to run in the place of a statement, or nothing. end is
	// called once its rows have been copied. Statements that it runs on the connection are not watched.
	Substitute(ctx context.Context, sql string, args []duck.Arg) (query string, end func())
	// Ran follows each statement, whether or not it has succeeded.
	Ran(sql string)
}

// connection is a watched connection. Like it, one goroutine uses it at a time.
type connection struct {
	Watcher
	handle duckdb.Connection
	// contexts is where duckdb-go keeps the context of the call in progress, under id.
	contexts *sync.Map
	id       uint64
	// extracted has the text of each statement that duckdb-go is about to prepare.
	extracted    []string
	substituting bool
}

// statement is a prepared statement of a watched connection.
type statement struct {
	*connection
	sql string
	// args holds, by index, the values that have been bound, apart from those of rare types.
	args map[duckdb.IdxT]duck.Arg
}

// registry is a sync.Map with types.
type registry[K comparable, V any] struct{ entries sync.Map }

func (r *registry[K, V]) put(key K, value V) { r.entries.Store(key, value) }
func (r *registry[K, V]) drop(key K)         { r.entries.Delete(key) }

func (r *registry[K, V]) get(key K) V {
	entry, _ := r.entries.Load(key)
	value, _ := entry.(V)
	return value
}

// The hooks get nothing but DuckDB's handles, so these are the process's.
var (
	connections registry[duckdb.Connection, *connection]
	statements  registry[duckdb.PreparedStatement, *statement]
	// endings holds what is to follow each execution in progress.
	endings registry[duckdb.PendingResult, func()]
)

// unwatched counts the statements of connections without a watcher, but for those of the types ofRows.
var unwatched atomic.Int64

// ofRows lists the types of statement that change neither a setting nor a catalog.
var ofRows = []duckdb.StatementType{
	duckdb.StatementTypeSelect, duckdb.StatementTypeInsert, duckdb.StatementTypeUpdate,
	duckdb.StatementTypeDelete, duckdb.StatementTypeMergeInto, duckdb.StatementTypeCopy,
}

// UnwatchedAlterations counts the statements that may have changed a setting or a catalog of any of the
// process's databases, and that no watcher has been told of.
func UnwatchedAlterations() int64 { return unwatched.Load() }

var errHidden = errors.New("this version of duckdb-go hides its connections")

// Watch passes a connection's statements to a watcher, until it is closed.
func Watch(conn *client.Conn, w Watcher) error {
	fields := reflect.ValueOf(conn).Elem()
	store := fields.FieldByName("ctxStore")
	if store.Kind() != reflect.Pointer || store.Elem().Kind() != reflect.Struct {
		return errHidden
	}
	handle, id, contexts := field[duckdb.Connection](fields, "conn"), field[uint64](fields, "id"), field[sync.Map](store.Elem(), "m")
	if handle == nil || id == nil || contexts == nil {
		return errHidden
	}
	connections.put(*handle, &connection{Watcher: w, handle: *handle, contexts: contexts, id: *id})
	return nil
}

// field returns the address of an unexported field, or nil unless there is one of that type.
func field[T any](of reflect.Value, name string) *T {
	f := of.FieldByName(name)
	if !f.IsValid() || f.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(f.Addr().UnsafePointer())
}

// The hooks are set before any connection is made, so that no call races with that.
func init() {
	mapping.ExtractStatements, mapping.PrepareExtractedStatement, mapping.PendingPrepared = extract, prepare, execute
	mapping.DestroyPending = func(pending *duckdb.PendingResult) {
		if end := endings.get(*pending); end != nil {
			endings.drop(*pending)
			defer end()
		}
		duckdb.DestroyPending(pending)
	}
	mapping.DestroyPrepare = func(prepared *duckdb.PreparedStatement) {
		statements.drop(*prepared)
		duckdb.DestroyPrepare(prepared)
	}
	mapping.Disconnect = func(handle *duckdb.Connection) {
		connections.drop(*handle)
		duckdb.Disconnect(handle)
	}
	hookArgs()
	hookFunctions()
}

func watched(handle duckdb.Connection) *connection {
	if c := connections.get(handle); c != nil && !c.substituting {
		return c
	}
	return nil
}

func extract(handle duckdb.Connection, script string, extracted *duckdb.ExtractedStatements) duckdb.IdxT {
	count := duckdb.ExtractStatements(handle, script, extracted)
	if c := watched(handle); c != nil {
		if c.extracted, _ = sqlparse.Statements(script); len(c.extracted) != int(count) {
			// DuckDB has made several of one, as it does of a PIVOT. So each is told as the script twice over,
			// which shows all that it may do, and is never one query.
			c.extracted = slices.Repeat([]string{script + "\n;" + script}, int(count))
		}
	}
	return count
}

func prepare(handle duckdb.Connection, extracted duckdb.ExtractedStatements, i duckdb.IdxT, prepared *duckdb.PreparedStatement) duckdb.State {
	state := duckdb.PrepareExtractedStatement(handle, extracted, i, prepared)
	if c := watched(handle); c != nil && state == duckdb.StateSuccess {
		statements.put(*prepared, &statement{c, c.extracted[i], map[duckdb.IdxT]duck.Arg{}})
	}
	return state
}

// execute starts a statement, or its substitute. duckdb-go destroys the pending result in either case,
// once it has the rows or an error.
func execute(prepared duckdb.PreparedStatement, pending *duckdb.PendingResult) duckdb.State {
	s := statements.get(prepared)
	if s == nil {
		state := duckdb.PendingPrepared(prepared, pending)
		if !slices.Contains(ofRows, duckdb.PreparedStatementType(prepared)) {
			endings.put(*pending, func() { unwatched.Add(1) })
		}
		return state
	}
	var substitute duckdb.PreparedStatement
	query, end := s.substitute(prepared)
	if query != "" && duckdb.Prepare(s.handle, query, &substitute) == duckdb.StateSuccess {
		prepared = substitute
	}
	state := duckdb.PendingPrepared(prepared, pending)
	endings.put(*pending, func() {
		if query != "" {
			duckdb.DestroyPrepare(&substitute)
			end()
		}
		s.Ran(s.sql)
	})
	return state
}

func (s *statement) substitute(prepared duckdb.PreparedStatement) (query string, end func()) {
	defer clear(s.args)
	stored, _ := s.contexts.Load(s.id)
	ctx, known := stored.(context.Context)
	if !known || len(s.args) != int(duckdb.NParams(prepared)) || duckdb.PreparedStatementType(prepared) != duckdb.StatementTypeSelect {
		return "", nil
	}
	args := make([]duck.Arg, len(s.args))
	for i, arg := range s.args {
		arg.Name = duckdb.ParameterName(prepared, i)
		args[i-1] = arg
	}
	s.substituting = true
	defer func() { s.substituting = false }()
	return s.Substitute(ctx, s.sql, args)
}

// functions holds the folded names of the user-defined functions that duckdb-go has made, for any
// database. DuckDB's catalog does not tell them from its own, whose names they may share.
var (
	functions    registry[string, bool]
	hasFunctions atomic.Bool
)

func hookFunctions() {
	add := func(name string) {
		functions.put(sqltext.Fold(name), true)
		hasFunctions.Store(true)
	}
	mapping.ScalarFunctionSetName = func(f duckdb.ScalarFunction, name string) {
		add(name)
		duckdb.ScalarFunctionSetName(f, name)
	}
	mapping.TableFunctionSetName = func(f duckdb.TableFunction, name string) {
		add(name)
		duckdb.TableFunctionSetName(f, name)
	}
}

// HasFunctions reports whether the process has registered any function through duckdb-go.
func HasFunctions() bool { return hasFunctions.Load() }

// IsFunction reports whether it has registered one of this name.
func IsFunction(name string) bool { return functions.get(sqltext.Fold(name)) }
