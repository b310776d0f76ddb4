package laketable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// load registers a relation, unless something else has its name.
func (l loader) load(ctx context.Context, r relation, within []*lake.View) error {
	present, taken, err := l.db.VersionOf(ctx, r.name())
	if taken || err != nil {
		return err
	}
	if r.view != nil {
		return l.loadView(ctx, r, within)
	}
	if err := l.lake.Describe(ctx, r.table); err != nil {
		return err
	}
	switch r.suffix {
	case lake.BaseSuffix:
		return l.loadRows(ctx, r.name(), r.table.Base(), nil, present)
	case lake.StampedSuffix:
		return l.loadStamped(ctx, r.name(), r.table, present)
	}
	return l.loadRows(ctx, r.name(), r.table, r.filters, present)
}

// loadView registers a view, after all that it reads.
func (l loader) loadView(ctx context.Context, r relation, within []*lake.View) error {
	if slices.Contains(within, r.view) {
		return lake.ErrViewCycle
	}
	var failure error
	query, err := r.view.Query(func(name string) string {
		at := find(*r.siblings, name+r.tag)
		if at < 0 {
			return ""
		}
		failure = cmp.Or(failure, l.ensure(ctx, (*r.siblings)[at], append(slices.Clip(within), r.view)))
		return (*r.siblings)[at].name()
	})
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	return l.db.RegisterVersioned(ctx, r.name(), catalog.Versioned{Version: fmt.Sprint(l.snapshot), SQL: query, Release: func() {}})
}

// loadRows registers a table, unless the present version has the same rows, whose columns then stay resident.
func (l loader) loadRows(ctx context.Context, name string, table *lake.Table, filters []sqlparse.Filter, present string) error {
	contents, err := l.lake.Pruned(ctx, table, filters)
	if err != nil {
		return err
	}
	version := versionOf(contents)
	if version == present {
		return nil
	}
	scope := l.lake.NewScope()
	selection := func(c *lake.Contents) string { return "SELECT " + lake.Named(c.Columns) + " FROM " + c.SQL(scope) }
	versioned := catalog.Versioned{Version: version, SQL: selection(contents), Release: scope.Close}
	if tail := (&lake.Contents{Columns: contents.Columns, Inlined: contents.Inlined}); tail.Count() > 0 {
		versioned.Tail = selection(tail)
	}
	// The arms read the inlined rows from a Parquet file. If that would change one, DuckDB alone reads the table.
	// So it does if a file was imported, or has nested fields that have changed since.
	fileable, err := contents.Fileable(ctx, scope)
	if err != nil {
		scope.Close()
		return err
	}
	for _, column := range contents.Columns {
		if fileable && contents.Plain() {
			versioned.Fields = append(versioned.Fields, catalog.FieldID{ID: column.ID, Initial: column.Initial})
		}
	}
	for _, file := range contents.Files {
		versioned.Files = append(versioned.Files, source.LakeFile{Path: file.Path, Deleted: file.Deleted})
	}
	return l.db.RegisterVersioned(ctx, name, versioned)
}

// loadStamped registers an append table with its rows' freshness, in the place of a present version.
func (l loader) loadStamped(ctx context.Context, name string, table *lake.Table, present string) error {
	if table.Policy.Kind != "append" {
		if present == "" {
			return nil
		}
		return l.db.Unregister(ctx, name)
	}
	contents, err := l.lake.Contents(ctx, table)
	if err != nil {
		return err
	}
	writes, err := l.lake.Writes(ctx, table)
	if err != nil {
		return err
	}
	scope := l.lake.NewScope()
	query := lake.Stamped(scope, contents.SQL(scope), contents.Columns, writes, time.Time{})
	return l.db.RegisterVersioned(ctx, name, catalog.Versioned{Version: fmt.Sprint(table.Snapshot), SQL: query, Release: scope.Close})
}

// versionOf returns a digest that changes whenever the columns or the rows do.
func versionOf(c *lake.Contents) string {
	hash := xxh3.New()
	for _, column := range c.Columns {
		fmt.Fprintf(hash, "%d %q %q;", column.ID, column.Name, column.Type.SQL())
	}
	for _, file := range c.Files {
		fmt.Fprintf(hash, "%q %d;", file.Path, len(file.Deleted))
		_, _ = hash.Write(arrow.GetBytes(file.Deleted))
	}
	for _, inlined := range c.Inlined {
		for _, row := range inlined.Rows {
			for _, value := range row {
				fmt.Fprintf(hash, "%t%q", value.Valid, value.String)
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum128().Bytes())
}
