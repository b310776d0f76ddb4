package bind

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
)

// A constant is folded in the session, and must read the same on a connection with other settings.
func TestConstantsSurviveTheirSQL(t *testing.T) {
	s := testSession(t)
	if err := s.Exec(t.Context(), "SET SESSION TimeZone = 'Asia/Kathmandu'; SET SESSION Calendar = 'hebrew'"); err != nil {
		t.Fatal(err)
	}
	moments := []string{"infinity", "-infinity", "1969-12-31 23:59:59.999999999", "2024-02-29 01:02:03"}
	for kind, texts := range map[plan.Kind][]string{
		plan.Date:        append(moments, "5877641-07-11", "0044-03-15 (BC)"),
		plan.Timestamp:   append(moments, "294247-01-10", "0044-03-15 (BC)"),
		plan.TimestampTZ: append(moments, "2024-02-29 01:02:03-07", "20000-01-01"),
		plan.TimestampNS: moments,
		plan.TimestampMS: moments,
		plan.TimestampS:  moments,
		plan.Time:        {"00:00", "24:00", "09:08:07.000006"},
		plan.UUID:        {"00000000-0000-0000-0000-000000000001", "ffffffff-0000-1111-2222-333333333333", "80000000-0000-0000-0000-000000000000"},
		plan.Blob:        {"", `a'\x00\xFF\x5C`},
	} {
		for _, text := range texts {
			sqlType := plan.Type{Kind: kind}
			written := &plan.Expr{Op: plan.Constant, Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: text}}
			q := &plan.Query{Sink: &plan.Groups{}, Filter: []*plan.Expr{written.As(sqlType)}}
			if _, err := s.foldConstants(t.Context(), q); err != nil {
				t.Fatalf("%s %q: %v", kind, text, err)
			}
			rows, err := s.DB.Query(t.Context(), "SELECT "+plansql.Expr(q.Filter[0]))
			if err != nil {
				t.Fatalf("%s %q: %v", kind, text, err)
			}
			if again := (&plan.Expr{Op: plan.Constant, Type: sqlType, Value: rows.Value(0, sqlType)}); !again.Same(q.Filter[0]) {
				t.Errorf("%s %q is %v, but %s is %v", kind, text, q.Filter[0].Value, plansql.Expr(q.Filter[0]), again.Value)
			}
			rows.Release()
		}
	}
}
