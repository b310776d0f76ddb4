package bind

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
)

func TestParametersDifferByTheCaseOfOtherLetters(t *testing.T) {
	text := func(name, value string) duck.Arg {
		return duck.Arg{Name: name, Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: value}}
	}
	rows := runWhole(t, openCatalog(t, catalog.Options{}), "SELECT $É || $é || $A", text("É", "1"), text("é", "2"), text("a", "3"))
	if got := rows.Texts()[0][0]; got != "123" {
		t.Errorf("got %s", got)
	}
}

func TestAListOfIntervalsIsAnArgument(t *testing.T) {
	list := duck.Arg{Name: "1", Type: plan.Type{Kind: plan.Interval}, List: []plan.Value{{Span: plan.Span{Micros: 90e6}}}}
	if got := runWhole(t, openCatalog(t, catalog.Options{}), "SELECT CAST($1[1] AS VARCHAR)", list).Texts()[0][0]; got != "00:01:30" {
		t.Errorf("got %s", got)
	}
}
