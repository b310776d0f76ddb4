package schema

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Partitioning is how another client has declared that a table's rows are divided among files. It has
// no keys if they are not.
type Partitioning struct {
	ID   int64
	Keys []PartitionKey
}

// PartitionKey is a column, and the transform that gives a row's partition from its value.
type PartitionKey struct {
	Column    int64
	Name      string
	Transform string
}

func (k PartitionKey) String() string {
	if k.Transform == "identity" {
		return k.Name
	}
	return k.Transform + " of " + k.Name
}

// Find returns the position of the key's column, or of the one that has taken its place, or -1.
func (k PartitionKey) Find(columns []Column) int {
	if at := FindID(columns, k.Column); at >= 0 {
		return at
	}
	return Find(columns, k.Name)
}

// Buckets returns the number of buckets that the key hashes into, or 0 if it is of another kind.
func (k PartitionKey) Buckets() int {
	count, is := strings.CutPrefix(k.Transform, "bucket(")
	if buckets, err := strconv.ParseUint(strings.TrimSuffix(count, ")"), 10, 31); is && err == nil {
		return int(buckets)
	}
	return 0
}

// Text returns the SQL for the key's value as the catalog holds it, over columns under their own names.
func (k PartitionKey) Text(columns []Column) (string, error) {
	at := k.Find(columns)
	if at < 0 {
		return "", fmt.Errorf("it is partitioned by %s, so it needs the column %s; keep that, or reset the partitioning in DuckDB: %w", k, k.Name, errors.ErrUnsupported)
	}
	value, t := sqltext.Name(columns[at].Name), columns[at].Type
	switch {
	case k.Transform == "identity" && t.Name == "timestamptz":
		return t.Text(value), nil
	case k.Transform == "identity":
	case slices.Contains([]string{"year", "month", "day", "hour"}, k.Transform):
		if t.Name == "timestamptz" { // in UTC, so that every writer agrees
			value = fmt.Sprintf("CASE WHEN isfinite(%s) THEN make_timestamp(epoch_us(%[1]s)) END", value)
		}
		value = k.Transform + "(" + value + ")"
	case k.Buckets() > 0 && t.hashed(value) != "":
		value = bucket(t.hashed(value), k.Buckets())
	default:
		return "", fmt.Errorf("it is partitioned by %s, which cannot be computed for %s; change the partitioning in DuckDB, or write the table there: %w",
			k, t.SQL(), errors.ErrUnsupported)
	}
	return "CAST(" + value + " AS VARCHAR)", nil
}

// Folder returns that of a partition's files. DuckDB's extension fails to merge those of one partition
// unless they have the folder that it would give them.
func (p Partitioning) Folder(values []sql.NullString) (folder string) {
	const longestName = 255
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	var names []string
	for i, k := range p.Keys {
		name, _, _ := strings.Cut(k.Transform, "(")
		if name == "identity" {
			name = k.Name
		}
		if slices.ContainsFunc(names, func(used string) bool { return sqltext.SameName(used, name) }) {
			name += "_" + k.Name
		}
		names = append(names, name)
		level := escape(name) + "=" + escape(values[i].String)
		if !values[i].Valid {
			level += "__HIVE_DEFAULT_PARTITION__"
		}
		if len(level) > longestName {
			return ""
		}
		folder += level + "/"
	}
	return folder
}

func (p Partitioning) String() string { return sqltext.Commas(each.Of(p.Keys, PartitionKey.String)) }
