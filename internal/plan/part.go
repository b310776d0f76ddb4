package plan

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Part is what a reader can take out of a stored column by itself. A table has each as a column, by the part's Name.
type Part struct {
	Column string
	// Fields lead through structs to a value.
	Fields []string `json:",omitempty"`
	// List says that the value is a list of texts, and the part that list cast to VARCHAR.
	List bool `json:",omitempty"`
	// Slices are then taken of the text, in turn.
	Slices []Slice `json:",omitempty"`
}

// partMark is before the label in a part's name, and between that and its definition.
const partMark = "\x00"

// Name returns a name that no stored column has.
func (p Part) Name() string {
	label := strings.Join(append([]string{p.Column}, p.Fields...), ".")
	if p.List {
		label += "::VARCHAR"
	}
	for _, s := range p.Slices {
		label = s.of(label)
	}
	definition, _ := json.Marshal(p) // it has only texts and numbers
	return partMark + strings.ReplaceAll(label, partMark, "") + partMark + string(definition)
}

// PartNamed returns the part that has a name, or false if that is of another kind of column.
func PartNamed(name string) (p Part, is bool) {
	rest, marked := strings.CutPrefix(name, partMark)
	_, definition, defined := strings.Cut(rest, partMark)
	return p, marked && defined && json.Unmarshal([]byte(definition), &p) == nil
}

// Label returns what people call a column of a name.
func Label(name string) string {
	label, _, _ := strings.Cut(strings.TrimPrefix(name, partMark), partMark)
	return label
}

// partOf returns the part that an expression is, and the column of the scan that has it. For a column itself, that has no more than a name.
func (s Scan) partOf(e *Expr) (p Part, column int, is bool) {
	if e.Op == ColumnRef && e.Ref.From == FromScan {
		return Part{Column: s.Columns[e.Ref.Column].Name}, e.Ref.Column, true
	}
	if slice, of := sliceOf(e); of != nil {
		p, column, is = s.partOf(of)
		p.Slices = append(slices.Clip(p.Slices), slice)
		return p, column, is && !p.List
	}
	switch {
	case e.calls(2, "struct_extract") && e.Args[1].known() && e.Args[1].Type.Kind == Varchar:
		p, column, is = s.partOf(e.Args[0])
		p.Fields = append(slices.Clip(p.Fields), sqltext.Fold(e.Args[1].Value.Text))
	case e.Op == Cast && e.Type.Kind == Varchar && e.Args[0].Type.Kind == Varchar+"[]":
		p, column, is = s.partOf(e.Args[0])
		p.List = true
	}
	return p, column, is
}
