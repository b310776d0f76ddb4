package device

import (
	"slices"

	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/view"
)

// A key of many texts costs far more to code than to read. So where a filter or a join may drop most rows, the host's
// kernels first list those that pass, and only theirs are coded. Such a column is late, and cannot become resident.

// lateKeys returns the columns of a tabulated query that are worth coding late.
func (j *Job) lateKeys(q *plan.Query) []plan.Ref {
	if q.Groups() == nil || j.table.Rows() <= smallTableRows {
		return nil
	}
	drops := slices.ContainsFunc(q.Joins, func(join plan.Join) bool { return join.Kind != plan.Left && join.Kind != plan.Mark })
	tested := plan.Refs(q.Filter...)
	return slices.DeleteFunc(plan.Refs(q.Partial().Keys...), func(key plan.Ref) bool {
		if key.From != plan.FromScan || key.Column >= len(q.Scan.Columns)-len(q.Computed) {
			return true
		}
		column := q.Scan.Columns[key.Column]
		return !column.Type.Textual() || j.hasFewTexts(column.Name) ||
			slices.ContainsFunc(q.Lookups, func(l plan.Lookup) bool { return l.Column == key.Column }) ||
			!drops && !slices.ContainsFunc(tested, func(other plan.Ref) bool { return other != key })
	})
}

// hasFewTexts reports whether a column is in dictionaries that are small beside their rows.
func (j *Job) hasFewTexts(name string) bool {
	const rowBytes = 2 // for the codes and the entries together
	var bytes int64
	for group := range j.table.RowGroups() {
		bytes += j.table.ExpandedBytes(group, name)
	}
	return bytes <= rowBytes*j.table.Rows() && j.table.Repetitive(name)
}

// codeListed codes the late columns of the worker's chunk, for the rows at the start of a list.
func (w *worker) codeListed(list alloc.Buffer, count int) error {
	if !w.run.feed.HasLate() {
		return nil
	}
	w.listed = view.Resized(w.listed, count)
	if err := w.download(view.As[byte](w.listed), list); err != nil {
		return err
	}
	for i, c := range w.run.feed.Columns {
		if c.Late {
			if err := w.coders[i].CodeRows(c.Dictionary, w.listed); err != nil {
				return err
			}
		}
	}
	return nil
}
