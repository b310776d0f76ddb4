package bind

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// reference is a place where a query reads files that the arms may be able to read too.
type reference struct {
	// start and end enclose the name or the call, without any alias, in the query's text.
	start, end int
	// alias is the AS clause that keeps the table's name if that text is replaced.
	alias string
	// dataset is what a name means. For a call, paths are the files, globs or folders, or nil if it
	// does not spell them out, or has options that the arms cannot follow.
	dataset *catalog.Dataset
	paths   []string
	options catalog.ParquetOptions
	// described says that a call has options by which only DuckDB can tell its columns.
	described bool
	// relation reads the same rows, if there is a dataset or there are paths.
	relation string
	// safe is text that reads the same rows, NaNs included. It is empty if the query's own does.
	safe string
	// filenameOf is the name that the table goes by, if it is text that gets a column for its files' names.
	filenameOf string
}

// references finds where a query reads such files, in the order of its text.
func (s binder) references(ctx context.Context, q query) (refs []reference, err error) {
	tokens := slices.Collect(sqlparse.Lex(q.sql))
	q.root.EachTable(nil, func(table sqlparse.Node, scope *sqlparse.CTE) {
		at, found := slices.BinarySearchFunc(tokens, table.Location(), func(t sqlparse.Token, start int) int { return cmp.Compare(t.Start, start) })
		if !found || err != nil || scope.Named(table) != nil {
			return
		}
		var ref reference
		if table.Kind() == "BASE_TABLE" {
			ref, found, err = s.nameReference(ctx, tokens[at:], table, q)
		} else {
			ref, found = callReference(q.sql, tokens[at:], table)
		}
		if table.Text("alias") != "" {
			ref.alias = ""
		}
		if found {
			refs = append(refs, ref)
		}
	})
	slices.SortFunc(refs, func(a, b reference) int { return cmp.Compare(a.start, b.start) })
	// DuckDB's parser copies some clauses, and with them their locations.
	return slices.CompactFunc(refs, func(a, b reference) bool { return a.start == b.start }), err
}

func (s binder) nameReference(ctx context.Context, tokens []sqlparse.Token, table sqlparse.Node, q query) (reference, bool, error) {
	// The words of a name such as sales.parquet stand between dots.
	path := table.Child("qualified_name").Texts("path")
	length, name := 2*len(path)-1, strings.Join(path, ".")
	if length < 1 || length > len(tokens) || table["at_clause"] != nil ||
		strings.Join(each.Of(tokens[:length], sqlparse.Token.Unquoted), "") != name {
		return reference{}, false, nil
	}
	ref := reference{start: tokens[0].Start, end: tokens[length-1].End()}
	objects, err := s.Meanings(ctx, path, nil)
	switch {
	case err == nil && s.Registered(objects...) != nil:
		ref.dataset, name = s.Registered(objects...), path[len(path)-1]
		if (ref.dataset.Stored() || s.Behind(objects[0])) && !q.kept { // its view still reads the text, or an earlier version
			ref.safe = ref.dataset.Relation()
		}
	case err == nil && s.ownTable(objects) != nil:
		ref.dataset, name = s.ownTable(objects), path[len(path)-1]
	case err == nil && len(objects) == 0:
		if ref.dataset, err = s.AtPath(ctx, name); ref.dataset == nil {
			return reference{}, false, err
		}
		if ref.safe = ref.dataset.RelationFor(q.sql); q.kept && !ref.dataset.IsParquetAt(name) {
			ref.safe = sqltext.Text(name) // see catalog.PathView
		}
		if sqlparse.Stem(name) != "" && sqltext.ExactPath(name) == name {
			name = sqlparse.Stem(name)
		}
		if ref.dataset.AddsFilename(q.sql) {
			ref.filenameOf = cmp.Or(table.Text("alias"), name)
		}
	default:
		return reference{}, false, err
	}
	ref.alias, ref.relation = " AS "+sqltext.Name(name), ref.dataset.Relation()
	return ref, true, s.Use(ref.dataset)
}

// ownTable returns the dataset of a table that DuckDB stores, if the statement is to get a plan over it. Unless the caller
// insists, the first to aggregate a version of the table is spared that.
func (s binder) ownTable(meanings []*catalog.Object) *catalog.Dataset {
	d := s.OwnTable(meanings)
	if d == nil || s.opts.Open == nil || s.opts.Purpose == planner.ForShards {
		return nil
	}
	if s.opts.Brief && !d.MayPay() {
		*s.passedOver = append(*s.passedOver, d)
		return nil
	}
	return d
}

// replace returns sql with other text in the reference's place.
func (r reference) replace(sql, text string) string {
	r.safe = text
	return safeText(sql, []reference{r})
}

// safeText returns the query with every reference in its safe form, but for one within another.
func safeText(sql string, refs []reference) string {
	var safe strings.Builder
	done := 0
	for _, ref := range refs {
		if ref.safe != "" && ref.start >= done {
			safe.WriteString(sql[done:ref.start] + " " + ref.safe + ref.alias + " ")
			done = ref.end
		}
	}
	return safe.String() + sql[done:]
}
