package trickle

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func (r *rig) merge(table string, in Input) (result Result, err error) {
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) (err error) {
		result, err = run.Merge(ctx, table, in, byID)
		return err
	})
	return result, err
}

func TestInputs(t *testing.T) {
	r, folder := newRig(t), t.TempDir()
	path := func(name string) string { return filepath.Join(folder, name) }
	const state = "SELECT id, 'n' || id AS name, (id + 0.5)::DOUBLE AS price FROM range(1, 3) r(id)"
	r.write((*Run).Merge, "t", state, "id")
	for _, format := range []string{"parquet", "arrow", "json"} {
		rows, err := r.Query(ctx, state)
		check(t, err)
		var data strings.Builder
		check(t, rows.Export(ctx, &data, format))
		rows.Release()
		check(t, os.WriteFile(path("state."+format), []byte(data.String()), 0o666))
	}
	check(t, os.WriteFile(path("a.csv"), []byte("id;name;price\n1;n1;1,5\n"), 0o666))
	check(t, os.WriteFile(path("b.csv"), []byte("price;id;name\n2,5;2;n2\n"), 0o666))
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int32}, {Name: "name", Type: arrow.BinaryTypes.String},
		{Name: "price", Type: arrow.PrimitiveTypes.Float64}}, nil)
	record, _, err := array.RecordFromJSON(allocator, schema, strings.NewReader(`[{"id": 1, "name": "n1", "price": 1.5}, {"id": 2, "name": "n2", "price": 2.5}]`))
	check(t, err)
	for name, in := range map[string]Input{
		"Parquet": File(path("state.parquet")), "Arrow": File(path("state.arrow")), "JSON": File(path("state.json")), "a glob": File(path("*.csv")),
		"paths in SQL": SQL(fmt.Sprintf("FROM '%s' WHERE id = 1 UNION ALL BY NAME FROM '%s'", path("state.arrow"), path("b.csv"))),
		"a stem":       SQL(fmt.Sprintf("SELECT state.* FROM '%s' WHERE name IS DISTINCT FROM 'x.csv'", path("state.parquet"))),
		"batches":      Batches(schema, record),
	} {
		result, err := r.merge("t", in)
		equal(t, name, fmt.Sprint(result, err), fmt.Sprint(Result{}, nil))
	}
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) error {
		_, err := run.Append(ctx, "u", Batches(schema, record, record), WriteOptions{})
		record.Release()
		allocator.AssertSize(t, 0)
		return err
	})
	check(t, err)
	r.holds("SELECT name FROM u", "n1; n1; n2; n2")

	for _, missing := range []string{"none.parquet", "none*.csv"} {
		_, err = r.merge("t", File(path(missing)))
		refused(t, err, os.ErrNotExist, missing)
	}
	_, err = r.merge("t", Input{})
	refused(t, err, nil, "no input")
}

func TestAPipeIsReadOnceDespiteAConflict(t *testing.T) {
	r := newRig(t)
	from, to, err := os.Pipe()
	check(t, err)
	defer from.Close()
	_, err = to.WriteString("id,name\n1,a\n2,b\n")
	check(t, err)
	check(t, to.Close())
	tries := 0
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) error {
		if tries++; tries == 1 {
			r.write((*Run).Merge, "t", "SELECT 5::BIGINT AS id", "id")
		}
		_, err := run.Merge(ctx, "t", File(fmt.Sprint("/dev/fd/", from.Fd())), byID)
		return err
	})
	check(t, err)
	equal(t, "tries", tries, 2)
	r.holds("FROM t", "1 a; 2 b")
}

// These writes are larger than what is held without spilling, and than a row group.
func TestLargeWrites(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT id, 0 AS v FROM range(260000) r(id) ORDER BY id DESC", "id")
	equal(t, "a merge table is in key order", strings.Join(query(t, r, "SELECT id FROM t LIMIT 2"), " "), "0 1")
	equal(t, "merge", r.write((*Run).Merge, "t", "SELECT id, (id % 2600 = 7)::INTEGER AS v FROM range(3, 260002) r(id)"), Result{true, 2, 100, 3})
	if written := r.parquetFiles()[1:]; len(written) != 2 {
		t.Errorf("a small change wrote %v", written)
	}
	r.holds("SELECT count(*), sum(v) FROM t", "259999 100")
	v := r.at(Latest)
	_, err := v.Delta(ctx, "t", 1)
	check(t, err)
	equal(t, "delta", sorted(query(t, v, "SELECT _weight, count(*), sum(v) FROM t__zset GROUP BY ALL")), "-1 103 0; 1 102 100")
	r.refuses((*Run).Merge, "t", "FROM t UNION ALL FROM t WHERE id = 250000", byID, ErrKey, "id = 250000")
	r.checkFormat(0)
}
