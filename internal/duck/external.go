package duck

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	client "github.com/duckdb/duckdb-go/v2"
)

// databaseOf returns a connector's database. duckdb-go has no method for that.
func databaseOf(connector *client.Connector) (duckdb.Database, error) {
	field := reflect.ValueOf(connector).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[duckdb.Database]() {
		return duckdb.Database{}, fmt.Errorf("%w: this version of duckdb-go hides it", ErrOccupied)
	}
	return *(*duckdb.Database)(field.Addr().UnsafePointer()), nil
}

// checkVacant fails if another DB is within the same external database, as when a file is opened twice,
// or if its settings cannot be changed.
func (c *Conn) checkVacant(ctx context.Context) error {
	if _, err := c.Names(ctx, "FROM system.main."+rowsFunction+"(0)"); !errors.Is(err, errUnknownName) {
		return fmt.Errorf("%w: it has had one since it was opened", ErrOccupied)
	}
	locked, err := c.Text(ctx, "SELECT CAST(current_setting('lock_configuration') AS VARCHAR)")
	if locked == "true" {
		return fmt.Errorf("%w: its configuration is locked", ErrOccupied)
	}
	return err
}
