package ducksplit_test

import (
	"testing"

	"github.com/ducksplit/ducksplit"
)

// DuckDB's binder evaluates these calls, so their plans hold only constants.
func TestPlansThatReadTheClockAreNotKept(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{Device: ducksplit.None}, newOracle(t).write(t.TempDir()+"/t.parquet", "SELECT 0 AS i"))
	answer := func(sql string) answer {
		a, _, err := ask(engine, sql, ducksplit.QueryOptions{Strict: true})
		must(t, err)
		return a
	}
	answer("CREATE MACRO micros() AS epoch_us(now())")
	answer("CREATE MACRO later(n) AS micros() + n")
	for _, clock := range []string{"later(1)", "epoch_us(now())", "epoch_us(current_timestamp - INTERVAL 1 DAY)", "epoch_us(ago(INTERVAL 1 DAY))", "micros()"} {
		sql := "SELECT max(i + " + clock + ") FROM t"
		if first, second := answer(sql), answer(sql); first.rows[0][0] == second.rows[0][0] {
			t.Errorf("%s gives %s twice", sql, first.rows[0][0])
		}
	}
}
