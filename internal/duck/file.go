package duck

import (
	"database/sql"

	client "github.com/duckdb/duckdb-go/v2"
)

// OpenFile opens a DuckDB database file, or creates it in the format of DuckDB 1.5, which is the first to
// know DuckLake 1.0. A file keeps its format. DuckDB locks it against other processes.
func OpenFile(path string) (*sql.DB, error) {
	connector, err := client.NewConnector(path+"?threads=1&storage_compatibility_version=v1.5.0", nil)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
