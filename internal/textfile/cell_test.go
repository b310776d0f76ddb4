package textfile

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTheQuickTestOfADoubleAgreesWithPrinting(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		mantissa, scale := rapid.Uint64Range(1e15, 1e18-1).Draw(r, "mantissa"), rapid.IntRange(0, 22).Draw(r, "scale")
		if text := fmt.Sprintf("%de-%d", mantissa, scale); nearDouble(mantissa, scale) && !printsAs([]byte(text), 64) {
			r.Fatalf("%s passes, and a DOUBLE would round it", text)
		}
		var v value
		f := math.Float64frombits(rapid.Uint64().Draw(r, "bits"))
		if text := strconv.FormatFloat(f, 'g', rapid.SampledFrom([]int{-1, 17, 19}).Draw(r, "digits"), 64); !v.parse(point, text) || v.traits&inexact != 0 {
			r.Fatalf("%s is not taken for a DOUBLE", text)
		}
	})
}

func TestDatesReadAsTheyWerePrinted(t *testing.T) {
	layouts := map[spelling][]string{
		dayFirst:   {"2006-01-02 15:04:05", "2006-01-02T15:04:05", "2.1.2006 15:04:05", "2 Jan 2006, 3:04:05 pm", "02-January-2006 15:04:05"},
		monthFirst: {"1/2/2006 3:04:05PM", "Jan 2, 2006 15:04:05", "2006/01/02 15:04:05"},
	}
	rapid.Check(t, func(r *rapid.T) {
		at := time.Unix(rapid.Int64Range(-6e10, 2e11).Draw(r, "seconds"), 0).UTC()
		for order, some := range layouts {
			for _, layout := range some {
				var v value
				if !v.parse(order, at.Format(layout)) || string(v.text) != at.Format(time.DateTime) {
					r.Fatalf("%s is read as %s", at.Format(layout), v.text)
				}
			}
		}
	})
}

// A cell that DuckDB's cast reads must have the same value once it is rewritten.
func TestACastReadsACellAsWeDo(t *testing.T) {
	for typ, cells := range map[string][]string{
		"DOUBLE":      {"1.", ".5", "-.5e-3", "1E+5", "+2.5", "NaN", "-Infinity"},
		"TIMESTAMP":   {"2025-1-2", "2025-01-02T3:04", "2025-01-02 24:00:00", "2025-01-02 03:04:05.", "2025-01-02 03:04:05.1234560", "infinity"},
		"TIMESTAMPTZ": {"2025-01-02T03:04Z", "2025-01-02 03:04:05+0530", "2025-01-02 03:04:05-05:30", "2025-01-02 03:04:05UTC", "2025-01-02 03:04+01"},
		"TIME":        {"3:04", "24:00", "03:04:05.5"},
	} {
		sp := map[string]spelling{numbers: point, dates: dayFirst, times: clock}[cellTypeOf(typ).kind]
		for _, cell := range cells {
			var v value
			if !v.parse(sp, cell) {
				t.Errorf("%s is not read", cell)
				continue
			}
			theirs := strings.NewReplacer("UTC", "Z", "04Z", "04:00Z", "04+", "04:00+").Replace(cell)
			if rows, err := query(t.Context(), fmt.Sprintf("SELECT '' WHERE %s = %s", cast(literal(theirs), typ), cast(literal(string(v.text)), typ))); len(rows) != 1 {
				t.Errorf("%s is not %s: %v", cell, v.text, err)
			}
		}
	}
}
