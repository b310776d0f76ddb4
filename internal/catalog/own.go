package catalog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// This file makes datasets of the tables that DuckDB itself stores. One lasts until any statement that may write
// begins, in any session: a commit may move the rows of every table, and a trigger may change any.

// ownTable is what a dataset knows of such a table.
type ownTable struct {
	source.OwnTable
	// asked says that a statement has aggregated this version. described is set once the dataset has fragments, or a reason why not.
	asked, described bool
	reason           error
	rows             int64
}

// ownKey names a table, for the one session that sees these rows of it or else for all.
type ownKey struct {
	name    string
	session *Session
}

// fewOwnRows take DuckDB less time than a binding.
const fewOwnRows = 1 << 16

// checkpoints matches the functions by which a query may move rows.
var checkpoints = regexp.MustCompile(`(?i)checkpoint"?\s*\(`)

// mayWrite reports whether a statement that is no query may change a table.
func mayWrite(sql string) bool {
	c := sqlparse.NewCursor(sql)
	return !c.Accept("SET", "RESET") && (!c.Accept("COPY") || !c.Accept("("))
}

// beginWrite ends the datasets of DuckDB's tables, and keeps new ones from being made until end is called.
func (s *Session) beginWrite() (end func()) {
	for _, d := range s.own {
		d.close()
	}
	clear(s.own)
	s.writing++
	return func() { s.writing-- }
}

// OwnTable returns the dataset of a table that DuckDB stores, or nil if a name means something else or is being written.
func (s *Session) OwnTable(meanings []*Object) *Dataset {
	if len(meanings) != 1 || meanings[0].SQL != "" || s.registration(meanings[0]) != nil || s.DB.External() || s.writing > 0 {
		return nil
	}
	o := meanings[0]
	key := ownKey{name: sqltext.Name(o.Catalog) + "." + sqltext.Name(o.Schema) + "." + sqltext.Name(o.name)}
	if o.Catalog == "temp" || s.transacting {
		key.session = s
	}
	if s.own[key] == nil {
		d := &Dataset{name: o.name, sql: "SELECT * FROM " + key.name}
		d.own = &ownTable{OwnTable: source.OwnTable{SQL: key.name, InSession: key.session != nil, Current: func() bool { return !d.closed.Load() }}}
		s.own[key] = d
	}
	return s.own[key]
}

// IsOwn reports whether the dataset is a table that DuckDB stores.
func (d *Dataset) IsOwn() bool { return d != nil && d.own != nil }

// Ask notes that a statement aggregates such a table.
func (d *Dataset) Ask() { d.own.asked = true }

// MayPay reports whether a device may gain from such a table: it is aggregated again, and is not known to be small.
func (d *Dataset) MayPay() bool { return d.own.asked && !d.Small() }

// Small reports whether such a table is known to be so.
func (d *Dataset) Small() bool { return d.own.described && d.own.rows < fewOwnRows }

// describeOwn gives such a dataset its fragments.
func (s *Session) describeOwn(ctx context.Context, d *Dataset) error {
	if t := d.own; !t.described {
		if t.reason = s.describeColumns(ctx, t); t.reason == nil {
			d.fragments, t.reason = s.relations(ctx, t)
		}
		t.described = ctx.Err() == nil
	}
	return d.own.reason
}

func (s *Session) describeColumns(ctx context.Context, t *ownTable) error {
	scan, err := s.Text(ctx, "SELECT CAST(system.main.json_serialize_plan("+sqltext.Text("FROM "+t.SQL)+", optimize := false, skip_empty := true) AS VARCHAR)")
	if err != nil || !strings.Contains(scan, `"seq_scan"`) || strings.Contains(scan, `"collation":`) || strings.Contains(scan, `"BOUND_FUNCTION"`) {
		return errors.Join(err, errors.New("the table has a collation or a generated column, or is another database's, so only DuckDB reads it"))
	}
	if t.Columns, err = s.Columns(ctx, t.SQL); err != nil {
		return err
	} else if slices.ContainsFunc(t.Columns, func(c plan.Column) bool { return sqltext.SameName(c.Name, "rowid") }) {
		return errors.New("the table has a column called rowid, which hides the numbers of its rows: rename it")
	}
	var items []string
	var types []plan.Type
	for _, c := range t.Columns {
		bounded := c.Type
		if !bounded.Exact() || bounded.Size() > 8 {
			bounded = plan.Type{Kind: plan.Null}
		}
		for i, field := range []plan.Type{{Kind: plan.Boolean}, bounded, bounded} {
			item := fmt.Sprintf("TRY_CAST(system.main.stats(%s).%s AS %s)", sqltext.Name(c.Name), []string{"has_null", "min", "max"}[i], field)
			if field.Kind == plan.Null || !c.Type.Portable() {
				item, field = plansql.Cast("NULL", plan.Type{Kind: plan.Boolean}), plan.Type{Kind: plan.Boolean}
			}
			items, types = append(items, item), append(types, field)
		}
	}
	rows, err := s.Query(ctx, "SELECT "+sqltext.Commas(items)+" FROM "+t.SQL+" LIMIT 1")
	if err != nil {
		return err
	}
	defer rows.Release()
	t.Bounds = make([]plan.Bounds, len(t.Columns))
	for row := range rows.Values(types...) {
		for i := range t.Bounds {
			nulls, least, greatest := row[3*i], row[3*i+1], row[3*i+2]
			if t.Bounds[i].Nullable = nulls.Null || nulls.Int.Sign() != 0; !least.Null && !greatest.Null && least.Int.Cmp(greatest.Int) <= 0 {
				t.Bounds[i].Min, t.Bounds[i].Max = least.Int, greatest.Int
			}
		}
	}
	return nil
}

// relations cuts a table where its row ids have gaps, as deletes and a transaction's own rows leave.
func (s *Session) relations(ctx context.Context, t *ownTable) (fragments []source.Fragment, err error) {
	bigint := plan.Type{Kind: plan.Int64}
	count := func(grouping string) (runs []source.Relation, err error) {
		rows, err := s.Query(ctx, "SELECT coalesce(min(rowid), 0), coalesce(max(rowid) + 1, 0), count(*) FROM "+t.SQL+grouping)
		if err != nil {
			return nil, err
		}
		defer rows.Release()
		for row := range rows.Values(bigint, bigint, bigint) {
			run := source.Relation{OwnTable: &t.OwnTable, FirstID: row[0].Int.Int64(), EndID: row[1].Int.Int64(), Rows: row[2].Int.Int64()}
			if last := len(runs) - 1; last >= 0 && runs[last].Dense() && run.Dense() && runs[last].EndID == run.FirstID {
				runs[last].EndID, runs[last].Rows = run.EndID, runs[last].Rows+run.Rows
			} else {
				runs = append(runs, run)
			}
		}
		return runs, nil
	}
	runs, err := count("")
	if err == nil && !runs[0].Dense() {
		runs, err = count(fmt.Sprintf(" GROUP BY rowid // %d ORDER BY 1", source.RelationGroupRows))
	}
	for _, run := range runs {
		fragments, t.rows = append(fragments, run), t.rows+run.Rows
	}
	return fragments, err
}

// guardTopN follows one of the caller's statements. From a transaction's first write to its end, it keeps a top-n from fetching
// its other columns last. DuckDB 2.0.0 can corrupt its memory when it does so among that transaction's inserts and deletes.
func (s *Session) guardTopN(ctx context.Context, written string) (err error) {
	const setting = "late_materialization_max_rows"
	switch begins, _ := sqlparse.Transacts(written); {
	case s.transacting && s.lateRows == "" && written != "" && !begins && mayWrite(written):
		if s.lateRows, err = s.Text(ctx, "SELECT CAST(current_setting('"+setting+"') AS VARCHAR)"); err == nil {
			err = s.Exec(ctx, "SET SESSION "+setting+" = 0")
		}
	case !s.transacting && s.lateRows != "":
		err, s.lateRows = s.Exec(ctx, "SET SESSION "+setting+" = "+s.lateRows), ""
	}
	return err
}
