package host

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/plan"
)

func TestParametersDifferByTheCaseOfOtherLetters(t *testing.T) {
	text := func(name, value string) Arg {
		return Arg{Name: name, Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: value}}
	}
	rows := runWhole(t, openDB(t, Options{}), "SELECT $É || $é || $A", text("É", "1"), text("é", "2"), text("a", "3"))
	if got := rows.texts()[0][0]; got != "123" {
		t.Errorf("got %s", got)
	}
}
