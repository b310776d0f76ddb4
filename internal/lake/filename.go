package lake

import (
	"context"
	"path"
	"regexp"

	"github.com/google/uuid"
)

// Files are told apart by their names alone, which are unique. A path has many spellings.

// markDigits is the length of the end of a file's UUID that marks it as written for one catalog.
const markDigits = 8

// readMark takes the catalog's mark from the UUID of its first schema, which is random.
func (c *catalog) readMark(ctx context.Context) error {
	return c.readReal(ctx, func(t *tx) {
		var id string
		if t.one("SELECT coalesce("+t.text("schema_uuid", uuidType)+", '') FROM ducklake_schema ORDER BY schema_id LIMIT 1", nil, &id); t.err == nil {
			c.mark.Store(new(markOf(id)))
		}
	})
}

// markOf returns the mark in a UUID. Failing that it makes one up, which no orphan has.
func markOf(id string) string {
	parsed, err := uuid.Parse(id)
	if err != nil {
		parsed = uuid.New()
	}
	id = parsed.String()
	return id[len(id)-markDigits:]
}

// newName returns the name for a new file.
func (l *Lake) newName(suffix string) (string, error) {
	id, err := uuid.NewV7()
	text := id.String()
	if !l.moved.Load() {
		text = text[:len(text)-markDigits] + *l.catalog.mark.Load()
	}
	return "ducklake-" + text + suffix + ".parquet", err
}

// wrote reports whether a file has the name of one that we wrote for this catalog.
func (l *Lake) wrote(file string) bool {
	parts := fileName.FindStringSubmatch(path.Base(file))
	return parts != nil && parts[0] == path.Base(file) && parts[1] == *l.catalog.mark.Load()
}

var fileName = regexp.MustCompile(`ducklake-[0-9a-f-]{28}([0-9a-f]{8})(-delete)?\.parquet`)
