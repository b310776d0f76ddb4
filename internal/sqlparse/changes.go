package sqlparse

import "strings"

// Change is what a statement does to something that it names.
type Change struct {
	// Verb is the statement's first word, and kind is TABLE, VIEW, INDEX and so on.
	Verb, Kind string
	Path       []string
	Temporary  bool
}

// Changes finds a statement's changes by its words. A statement that it misreads is one that DuckDB rejects.
func Changes(sql string) (changes []Change) {
	c := NewCursor(sql)
	for wrapped := true; wrapped; {
		if wrapped = c.Accept("EXPLAIN"); wrapped {
			c.Accept("ANALYZE", "ANALYSE")
			c.Accept("VERBOSE")
			c.skipBrackets()
		} else if wrapped = c.Accept("PREPARE"); wrapped {
			c.name()
			c.skipBrackets()
			c.Accept("AS")
		}
	}
	whole := c
	first := Change{Verb: strings.ToUpper(c.Next().Text), Kind: "TABLE"}
	switch first.Verb {
	case "CREATE", "DROP", "ALTER", "COMMENT":
		return definitionChanges(first, c)
	case "TRUNCATE":
		c.Accept("TABLE")
		first.Path = c.name()
	case "COPY":
		if c.skip("FROM", "DATABASE") {
			from := c.name()
			c.Accept("TO")
			return []Change{{Verb: "EXPORT", Kind: "DATABASE", Path: from}, {Verb: "IMPORT", Kind: "DATABASE", Path: c.name()}}
		}
		first.Path = c.name()
		if c.skipBrackets(); !c.Accept("FROM") {
			return nil
		}
	case "EXPORT":
		c.Accept("DATABASE")
		if first.Kind, first.Path = "DATABASE", c.name(); !c.Accept("TO") {
			first.Path = nil
		}
	case "IMPORT":
		first.Kind = "DATABASE"
	case "CHECKPOINT", "FORCE":
		c.Accept("CHECKPOINT")
		first.Verb, first.Kind, first.Path = "CHECKPOINT", "DATABASE", c.name()
	default:
		return rowChanges(whole)
	}
	return []Change{first}
}

// definitionChanges goes on after the verb of CREATE, DROP, ALTER or COMMENT.
func definitionChanges(first Change, c Cursor) (changes []Change) {
	c.skip("OR", "REPLACE")
	c.Accept("ON", "UNIQUE", "LOCAL")
	first.Temporary = c.Accept("TEMP", "TEMPORARY")
	c.Accept("UNLOGGED", "RECURSIVE", "MATERIALIZED", "SECURE")
	first.Kind = strings.ToUpper(c.Next().Text)
	if first.Verb == "CREATE" && Among(first.Kind, "INDEX", "TRIGGER") {
		for c.More() && !c.Accept("ON") {
			c.Next()
		}
	}
	_ = c.skip("IF", "EXISTS") || c.skip("IF", "NOT", "EXISTS")
	for more := true; more; more = c.Accept(",") {
		if first.Path = c.name(); first.Kind == "COLUMN" && first.Path != nil {
			first.Path = first.Path[:len(first.Path)-1]
		}
		if len(first.Path) > 0 {
			changes = append(changes, first)
		}
	}
	return changes
}

// rowChanges finds INSERT, UPDATE, DELETE and MERGE, which may follow a WITH clause or stand within one.
func rowChanges(c Cursor) (changes []Change) {
	inCTEs := c.Peek().Is("WITH")
	for more, before := true, "("; more; more = inCTEs && c.More() {
		t := c.Next()
		if Among(before, "(", ")") && t.Is("INSERT", "UPDATE", "DELETE", "MERGE") {
			_ = c.skip("OR", "REPLACE") || c.skip("OR", "IGNORE")
			if t.Is("UPDATE") || c.Accept("INTO", "FROM") {
				changes = append(changes, Change{Verb: strings.ToUpper(t.Text), Kind: "TABLE", Path: c.name()})
			}
		}
		before = t.Text
	}
	return changes
}
