package host

import (
	"database/sql"

	driver "github.com/duckdb/duckdb-go/v2"
)

// OpenFile opens a DuckDB database file, or creates it. DuckDB locks it against other processes.
func OpenFile(path string) (*sql.DB, error) {
	connector, err := driver.NewConnector(path+"?threads=1", nil)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
