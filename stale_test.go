package ducksplit_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
)

// rewriter returns a function that writes a file again in place, with the 10 values of v from some hundred
// on. The file keeps its inode, its size and its time of modification.
func rewriter(t *testing.T, path string, format ducksplit.Format) func(hundred int) {
	engine, size := open(t, ducksplit.Options{}, ""), 0
	return func(hundred int) {
		result, err := engine.Query(t.Context(), fmt.Sprintf("SELECT %d + i AS v FROM range(10) r(i)", 100*hundred), ducksplit.QueryOptions{})
		must(t, err)
		defer result.Release()
		var data bytes.Buffer
		must(t, result.Export(t.Context(), &data, format))
		if size != 0 && size != data.Len() {
			t.Fatalf("%s would go from %d to %d bytes", path, size, data.Len())
		}
		size = data.Len()
		_ = os.Chmod(path, 0o600) // it is not there at first
		must(t, os.WriteFile(path, data.Bytes(), 0o600))
		must(t, os.Chmod(path, 0o400)) // so an Arrow file is mapped
		must(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
	}
}

// ofHundred counts and sums the values that the rewriter has last written. Old statistics rule them out.
func ofHundred(from string, hundred int) (query, want string) {
	return fmt.Sprintf("SELECT count(*), max(v) FROM %s WHERE v BETWEEN %d AND %d", from, 100*hundred, 100*hundred+99), fmt.Sprint("10, ", 100*hundred+9)
}

func TestAnswersAreOfTheFileAsItIsNow(t *testing.T) {
	t.Parallel()
	for _, format := range []ducksplit.Format{ducksplit.Parquet, ducksplit.Arrow, ducksplit.CSV, ducksplit.JSON} {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			path := filepath.Join(folder, "a."+string(format))
			rewrite := rewriter(t, path, format)
			rewrite(2)
			engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
			do(t, engine, "CREATE VIEW w AS FROM '"+path+"'", "CREATE MACRO m() AS TABLE FROM '"+path+"'",
				"PREPARE p AS SELECT min(v), median(v) FROM '"+path+"' WHERE v > 0")
			tables := []string{"t", "w", "m()", "'" + path + "'", "'" + folder + "'"}
			if format == ducksplit.Parquet {
				tables = append(tables, "read_parquet('"+path+"')", "read_parquet('"+folder+"/*.parquet', union_by_name = true)")
			}
			for hundred := 2; hundred <= 4; hundred++ {
				rewrite(hundred)
				expect(t, engine, "EXECUTE p", ducksplit.QueryOptions{}, fmt.Sprintf("%d00, %[1]d04.5", hundred))
				for _, from := range tables {
					query, want := ofHundred(from, hundred)
					for _, opts := range []ducksplit.QueryOptions{{Device: ducksplit.None}, {Share: ducksplit.Share(0.5)}, {Share: ducksplit.Share(1)}, {}} {
						expect(t, engine, query, opts, want)
					}
					expect(t, engine, "SELECT count(*) FROM "+from+fmt.Sprint(" a JOIN range(1000) r(i) ON v = i WHERE v >= ", 100*hundred), ducksplit.QueryOptions{}, "10")
				}
			}
		})
	}
}

func TestDriverAnswersOfTheFileAsItIsNow(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.parquet")
	rewrite := rewriter(t, path, ducksplit.Parquet)
	for _, device := range []ducksplit.Device{ducksplit.CPU, ducksplit.None} {
		rewrite(2)
		connector, err := ducksplit.NewConnector("", ducksplit.Options{Device: device})
		must(t, err)
		db := sql.OpenDB(connector)
		defer db.Close()
		prepared, err := db.Prepare("SELECT min(v) FROM '" + path + "' WHERE v > 0")
		must(t, err)
		defer prepared.Close()
		for hundred := 2; hundred <= 4; hundred++ {
			rewrite(hundred)
			var count, greatest, least int
			query, want := ofHundred("'"+path+"'", hundred)
			must(t, db.QueryRow(query).Scan(&count, &greatest))
			must(t, prepared.QueryRow().Scan(&least))
			if got := fmt.Sprint(count, ", ", greatest); got != want || least != 100*hundred {
				t.Errorf("on %s: %s from %d, want %s", device, got, least, want)
			}
		}
	}
}
