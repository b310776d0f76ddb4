package source

import "reflect"

// SharedRows returns the rows of the leading files that a later table has too, unchanged and with
// the same columns. Their deleted rows may differ.
func (t *Table) SharedRows(later *Table) (rows int64) {
	for i := range min(len(t.parts), len(later.parts)) {
		p, q := t.parts[i], later.parts[i]
		if p.Batches != nil || q.Batches != nil || p.Path != q.Path || p.compare(q.info, nil) != nil ||
			!reflect.DeepEqual(p.Fields, q.Fields) || !reflect.DeepEqual(p.Constants, q.Constants) {
			break
		}
		rows += t.files[i].Rows
	}
	return rows
}
