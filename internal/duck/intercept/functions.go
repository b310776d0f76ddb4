package intercept

import (
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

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
