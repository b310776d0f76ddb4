package lake

import (
	"strings"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// mainSchema is the schema of a name that has none.
const mainSchema = "main"

// namespace is one of the format's schemas. Its id is negative until a commit has made it.
type namespace struct {
	id int64
	// name has those of any parents first, with dots between. quoted is the same in SQL.
	name, quoted string
	path         string
}

// qualify returns the name by which a lake knows a table or a view of the schema.
func (s namespace) qualify(name string) string {
	if s.name == mainSchema {
		return name
	}
	return s.name + "." + name
}

// trim returns a name without the schema's before it.
func (s namespace) trim(name string) string {
	if at := len(s.name) + 1; len(name) > at && sqltext.SameName(name[:at], s.name+".") {
		return name[at:]
	}
	return name
}

// Unqualified returns a table's name without any "main." before it.
func Unqualified(name string) string { return namespace{name: mainSchema}.trim(name) }

// namespaces returns the schemas of a snapshot by their ids.
func (l *Lake) namespaces(t Tx, snapshot int64) map[int64]namespace {
	all := map[int64]namespace{}
	var s namespace
	var relative bool
	var parentID int64
	parent := "-1"
	if t.Is11() {
		parent = "coalesce(parent_schema_id, -1)"
	}
	// A parent is older than its children.
	t.Each("SELECT "+parent+", schema_id, schema_name, coalesce(path, ''), coalesce(path_is_relative, true) FROM ducklake_schema s WHERE "+live("s", snapshot)+" ORDER BY schema_id",
		nil, []any{&parentID, &s.id, &s.name, &s.path, &relative}, func() {
			s.quoted, s.path = sqltext.Name(s.name), l.Resolve(l.DataPath, s.path, relative)
			if p, exists := all[parentID]; exists {
				s.name, s.quoted = p.name+"."+s.name, p.quoted+"."+s.quoted
			} else if parentID >= 0 {
				return
			}
			all[s.id] = s
		})
	return all
}

// placeOf returns the schema of a new table, and its own name there. What comes before the last dot is a
// schema that exists, or a new one if it has no dot itself. Any other name is all the table's own, in main.
func (l *Lake) placeOf(t Tx, snapshot int64, name string) (namespace, string) {
	all := l.namespaces(t, snapshot)
	find := func(name string) (namespace, bool) {
		for _, s := range all {
			if sqltext.SameName(s.name, name) {
				return s, true
			}
		}
		return namespace{id: -1, name: name, quoted: sqltext.Name(name), path: l.DataPath + folderFor(name)}, false
	}
	if dot := strings.LastIndex(name, "."); dot > 0 && dot < len(name)-1 {
		if s, exists := find(name[:dot]); exists || !strings.Contains(s.name, ".") {
			return s, name[dot+1:]
		}
	}
	s, _ := find(mainSchema)
	return s, name
}

// ensure returns a new table's schema as the catalog has it, which may be since another commit, or since now.
func (c *commit) ensure(s namespace) namespace {
	if s.id >= 0 {
		return s
	}
	l := c.txn.lake
	for _, made := range l.namespaces(c.Tx, c.next.ID) {
		if sqltext.SameName(made.name, s.name) {
			return made
		}
	}
	s.id = c.catalogID()
	c.Exec("INSERT INTO ducklake_schema(schema_id, schema_uuid, begin_snapshot, schema_name, path, path_is_relative) VALUES (?, "+c.Parameter(catalogdb.UUIDType)+", ?, ?, ?, ?)",
		s.id, uuid.NewString(), c.next.ID, s.name, strings.TrimPrefix(s.path, l.DataPath), true)
	c.changes = append(c.changes, "created_schema:"+s.quoted)
	return s
}
