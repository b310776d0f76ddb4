//go:build !linux || duckdb_use_lib

package intercept

// Start does nothing where the linker cannot wrap DuckDB's calls. Objects are then copied whole.
func Start() {}
