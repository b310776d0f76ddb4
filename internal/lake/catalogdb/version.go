package catalogdb

import (
	_ "embed"
	"fmt"
	"regexp"
)

// Version is one of the DuckLake format.
type Version string

// The versions that are known. DuckDB 1.5 attaches only the first, and DuckDB 2.0 both.
const (
	Version10 Version = "1.0"
	Version11 Version = "1.1"
)

//go:embed catalog11.sql
var catalog11Script string

// Check fails with ErrVersion on one that is not known.
func (v Version) Check() error {
	if v != Version10 && v != Version11 {
		return fmt.Errorf("%w: it is DuckLake %q, and only %s and %s are known", ErrVersion, v, Version10, Version11)
	}
	return nil
}

// Version returns the catalog's version, as it was when last looked at.
func (c *DB) Version() Version { return *c.version.Load() }

// readVersion looks at the version again, since another client may migrate a catalog that is open. That is
// one way, so a catalog of the latest version is not asked.
func (t *Tx) readVersion() {
	var v Version
	if t.Version() != Version11 && t.One(`SELECT "value" FROM ducklake_metadata WHERE "key" = 'version' AND scope IS NULL`, nil, &v) && !t.Fail(v.Check()) {
		t.version.Store(&v)
	}
}

// Is11 reports whether the transaction sees a catalog of version 1.1.
func (t *Tx) Is11() bool {
	if !t.versioned {
		t.versioned = true
		t.readVersion()
	}
	return t.Version() == Version11
}

var systemColumn = regexp.MustCompile(`\b(row_id|begin_snapshot|end_snapshot)\b`)

// Inlined returns SQL with the names that the catalog's inlined tables have for row_id, begin_snapshot and
// end_snapshot. It must name none of a user's columns.
func (t *Tx) Inlined(sql string) string {
	if !t.Is11() {
		return sql
	}
	return systemColumn.ReplaceAllString(sql, "_ducklake_$1")
}
