package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/pflag"
)

// CatalogFlag adds --catalog.
func CatalogFlag(flags *pflag.FlagSet, catalog *string) {
	flags.Var(Value(catalog, "URL", ParseWord), "catalog", "the lake's catalog, as postgres://USER@HOST/DATABASE, sqlite:PATH or duckdb:PATH (default catalog.sqlite in its folder)")
}

// Moment is a snapshot's number, or else a time.
type Moment struct {
	Snapshot int64
	Time     time.Time
}

// ParseMoment reads one.
func ParseMoment(text string) (*Moment, error) {
	if snapshot, err := strconv.ParseUint(text, 10, 63); err == nil {
		return &Moment{Snapshot: int64(snapshot)}, nil
	}
	at, err := ParseTime(text)
	if err != nil {
		return nil, fmt.Errorf("give a snapshot's number, or %w", err)
	}
	return &Moment{Time: at}, nil
}
