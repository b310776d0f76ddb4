package derive

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/diff"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// mergeKind is the kind of a derived table and of its states.
const mergeKind = "merge"

// reshape makes a draft a merge table of some columns. Unless those only add to its own, it loses its rows.
func reshape(d *lake.Draft, columns []schema.Column) error {
	same := func(a, b schema.Column) bool { return a.Name == b.Name && a.Type.SQL() == b.Type.SQL() }
	replaced := d.Columns
	if len(replaced) > len(columns) || !slices.EqualFunc(replaced, columns[:len(replaced)], same) {
		d.Clear()
		d.Columns, d.Republish = nil, true
	}
	for _, c := range columns[len(d.Columns):] {
		if err := d.AddColumn(c); err != nil {
			return err
		}
	}
	d.Policy.Layout = d.Policy.Layout.Carry(replaced, d.Columns)
	d.Policy.Kind, d.Rebase, d.Blind = mergeKind, d.Stored == nil, false
	return nil
}

// converted returns the outputs that make the query's values, which have some names, those of the table, by Ref.
func (r *Refresh) converted(names []string) []string {
	items := make([]string, len(names))
	for i, c := range r.Target.Columns {
		items[i] = c.Convert(names[i], r.Plan.Fields[i], "true") + " AS " + c.Ref()
	}
	return items
}

// Fill makes the table hold the rows of a query that has the plan's fields, and stores only those that differ.
func (r *Refresh) Fill(ctx context.Context, query string) (Counts, error) {
	d, scope := r.Target, r.Txn.Scope
	if duck.Unresolved(r.Plan.Fields) {
		held, err := scope.Hold(ctx, query)
		if err != nil {
			return Counts{}, err
		}
		query, r.Plan = "FROM "+held.From, &Plan{Fields: held.Fields}
	}
	columns := make([]schema.Column, len(r.Plan.Fields))
	for i, f := range r.Plan.Fields {
		t, err := schema.TypeOf(f)
		if err != nil {
			return Counts{}, fmt.Errorf("column %s: %w", f.Name, err)
		}
		columns[i] = schema.Column{Name: f.Name, Type: t}
	}
	old, had, err := d.Rows(ctx, scope, nil)
	if err = errors.Join(err, reshape(d, columns)); err != nil {
		return Counts{}, err
	}
	d.Policy.Key = each.Of(r.Plan.Key, func(at int) int64 { return d.Columns[at].ID })
	d.Order = d.KeyOrder()
	emptied := had == 0 || d.Republish
	if d.Stored != nil && !slices.Equal(d.Policy.Key, d.Stored.Policy.Key) { // consumers have applied deltas by the old one
		d.Redefine, d.Republish = true, true
	}
	names := sqltext.Numbered(len(columns), sqltext.ColumnName)
	fresh := selectFrom(r.converted(names), "("+query+") input("+list(names)+")")
	if emptied {
		held, err := scope.Hold(ctx, fresh)
		d.Add("SELECT NULL, * FROM "+held.From, held.Count, nil)
		return Counts{Inserted: held.Count, Deleted: had}, err
	}
	if d.Altered() {
		if old, _, err = d.Rows(ctx, scope, nil); err != nil {
			return Counts{}, err
		}
	}
	hashed := d.Key()
	if hashed == nil {
		hashed = d.Columns
	}
	compared := "hash(" + schema.Refs(hashed) + "), " + schema.Refs(d.Columns)
	for _, c := range d.Columns {
		if len(c.Type.Fields) > 0 {
			compared += ", create_sort_key(" + c.Ref() + ", 'ASC NULLS LAST')"
		}
	}
	left, err := diff.Rows(ctx, scope, "SELECT "+compared+" FROM "+fresh, "SELECT "+compared+", source, pos FROM "+old)
	if err != nil {
		return Counts{}, err
	}
	if _, err := d.Remove(ctx, fmt.Sprintf("SELECT c%d, c%d FROM %s", len(left.Fresh.Fields), len(left.Fresh.Fields)+1, left.Old.From)); err != nil {
		return Counts{}, err
	}
	d.Add("SELECT NULL, "+list(names)+" FROM "+left.Fresh.From, left.Fresh.Count, nil)
	updated, err := d.Consolidate(ctx, d.Key())
	return Counts{d.Added() - updated, updated, d.Removed() - updated}, err
}

const mismatch = "the change does not fit the table's rows"

// merge applies a Z-set of the table's columns, by Ref. It fails if that takes out a row which is not there.
func (e *evaluation) merge(zset string) Counts {
	d := e.Target
	old, count, err := d.Rows(e.ctx, e.scope, nil)
	if e.fail(err) {
		return Counts{}
	}
	if d.Key() == nil {
		return e.mergeByValue(zset, old, count)
	}
	refs := each.Of(d.Columns, schema.Column.Ref)
	if count > fewGroups || e.AlwaysHint {
		h := e.hold(plus(refs, weight), zset)
		zset, old = h.from, e.among(old, h, each.Of(d.Key(), schema.Column.Ref), count > e.hintAbove())
	}
	// Equal rows cancel. Of each key, one row may then go and one may come.
	net := fmt.Sprintf(`(SELECT %s, sum(%s) AS net, count(pos) AS copies, max(source) AS source, max(pos) AS pos, max(row_id) AS row_id
		FROM (%s UNION ALL BY NAME FROM %s) GROUP BY %[1]s, %[5]s HAVING net <> 0)`, list(refs), weight, zset, old, schema.ExactRefs(d.Columns))
	only := func(sign string) func(string) string {
		return func(c string) string { return fmt.Sprintf("any_value(CASE WHEN net %s 0 THEN %s END)", sign, c) }
	}
	const fits = "bool_and(net = 1 OR net = -1 AND copies = 1) AND count(*) + abs(sum(net)) = 2"
	outputs := slices.Concat(each.Of(address, only("<")), each.Of(refs, only(">")),
		[]string{"CASE WHEN " + fits + " THEN max(net) > 0 ELSE error(" + sqltext.Text(mismatch) + ") END"})
	return e.apply(d, e.hold(slices.Concat(address, refs, []string{"alive"}), selectFrom(outputs, net+" GROUP BY "+schema.ExactRefs(d.Key()))))
}

// mergeByValue is merge for a table without a key, which may have several copies of a row.
func (e *evaluation) mergeByValue(zset, old string, count int64) (c Counts) {
	d := e.Target
	refs := each.Of(d.Columns, schema.Column.Ref)
	net := e.hold(plus(refs, "net"), fmt.Sprintf("SELECT %s, CAST(sum(%s) AS BIGINT) AS net FROM %s GROUP BY %[1]s, %[4]s HAVING net <> 0",
		list(refs), weight, zset, schema.ExactRefs(d.Columns)))
	if net.Count == 0 || e.fail(e.scope.Pairs(e.ctx, "SELECT CAST(sum(greatest(net, 0)) AS BIGINT), CAST(sum(greatest(-net, 0)) AS BIGINT) FROM "+net.from,
		func(came, went int64) { c.Inserted, c.Deleted = came, went })) {
		return c
	}
	if c.Deleted > 0 {
		gone := e.hold(plus(refs, "net", "number"), "SELECT *, row_number() OVER () FROM "+net.from+" WHERE net < 0")
		if count > e.hintAbove() {
			old = where(old, e.hint(gone, refs, refs, true))
		}
		if e.err != nil {
			return c
		}
		removed, err := d.Remove(e.ctx, fmt.Sprintf("SELECT source, pos FROM %s o JOIN %s n ON %s QUALIFY row_number() OVER (PARTITION BY number) <= -net",
			old, gone.from, schema.Same("o", "n", d.Columns)))
		if !e.fail(err) && removed != c.Deleted {
			e.fail(Obstacle(mismatch))
		}
	}
	d.Blind = false
	d.Add(fmt.Sprintf("SELECT NULL, %s FROM (SELECT *, unnest(range(net)) FROM %s WHERE net > 0)", list(refs), net.from), c.Inserted, nil)
	return c
}

// apply changes a draft. Each of the changes has the address of a row that goes, or NULLs; then the draft's columns;
// and then alive, which says whether those are a row that comes.
func (e *evaluation) apply(d *lake.Draft, changes heldRows) (c Counts) {
	if d.Blind = false; e.err != nil || changes.Count == 0 {
		return c
	}
	end := len(address) + len(d.Columns)
	var came, went int64
	var added [][]sql.NullString
	texts := changes.Spell()
	for _, row := range texts {
		if row[0].Valid {
			d.RemoveRow(schema.ParseInt(row[0]), schema.ParseInt(row[1]))
			went++
		}
		if row[end].String == "1" {
			added, came = append(added, row[len(address)-1:end]), came+1
		}
	}
	if texts == nil {
		var err error
		went, err = d.Remove(e.ctx, "SELECT source, pos FROM "+changes.from+" WHERE pos IS NOT NULL")
		e.fail(errors.Join(err, e.scope.Pairs(e.ctx, "SELECT count(*), 0::BIGINT FROM "+changes.from+" WHERE alive", func(rows, _ int64) { came = rows })))
	}
	d.Add(selectFrom(changes.ids[len(address)-1:end], changes.from+" WHERE alive"), came, added)
	updated := came + went - changes.Count
	return Counts{came - updated, updated, went - updated}
}
