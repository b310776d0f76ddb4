package duck

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// carriedSettings are those that change what a query means, and that the arms can follow.
var carriedSettings = []string{
	"Calendar", "TimeZone", "default_null_order", "default_order", "dialect_compatibility_mode", "disable_timestamptz_casts",
	"integer_division", "legacy_disable_null_type", "order_by_non_integer_literal", "preserve_identifier_case", "regex_match_operator_semantics",
	"scalar_subquery_error_on_multiple_rows",
}

// Settings returns the session's settings that an isolated database needs to give the same answers.
func (db *DB) Settings(ctx context.Context) (map[string]string, error) {
	rows, err := db.QueryInSession(ctx, "SELECT "+sqltext.Commas(each.Of(carriedSettings, func(name string) string {
		return "CAST(system.main.current_setting(" + sqltext.Text(name) + ") AS VARCHAR)"
	})))
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	settings := map[string]string{}
	for i, value := range rows.Texts()[0] {
		settings[carriedSettings[i]] = value
	}
	return settings, nil
}

// Isolated starts a database that shares only its connections to object stores and its limits with this one,
// for SQL that came from elsewhere. It has some of the settings that Settings returns, a clock that stands at a
// time, and a private TempDir. The caller confines it before it sees that SQL, and closes it.
func (db *DB) Isolated(ctx context.Context, settings map[string]string, now time.Time) (*DB, error) {
	statements := []string{"SET autoload_known_extensions = false"}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(carriedSettings, name) {
			return nil, fmt.Errorf("%q is not a setting that a plan may have", name)
		}
		statements = append(statements, fmt.Sprintf("SET GLOBAL %s = %s", name, sqltext.Text(settings[name])))
	}
	if !now.IsZero() {
		for name, casts := range Clocks {
			statements = append(statements, fmt.Sprintf("CREATE MACRO %s() AS system.main.make_timestamptz(%d::BIGINT)%s", sqltext.Name(name), now.UnixMicro(), casts))
		}
	}
	if err := db.enter(false); err != nil {
		return nil, err
	}
	defer db.leave()
	isolated, err := Open(Options{Threads: db.opts.Threads, Memory: db.MemoryLimit(), Store: db.remote.Store})
	if err != nil {
		return nil, err
	}
	if isolated.folder, err = os.MkdirTemp("", "ducksplit-"); err == nil {
		err = isolated.Exec(ctx, strings.Join(statements, "; "))
	}
	if err != nil {
		isolated.Close()
		return nil, Unquoted(err)
	}
	return isolated, nil
}

// Confine has DuckDB refuse, for good, to touch anything outside an isolated database's folder but
// some files.
func (db *DB) Confine(ctx context.Context, files []string) error {
	paths := slices.Concat(files, each.Of(files, sqltext.ExactPath))
	slices.Sort(paths)
	err := db.Exec(ctx, fmt.Sprintf("SET allowed_directories = [%s]; SET allowed_paths = [%s]; SET enable_external_access = false",
		sqltext.Text(db.folder+string(filepath.Separator)), sqltext.Commas(each.Of(slices.Compact(paths), sqltext.Text))))
	return Unquoted(err)
}

// Clocks holds DuckDB's functions that tell the time, with the casts that make each of now().
var Clocks = map[string]string{
	"now": "", "get_current_timestamp": "", "transaction_timestamp": "", "today": "::DATE", "current_date": "::DATE",
	"get_current_time": "::TIMETZ", "current_localtimestamp": "::TIMESTAMP", "current_localtime": "::TIMESTAMP::TIME",
}
