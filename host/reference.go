package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// reference is a place where a query reads files that the arms may be able to read too.
type reference struct {
	// start and end enclose the name or the call, without any alias, in the query's text.
	start, end int
	// alias is the AS clause that keeps the table's name if that text is replaced.
	alias string
	// dataset is what a name means. For a call, paths are the files, globs or folders, or nil if it
	// does more than name them and say whether they are flat, without hive partitions.
	dataset *dataset
	paths   []string
	flat    bool
	// relation reads the same rows, if there is a dataset or there are paths.
	relation string
	// safe is text that reads the same rows, NaNs included. It is empty if the query's own does.
	safe string
	// filenameOf is the name that the table goes by, if it is text that gets a column for its files' names.
	filenameOf string
}

// references finds where a query reads such files, in the order of its text.
func (s *session) references(ctx context.Context, q query) (refs []reference, err error) {
	tokens := slices.Collect(lex(q.sql))
	q.root.eachTable(nil, func(table node, scope *cte) {
		at, found := slices.BinarySearchFunc(tokens, table.location(), func(t token, start int) int { return cmp.Compare(t.start, start) })
		if !found || err != nil || scope.named(table) != nil {
			return
		}
		var ref reference
		if table.kind() == "BASE_TABLE" {
			ref, found, err = s.nameReference(ctx, tokens[at:], table, q)
		} else {
			ref, found = callReference(q.sql, tokens[at:], table)
		}
		if table.text("alias") != "" {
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

func (s *session) nameReference(ctx context.Context, tokens []token, table node, q query) (reference, bool, error) {
	// The parts of a name such as sales.parquet stand between dots.
	parts := table.child("qualified_name").texts("path")
	length, name := 2*len(parts)-1, strings.Join(parts, ".")
	if length < 1 || length > len(tokens) || table["at_clause"] != nil ||
		strings.Join(each.Of(tokens[:length], token.unquoted), "") != name {
		return reference{}, false, nil
	}
	ref := reference{start: tokens[0].start, end: tokens[length-1].end()}
	objects, err := s.meanings(ctx, parts, nil)
	switch {
	case err == nil && len(objects) == 1 && s.registration(objects[0]) != nil:
		ref.dataset, name = s.registration(objects[0]).dataset, parts[len(parts)-1]
		if ref.dataset.text != nil && ref.dataset.parquet != "" && !q.kept { // its view still reads the text
			ref.safe = ref.dataset.relation()
		}
	case err == nil && len(objects) == 0:
		if ref.dataset, err = s.atPath(ctx, name); ref.dataset == nil {
			return reference{}, false, err
		}
		if ref.safe = ref.dataset.relationFor(q.sql); q.kept && ref.dataset.parquet != name {
			ref.safe = sqltext.Text(name) // see pathView
		}
		if stem(name) != "" && sqltext.ExactPath(name) == name {
			name = stem(name)
		}
		if ref.dataset.addsFilename(q.sql) {
			ref.filenameOf = cmp.Or(table.text("alias"), name)
		}
	default:
		return reference{}, false, err
	}
	ref.alias, ref.relation = " AS "+sqltext.Name(name), ref.dataset.relation()
	return ref, true, s.use(ref.dataset)
}

func readsParquet(table node) bool {
	name := sqltext.Fold(table.child("function").text("function_name"))
	return name == "read_parquet" || name == "parquet_scan"
}

func callReference(sql string, tokens []token, table node) (reference, bool) {
	call := table.child("function")
	name, args := sqltext.Fold(call.text("function_name")), call.list("arguments")
	if !readsParquet(table) || !tokens[0].is(name) || len(args) == 0 || closing(tokens) < 0 {
		return reference{}, false
	}
	tokens = tokens[:closing(tokens)+1]
	ref := reference{start: tokens[0].start, end: tokens[len(tokens)-1].end(), alias: " AS " + name}
	options, ordinal := len(args)-1, table.text("with_ordinality") == "WITH_ORDINALITY"
	if slices.ContainsFunc(tokens, func(t token) bool { return t.is("can_have_nan") }) {
		options--
	} else if !ordinal {
		ref.safe = fmt.Sprintf("%s, %s)", sql[ref.start:tokens[len(tokens)-2].end()], canHaveNaN)
	}
	var hive []string
	for _, arg := range args[1:] {
		if on, given := hiveOption(arg); given {
			options, ref.flat, hive = options-1, !on, []string{fmt.Sprint("hive_partitioning = ", on)}
		}
	}
	if options == 0 && !ordinal {
		ref.paths = stringsOf(args[0].child("expression"))
		ref.relation = readParquet(each.Of(ref.paths, pattern), hive...)
	}
	return ref, true
}

// hiveOption returns the value of an argument that sets hive_partitioning to a literal.
func hiveOption(arg node) (on, given bool) {
	name, value := arg.text("name"), arg.child("expression")
	if name == "" && value.kind() == "COMPARE_EQUAL" {
		name, value = strings.Join(value.child("left").texts("column_names"), "."), value.child("right")
	}
	if ofClass("CAST")(value) { // as DuckDB prints true
		value = value.child("child")
	}
	on, err := strconv.ParseBool(value.child("literal").text("text"))
	return on, err == nil && sqltext.SameName(name, "hive_partitioning")
}

// stringsOf returns the strings that a literal, or a list of them, holds.
func stringsOf(e node) (texts []string) {
	items := []node{e}
	if e.text("function_name") == "list_value" {
		items = each.Of(e.list("arguments"), func(arg node) node { return arg.child("expression") })
	}
	for _, item := range items {
		if item.child("literal").text("kind") != "STRING" {
			return nil
		}
		texts = append(texts, item.child("literal").text("text"))
	}
	return texts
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
