package lake

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Snapshot is the state of a lake after a commit.
type Snapshot struct {
	ID   int64
	Time time.Time
	// Changes is the format's list of what the commit did, such as "inlined_insert:1".
	Changes                string
	Author, Message, Extra string

	schemaVersion, nextCatalogID, nextFileID int64
}

func (t Tx) snapshots(condition string, args ...any) (found []Snapshot) {
	var s Snapshot
	var at string
	t.Each(`SELECT s.snapshot_id, `+t.Text("snapshot_time", catalogdb.TimeType)+`, schema_version, next_catalog_id, next_file_id,
		coalesce(changes_made, ''), coalesce(author, ''), coalesce(commit_message, ''), coalesce(commit_extra_info, '')
		FROM ducklake_snapshot s LEFT JOIN ducklake_snapshot_changes c ON s.snapshot_id = c.snapshot_id `+condition, args,
		[]any{&s.ID, &at, &s.schemaVersion, &s.nextCatalogID, &s.nextFileID, &s.Changes, &s.Author, &s.Message, &s.Extra}, func() {
			var err error
			s.Time, err = schema.ParseTime(at)
			t.Fail(err)
			found = append(found, s)
		})
	return found
}

// Latest stands for the number of a lake's last snapshot.
const Latest = math.MaxInt64

func (t Tx) snapshot(id int64) Snapshot {
	found := t.snapshots("WHERE s.snapshot_id <= ? ORDER BY s.snapshot_id DESC LIMIT 1", id)
	if len(found) == 0 || id != Latest && found[0].ID != id {
		t.Fail(fmt.Errorf("snapshot %d was %w: it has expired, or is yet to come", id, catalogdb.ErrNotFound))
		return Snapshot{}
	}
	return found[0]
}

// errExpired marks a snapshot that has expired since it was found.
var errExpired = fmt.Errorf("%w: it has expired", catalogdb.ErrNotFound)

// retained returns a snapshot that is known to have been made. Its rows may be gone once it has expired.
func (t Tx) retained(id int64) Snapshot {
	found := t.snapshots("WHERE s.snapshot_id = ?", id)
	if len(found) == 0 {
		t.Fail(fmt.Errorf("snapshot %d was %w", id, errExpired))
		return Snapshot{}
	}
	return found[0]
}

// SnapshotsAfter returns the snapshots that follow one, oldest first.
func (t Tx) SnapshotsAfter(id int64) []Snapshot {
	return t.snapshots("WHERE s.snapshot_id > ? ORDER BY s.snapshot_id", id)
}

func orNull(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }

func (t Tx) addSnapshot(s Snapshot) {
	t.Exec("INSERT INTO ducklake_snapshot VALUES (?, "+t.Parameter(catalogdb.TimeType)+", ?, ?, ?)",
		s.ID, schema.FormatTime(s.Time), s.schemaVersion, s.nextCatalogID, s.nextFileID)
	t.Exec("INSERT INTO ducklake_snapshot_changes VALUES (?, ?, ?, ?, ?)",
		s.ID, s.Changes, orNull(s.Author), orNull(s.Message), orNull(s.Extra))
}

// Snapshot returns the snapshot of a number, or the Latest.
func (l *Lake) Snapshot(ctx context.Context, id int64) (s Snapshot, err error) {
	err = l.Read(ctx, func(t Tx) { s = t.snapshot(id) })
	return s, err
}

// SnapshotsAfter returns the snapshots that follow one, oldest first.
func (l *Lake) SnapshotsAfter(ctx context.Context, id int64) (found []Snapshot, err error) {
	err = l.Read(ctx, func(t Tx) { found = t.SnapshotsAfter(id) })
	return found, err
}

// SnapshotAt returns the last snapshot that was made at or before a time.
func (l *Lake) SnapshotAt(ctx context.Context, at time.Time) (Snapshot, error) {
	all, err := l.SnapshotsAfter(ctx, -1)
	if err != nil {
		return Snapshot{}, err
	}
	for _, s := range slices.Backward(all) {
		if !s.Time.After(at) {
			return s, nil
		}
	}
	return Snapshot{}, fmt.Errorf("a snapshot at or before %s was %w", schema.FormatTime(at), catalogdb.ErrNotFound)
}

// SnapshotOf returns the snapshot that an AT clause names, given what its Query has returned.
func (l *Lake) SnapshotOf(ctx context.Context, at sqlparse.AtClause, value string) (Snapshot, error) {
	switch number, err := strconv.ParseInt(value, 10, 64); {
	case err != nil:
		return Snapshot{}, fmt.Errorf("%s is neither one snapshot's number nor one time", at.Value)
	case at.ByTime:
		return l.SnapshotAt(ctx, time.UnixMicro(number))
	default:
		return l.Snapshot(ctx, number)
	}
}

var changePattern = regexp.MustCompile(`(\w+):((?:"[^"]*"|[^,"])*)`)

// The changes that end a table's definition, and those that move its rows without changing any.
var (
	redefining  = []string{"created_table", "altered_table", "dropped_table"}
	flushing    = []string{"inline_flush", "flushed_inlined"}
	rewriting   = []string{"merge_adjacent", "rewrite_delete", "compacted_table"}
	rearranging = slices.Concat(flushing, rewriting)
)

// changesTo returns the kinds of change that the snapshot made to a table.
func (s Snapshot) changesTo(table *Table) (kinds []string) {
	id := strconv.FormatInt(table.ID, 10)
	for _, change := range changePattern.FindAllStringSubmatch(s.Changes, -1) {
		kind, object := change[1], change[2]
		if kind == "deleted_from_table" && s.Extra == maintenanceExtra {
			continue // a flush has only moved those deletes
		}
		if object == id || kind == "created_table" && sqltext.SameName(object, table.qualified()) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (t *Table) qualified() string {
	return t.schema.quoted + "." + sqltext.Name(t.name)
}

// Touches reports whether the snapshot did anything to a table, maintenance included.
func (s Snapshot) Touches(table *Table) bool { return len(s.changesTo(table)) > 0 }

// Modifies reports whether the snapshot may have changed a table's columns or rows.
func (s Snapshot) Modifies(table *Table) bool {
	return slices.ContainsFunc(s.changesTo(table), func(kind string) bool { return !slices.Contains(rearranging, kind) })
}
