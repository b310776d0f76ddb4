package schema

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Partitioning is how a table's rows are divided among files. It has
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

// SQL returns the key as it is declared.
func (k PartitionKey) SQL() string {
	switch {
	case k.Transform == "identity":
		return k.Name
	case k.Buckets() > 0:
		return fmt.Sprintf("bucket(%d, %s)", k.Buckets(), k.Name)
	}
	return k.Transform + "(" + k.Name + ")"
}

var (
	timeParts   = []string{"year", "month", "day", "hour"}
	transformed = regexp.MustCompile(`(?is)^\s*(?:(year|month|day|hour)\s*\(|bucket\s*\(\s*([1-9]\d{0,8})\s*,)\s*(.*?)\s*\)\s*$`)
)

// ParsePartitionKey reads the name of one of some columns, or a transform of one.
func ParsePartitionKey(text string, columns []Column) (PartitionKey, error) {
	k := PartitionKey{Name: text, Transform: "identity"}
	if parts := transformed.FindStringSubmatch(text); parts != nil && Find(columns, text) < 0 {
		if k.Name, k.Transform = parts[3], strings.ToLower(parts[1]); parts[2] != "" {
			k.Transform = "bucket(" + parts[2] + ")"
		}
	}
	at := slices.IndexFunc(columns, func(c Column) bool {
		return sqltext.SameName(c.Name, k.Name) || sqltext.SameName(sqltext.Name(c.Name), k.Name)
	})
	if at < 0 {
		return k, fmt.Errorf("use one of the columns %s, its year(…), month(…), day(…) or hour(…), or bucket(N, …)", sqltext.Commas(Names(columns)))
	}
	c := columns[at]
	k.Column, k.Name = c.ID, c.Name
	if len(c.Type.Fields) > 0 || k.Buckets() > 0 && c.Type.hashed("x") == "" || slices.Contains(timeParts, k.Transform) && c.Type.scalar().family != moment {
		return k, fmt.Errorf("%s is %s", c.Name, c.Type.SQL())
	}
	return k, nil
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
		return "", fmt.Errorf("it is partitioned by %s, so it needs the column %s; keep that, or end the partitioning first: %w", k, k.Name, errors.ErrUnsupported)
	}
	value, t := sqltext.Name(columns[at].Name), columns[at].Type
	switch {
	case k.Transform == "identity" && t.Name == "timestamptz":
		return t.Text(value), nil
	case k.Transform == "identity":
	case slices.Contains(timeParts, strings.TrimPrefix(k.Transform, "epoch_")):
		if t.Name == "timestamptz" { // in UTC, so that every writer agrees
			value = fmt.Sprintf("CASE WHEN isfinite(%s) THEN make_timestamp(epoch_us(%[1]s)) END", value)
		}
		value = timePart(k.Transform, value)
	case k.Buckets() > 0 && t.hashed(value) != "":
		value = bucket(t.hashed(value), k.Buckets())
	default:
		return "", fmt.Errorf("it is partitioned by %s, which cannot be computed for %s; change the partitioning in DuckDB, or write the table there: %w",
			k, t.SQL(), errors.ErrUnsupported)
	}
	return "CAST(" + value + " AS VARCHAR)", nil
}

// timePart returns the SQL for a part of a time, or for the whole units of it since 1970, rounded down.
func timePart(transform, value string) string {
	days := fmt.Sprintf("CASE WHEN isfinite(%s) THEN CAST(%[1]s AS DATE) - DATE '1970-01-01' END", value)
	switch transform {
	case "epoch_year":
		return fmt.Sprintf("year(%s) - 1970", value)
	case "epoch_month":
		return fmt.Sprintf("(year(%s) - 1970) * 12 + month(%[1]s) - 1", value)
	case "epoch_day":
		return days
	case "epoch_hour":
		return fmt.Sprintf("CAST(%s AS BIGINT) * 24 + hour(%s)", days, value)
	}
	return transform + "(" + value + ")"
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

// The bucket transform is Murmur3, 32 bits for x86 with the seed 0, of a value's bytes. It is written in
// SQL, where each word is a UBIGINT below 2^32, so that no product overflows.

// hashed returns the SQL for the bytes that DuckDB's extension hashes for a value, or nothing for a type
// whose bytes are not known here. A number that DuckDB holds in a signed word is widened to 64 bits, and
// any other is taken as its text. The result is a list of words, lowest byte first, and then the number of
// bytes. A last word that is not whole has bit 32 set.
func (t Type) hashed(expr string) string {
	word := func(value string) string {
		return fmt.Sprintf("[CAST([n & 4294967295, n >> 32 & 4294967295, 8] AS UBIGINT[]) FOR n IN [CAST(%s AS BIGINT)] IF n IS NOT NULL][1]", value)
	}
	bytes := func(value string) string {
		const block = `CAST(if(length(b) < 8, '0x1', '0x') || regexp_replace(rpad(b, 8, '0'), '(..)(..)(..)(..)', '\4\3\2\1') AS UBIGINT)`
		return fmt.Sprintf("[list_append([%s FOR b IN regexp_extract_all(digits, '.{2,8}')], CAST(length(digits) // 2 AS UBIGINT)) "+
			"FOR digits IN [hex(%s)] IF digits IS NOT NULL][1]", block, value)
	}
	// An infinity is held as the greatest integer, or as its negative.
	finite := func(value, infinity string) string {
		return word(fmt.Sprintf("CASE %s WHEN 'infinity' THEN %s WHEN '-infinity' THEN -%[2]s ELSE %s END", expr, infinity, value))
	}
	var precision int
	_, _ = fmt.Sscanf(t.Name, "decimal(%d,", &precision) // it stays 0 for other types
	switch s := t.scalar(); {
	case t.Name == "boolean" || t.FitsInt64() && strings.HasPrefix(t.Name, "int"):
		return word(expr)
	case s.family == decimal && precision <= 18:
		return word("replace(CAST(" + expr + " AS VARCHAR), '.', '')")
	case s.family == float:
		return word(fmt.Sprintf("CAST(CASE WHEN %s = 0 THEN 0 ELSE CAST(%[1]s AS DOUBLE) END AS BIT)", expr))
	case t.Name == "date":
		return finite(expr+" - DATE '1970-01-01'", "2147483647")
	case t.Name == "timestamp" || t.Name == "timestamptz":
		return finite("epoch_us("+expr+")", "9223372036854775807")
	case t.Name == "blob":
		return bytes(expr)
	case s.family == integer || s.family == decimal || s.family == text:
		return bytes("CAST(" + expr + " AS VARCHAR)")
	}
	return ""
}

// bucket returns the SQL for the bucket of what hashed gives, among so many. NULL is in none.
func bucket(words string, buckets int) string {
	times := func(x string, factor uint32) string {
		return fmt.Sprintf("(%s * CAST(%d AS UBIGINT) & 4294967295)", x, factor)
	}
	rotated := func(x string, bits int) string {
		return fmt.Sprintf("(%s * 4294967297 >> %d & 4294967295)", x, 32-bits)
	}
	scrambled := times(rotated(times("(k & 4294967295)", 0xcc9e2d51), 15), 0x1b873593)
	mixed := fmt.Sprintf("if(k >> 32 = 0, %s * 5 + 3864292196, xor(h, %s)) & 4294967295", rotated("xor(h, "+scrambled+")", 13), scrambled)
	hash := fmt.Sprintf("[xor(list_reduce(words[:-2], lambda h, k: %s, CAST(0 AS UBIGINT)), words[-1]) FOR words IN [%s]]", mixed, words)
	for _, step := range []string{times("xor(h, h >> 16)", 0x85ebca6b), times("xor(h, h >> 13)", 0xc2b2ae35), "xor(h, h >> 16)"} {
		hash = "[" + step + " FOR h IN " + hash + "]"
	}
	return fmt.Sprintf("(%s[1] & 2147483647) %% %d", hash, buckets)
}
