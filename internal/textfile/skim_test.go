package textfile

import (
	"fmt"
	"strings"
	"testing"
)

// A survey that passes over familiar lines must come to what one that observes every object does.
func TestSkimmingMissesNothing(t *testing.T) {
	const usual = `{"n":%d,"x":1.5,"s":"a b","d":"2024-01-02","u":"00000000-0000-0000-0000-000000000001","in":{"k":1,"t":"b"}}`
	oddities := []string{
		`{}`, `{"new":1}`, `{"N":1}`, `{"":1}`, `{"n":1.5}`, `{"n":-0}`, `{"n":123456789012345678901}`, `{"n":"7"}`, `{"n":"NA"}`, `{"n":true}`, `{"n":[1]}`,
		`{"x":1234567890.12345678}`, `{"x":1e400}`, `{"s":5}`, `{"s":""}`, `{"d":"2024-01-02 03:04:05"}`, `{"d":"3/4/2024"}`, `{"u":"none"}`,
		`{"in":{"k":0.12345678901234567890}}`, `{"in":{"t":"01-02-2024"}}`, "{\n\"n\"\n:\n2.5}", "{\"n\":1,\r\"n\":1}", "{\"s\":\"\xff\"}", `{"s":"open`, `7`,
	}
	// These keep the keys of the usual line.
	for _, change := range [][2]string{
		{"1.5", "[1.5]"}, {"1.5", "1e400"}, {"1.5", `"x"`}, {"1.5", " 1.5"}, {`"a b"`, `"a \" b"`}, {`"a b"`, `"a b`}, {`"a b"`, "\"a\rb\""}, {`"a b"`, "5"}, {`"a b"`, `{"a":1}`},
		{"01-02", "01-32"}, {"0001", "000g"}, {`"k":1`, `"k":0.12345678901234567890`}, {`"b"}`, `"01-02-2024"}`}, {`{"k"`, `["k"`}, {`"in":{`, `"in":7`}, {"}}", "}} 1"},
	} {
		oddities = append(oddities, strings.Replace(fmt.Sprintf(usual, 7), change[0], change[1], 1))
	}
	var lines []string
	for i := range 6000 {
		lines = append(lines, fmt.Sprintf(usual, i+1))
	}
	for _, between := range []string{"\n", "\r\n", ",\n"} {
		for _, odd := range oddities {
			text := strings.Join(lines, between) + between + odd + between + strings.Join(lines[:900], between) + between + `{"x":"late"}`
			if between == ",\n" {
				text = "[\n" + text + "\n]"
			}
			table := &Table{query: query, options: Options{TempDir: t.TempDir()}}
			if err := table.addFile(t.Context(), write(t, text)[0]); err != nil {
				t.Fatal(err)
			}
			found := func(large bool) string {
				table.Large = large
				err := table.SurveyAll(t.Context())
				return fmt.Sprint(err, table.Columns, table.Notes)
			}
			if skimmed, observed := found(true), found(false); skimmed != observed {
				t.Errorf("with %q after %q:\n got %s\nwant %s", odd, between, skimmed, observed)
			}
		}
	}
}
