package duck

/*
#include <stdlib.h>

// The bindings lack this, but the library has it.
void *duckdb_client_context_get_config_option(void *context, const char *name, void *scope);
*/
import "C"

import (
	"context"
	"strconv"
	"strings"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/internal/memory"
)

// Budget returns the budget that the database shares with its rows and with an engine's devices.
func (db *DB) Budget() *memory.Budget { return db.budget }

// setting reads one of the database's settings without a statement. The caller keeps the database open.
func (db *database) setting(name string) string {
	var client duckdb.ClientContext
	duckdb.ConnectionGetClientContext(db.arrow.handle, &client)
	defer duckdb.DestroyClientContext(&client)
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	value := duckdb.Value{Ptr: C.duckdb_client_context_get_config_option(client.Ptr, text, nil)}
	if value.Ptr == nil {
		return ""
	}
	defer duckdb.DestroyValue(&value)
	return duckdb.GetVarchar(value)
}

// noLimit is beyond any machine, and small enough to calculate with.
const noLimit = 1 << 60

// MemoryLimit returns memory_limit in bytes, rounded down to the tenth of a unit in which DuckDB tells it. It is
// noLimit once the database has gone.
func (db *DB) MemoryLimit() int64 {
	db.mu.Lock()
	defer db.mu.Unlock()
	if len(db.sessions) == 0 {
		return noLimit
	}
	setting := db.setting("memory_limit")
	limit, err := humanize.ParseBytes(strings.TrimSuffix(strings.TrimSuffix(setting, " bytes"), " byte"))
	if err != nil {
		return noLimit
	}
	return int64(min(limit, noLimit))
}

// MemoryInUse returns the bytes that DuckDB counts towards its limit.
func (db *DB) MemoryInUse() (int64, error) {
	rows, err := db.Texts(context.Background(), "SELECT CAST(system.main.sum(memory_usage_bytes) AS VARCHAR) FROM system.main.duckdb_memory()")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}
