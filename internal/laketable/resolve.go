package laketable

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A table of a schema is registered under one word, "schema.table", and a table of an earlier snapshot under
// one such as "t at snapshot 3". Some of a table's partitions are registered under one such as "t where HEX", which has
// their filters. A statement is rewritten to read those, and is then split as any other is.

// Resolve is Hold for a statement. It returns that with the words under which its tables are registered.
func (l *Tables) Resolve(ctx context.Context, db *catalog.DB, sql string) (resolved string, release func(), err error) {
	if l != nil {
		if sql, err = (loader{l, db}).rewrite(ctx, sql); err == nil {
			sql, err = (loader{l, db}).prune(ctx, sql)
		}
		if err != nil {
			return "", nil, err
		}
	}
	release, err = l.Hold(ctx, db, sql)
	return sql, release, err
}

// ResolveAt is Resolve for a query whose tables are those of a snapshot.
func (l *Tables) ResolveAt(ctx context.Context, db *catalog.DB, sql string, snapshot int64) (resolved string, release func(), err error) {
	tag := fmt.Sprint(pastTag, snapshot)
	relations, err := l.relationsAt(ctx, snapshot, tag)
	if err != nil {
		return "", nil, err
	}
	resolved = sqlparse.RenameTables(sql, func(t sqlparse.TableName) string {
		if at := find(relations, strings.Join(t.Path, ".")+tag); at >= 0 && !t.Past {
			return relations[at].name()
		}
		return ""
	})
	if resolved, err = (loader{l, db}).rewrite(ctx, resolved); err != nil {
		return "", nil, err
	}
	release, err = l.Hold(ctx, db, resolved)
	return resolved, release, err
}

func (l loader) rewrite(ctx context.Context, sql string) (string, error) {
	names := sqlparse.TableNames(sql)
	past := slices.ContainsFunc(names, func(t sqlparse.TableName) bool { return t.Past })
	if !past && !slices.ContainsFunc(names, func(t sqlparse.TableName) bool { return len(t.Path) > 1 }) {
		return sql, nil
	}
	relations, err := l.relationsAt(ctx, l.at, "")
	if err != nil {
		return "", err
	}
	sql = sqlparse.RenameTables(sql, func(t sqlparse.TableName) string {
		name := strings.Join(t.Path, ".")
		if at := find(relations, name); len(t.Path) > 1 && (t.Past || at >= 0 && sqltext.SameName(relations[at].name(), name)) {
			return name
		}
		return ""
	})
	if !past {
		return sql, nil
	}
	return sqlparse.ReplaceAtClauses(sql, func(at sqlparse.AtClause) (string, error) {
		name, err := l.pastName(ctx, at)
		if err != nil {
			return "", fmt.Errorf("the AT clause of %s: %w", at.Table, err)
		}
		return sqltext.Name(name), nil
	})
}

const pastTag = " at snapshot "

// tagPattern matches the words that end in a tag, and has the table's name, and the snapshot or the filters.
var tagPattern = regexp.MustCompile(`^(?s)(.+)(?:` + pastTag + `(\d{1,18})|` + filterTag + `([0-9a-f]{8,}))$`)

// pastName returns the word for a table at the snapshot of its clause.
func (l loader) pastName(ctx context.Context, at sqlparse.AtClause) (string, error) {
	if slices.ContainsFunc(slices.Collect(sqlparse.Lex(at.Value)), sqlparse.Token.IsParameter) {
		return "", fmt.Errorf("%s has a parameter; put its value in the statement", at.Value)
	}
	value, err := catalog.InSession(ctx, l.db, func(s *catalog.Session) (string, error) { return s.Text(ctx, at.Query()) })
	if err != nil {
		return "", err
	}
	snapshot, err := l.lake.SnapshotOf(ctx, at, value)
	if err != nil {
		return "", err
	}
	r, err := l.pastRelation(ctx, at.Table+fmt.Sprint(pastTag, snapshot.ID), snapshot.ID)
	if err != nil {
		return "", err
	}
	return r.name(), nil
}

func (l *Tables) pastRelation(ctx context.Context, name string, snapshot int64) (relation, error) {
	if _, err := l.lake.Snapshot(ctx, snapshot); err != nil {
		return relation{}, err
	}
	tag := fmt.Sprint(pastTag, snapshot)
	relations, err := l.relationsAt(ctx, snapshot, tag)
	if err != nil {
		return relation{}, err
	}
	at := find(relations, name)
	if at < 0 {
		return relation{}, fmt.Errorf("in snapshot %d, table %s was %w", snapshot, strings.TrimSuffix(name, tag), catalogdb.ErrNotFound)
	}
	return relations[at], nil
}

// stalePast returns the words with a tag in some folded SQL that must be looked at. Maintenance moves the rows of earlier snapshots too.
func (l *Tables) stalePast(sql string) (names []string) {
	if !strings.Contains(sql, pastTag) && !strings.Contains(sql, filterTag) {
		return nil
	}
	for _, t := range sqlparse.TableNames(sql) {
		if at, loaded := l.past[t.Path[0]]; (!loaded || at != l.snapshot) && !t.First.IsString() && tagPattern.MatchString(t.Path[0]) {
			names = append(names, t.Path[0])
		}
	}
	return names
}

// untag returns the relation that a word with a tag stands for.
func (l loader) untag(ctx context.Context, name string) (relation, error) {
	parts := tagPattern.FindStringSubmatch(name)
	if snapshot, err := strconv.ParseInt(parts[2], 10, 64); err == nil {
		return l.pastRelation(ctx, name, snapshot)
	}
	at := find(l.relations, parts[1])
	condition, err := hex.DecodeString(parts[3])
	if at < 0 || err != nil || l.relations[at].table == nil {
		return relation{}, fmt.Errorf("table %s was %w", parts[1], catalogdb.ErrNotFound)
	}
	return relation{table: l.relations[at].table, tag: filterTag + parts[3], filters: sqlparse.TableNames("FROM t WHERE " + string(condition))[0].Filters()}, nil
}

// mostPast is how many relations with a tag may stay registered, beside those of one statement.
const mostPast = 32

func (l loader) refreshPast(ctx context.Context, sql string) error {
	if len(l.past) > mostPast && len(l.stalePast(sql)) > 0 {
		for name := range l.past {
			if err := l.unregister(ctx, name); err != nil {
				return err
			}
			delete(l.past, name)
		}
	}
	for _, name := range l.stalePast(sql) {
		r, err := l.untag(ctx, name)
		if err == nil {
			err = l.ensure(ctx, r, nil)
		}
		if err != nil {
			return err
		}
		l.past[name] = l.snapshot
	}
	return nil
}
