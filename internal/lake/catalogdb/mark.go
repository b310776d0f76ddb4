package catalogdb

import (
	"context"

	"github.com/google/uuid"
)

// markDigits is the length of the end of a file's UUID that marks it as written for one catalog.
const markDigits = 8

// Mark returns the end of the UUID of each file that is written for the catalog.
func (c *DB) Mark() string { return *c.mark.Load() }

// readMark takes the catalog's mark from the UUID of its first schema, which is random.
func (c *DB) readMark(ctx context.Context) error {
	return c.readReal(ctx, func(t *Tx) {
		var id string
		if t.One("SELECT coalesce("+t.Text("schema_uuid", UUIDType)+", '') FROM ducklake_schema ORDER BY schema_id LIMIT 1", nil, &id); t.Err == nil {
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
