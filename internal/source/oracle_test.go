package source

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Tests compare values as text: an exact value as its integer, a float as its bits, text quoted.
const null = "NULL"

func openDuckDB(t testing.TB) *sql.DB {
	db, err := sql.Open("duckdb", "?threads=1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func execute(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	if _, err := db.Exec(statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

func mustOpen(t testing.TB, paths ...string) *Table {
	t.Helper()
	table, err := OpenParquet(t.Context(), paths)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func mustShape(t testing.TB, table *Table, name string, useStatistics bool) Shape {
	t.Helper()
	shape, err := table.Shape(name, useStatistics)
	if err != nil {
		t.Fatal(err)
	}
	return shape
}

func wantError(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func scanOf(table *Table) string {
	var paths []string
	for _, file := range table.Files() {
		paths = append(paths, sqltext.Text(file.Path))
	}
	return "read_parquet([" + strings.Join(paths, ",") + "], hive_partitioning=false)"
}

// duckTypes returns DuckDB's names and types for the table's columns.
func duckTypes(db *sql.DB, table *Table) (names, types []string, err error) {
	rows, err := db.Query("SELECT column_name, column_type FROM (DESCRIBE FROM " + scanOf(table) + ")")
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, kind string
		if err := rows.Scan(&name, &kind); err != nil {
			return nil, nil, err
		}
		names, types = append(names, name), append(types, kind)
	}
	return names, types, rows.Err()
}

// duckValues returns a column as DuckDB reads it.
func duckValues(db *sql.DB, table *Table, name string, t plan.Type) ([]string, error) {
	const infinite = "CASE WHEN isinf(v) THEN if(v > '2000-01-01', 1, -1) * %d ELSE %s END::VARCHAR"
	expression := "v::HUGEINT::VARCHAR"
	switch t.Kind {
	case plan.Varchar, plan.Blob:
		expression = "v"
	case plan.UUID:
		expression = "CASE WHEN v >= '80000000-0000-0000-0000-000000000000' THEN (v::UHUGEINT - (1::UHUGEINT << 127))::HUGEINT ELSE v::UHUGEINT::HUGEINT - (1::HUGEINT << 126) - (1::HUGEINT << 126) END::VARCHAR"
	case plan.Time:
		expression = "epoch_us(v)::VARCHAR"
	case plan.TimestampNS:
		expression = fmt.Sprintf(infinite, math.MaxInt64, "epoch_ns(v)")
	case plan.Float, plan.Double:
		expression = "v::DOUBLE"
	case plan.Decimal:
		expression = "replace(v::VARCHAR, '.', '')::HUGEINT::VARCHAR"
	case plan.Date:
		expression = fmt.Sprintf(infinite, math.MaxInt32, "v - DATE '1970-01-01'")
	case plan.Timestamp, plan.TimestampTZ:
		expression = fmt.Sprintf(infinite, math.MaxInt64, "epoch_us(v)")
	}
	rows, err := db.Query(fmt.Sprintf("SELECT %s FROM (SELECT %s AS v FROM %s)", expression, sqltext.Name(name), scanOf(table)))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []string
	var text sql.NullString
	var number sql.NullFloat64
	for rows.Next() {
		value := null
		if t.Floating() {
			if err = rows.Scan(&number); number.Valid {
				value = floatText(number.Float64)
			}
		} else if err = rows.Scan(&text); text.Valid && t.Exact() {
			value = text.String
		} else if text.Valid {
			value = "'" + text.String
		}
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func floatText(v float64) string { return fmt.Sprintf("%x", math.Float64bits(v)) }

// valuesOf reads a column by the rules of Column's comments, and fails on any breach of them.
func valuesOf(t testing.TB, c *Column, rows int) []string {
	t.Helper()
	address := uintptr(unsafe.Pointer(unsafe.SliceData(c.Data)))
	if len(c.Data) != rows*c.Width || c.Valid != nil && len(c.Valid) != rows || rows > 0 && address%uintptr(min(c.Width, 8)) != 0 {
		t.Fatalf("%d rows of width %d have %d bytes at %#x and %d flags", rows, c.Width, len(c.Data), address, len(c.Valid))
	}
	text := c.Type.Textual()
	if entries := len(c.Offsets) - 1; text && (entries < 1 || c.Width > codeWidth(entries) || !slices.IsSorted(c.Offsets)) {
		t.Fatalf("text has %d entries and width %d", entries, c.Width)
	}
	values := make([]string, rows)
	for row := range values {
		var word [16]byte
		copy(word[:], c.Data[row*c.Width:][:c.Width])
		low := binary.LittleEndian.Uint64(word[:])
		switch {
		case c.Valid != nil && c.Valid[row] != 1:
			if values[row] = null; c.Valid[row] != 0 || word != [16]byte{} {
				t.Fatalf("row %d has flag %d and data %x", row, c.Valid[row], word)
			}
		case text:
			values[row] = "'" + string(c.Bytes[c.Offsets[low]:c.Offsets[low+1]])
		case c.Type.Kind == plan.Float:
			values[row] = floatText(float64(math.Float32frombits(uint32(low))))
		case c.Type.Kind == plan.Double:
			values[row] = floatText(math.Float64frombits(low))
		case c.Narrow:
			values[row] = fmt.Sprint(c.Base + int64(low))
		case c.Type.Unsigned():
			values[row] = fmt.Sprint(low)
		case c.Width < 16:
			values[row] = fmt.Sprint(int64(low) << (64 - 8*c.Width) >> (64 - 8*c.Width))
		default:
			v := big.NewInt(int64(binary.LittleEndian.Uint64(word[8:])))
			values[row] = v.Lsh(v, 64).Add(v, new(big.Int).SetUint64(low)).String()
		}
	}
	return values
}

// readRange returns the values of each of a Reader's columns in a range.
func readRange(t testing.TB, r *Reader, first, rows int64) ([][]string, error) {
	t.Helper()
	values := make([][]string, len(r.cursors))
	r.Range(first, rows)
	for next := first; ; {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			if next != first+rows {
				t.Fatalf("the range ended at row %d, not %d", next, first+rows)
			}
			return values, nil
		} else if err != nil {
			return nil, err
		}
		last := next + int64(batch.Rows) - 1
		if batch.First != next || batch.Rows < 1 || batch.Rows > r.chunkRows || r.table.groupOf(next) != r.table.groupOf(last) {
			t.Fatalf("at row %d came %d rows from row %d", next, batch.Rows, batch.First)
		}
		next = last + 1
		for i, c := range r.cursors {
			column, s := &batch.Columns[i], c.shape
			if column.Type != s.Type || (column.Valid != nil) != s.Nullable || column.Narrow != s.Narrow ||
				column.Base != s.Base || s.Width != 0 && column.Width != s.Width {
				t.Fatalf("a column does not have the shape %+v", s)
			}
			values[i] = append(values[i], valuesOf(t, column, batch.Rows)...)
		}
	}
}

func readAll(t testing.TB, table *Table, shapes ...Shape) ([][]string, error) {
	t.Helper()
	r := table.NewReader(shapes, 20_000)
	defer r.Close()
	return readRange(t, r, 0, table.Rows())
}

func wantValues(t *testing.T, what string, got, want []string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: got %d values, want %d", what, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("%s: value %d is %.80q, want %.80q", what, i, got[i], want[i])
		}
	}
}

// compare checks every column that the table accepts against DuckDB: whole, in awkward ranges and
// chunks, and gathered. The misleading columns must be caught with false statistics. It returns
// the refusals by column name.
func compare(t *testing.T, db *sql.DB, table *Table, misleading ...string) map[string]error {
	t.Helper()
	all, types, err := duckTypes(db, table)
	if err != nil {
		t.Fatal(err)
	}
	refused := map[string]error{}
	var names []string
	var want [][]string
	for i, name := range all {
		shape, err := table.Shape(name, false)
		if err != nil {
			wantError(t, err, ErrUnsupported, name, ".parquet")
			// A refusal needs a reason: a type that no device holds, or DuckDB's own failure.
			if refused[name] = err; portable(types[i]) {
				if _, duckErr := duckValues(db, table, name, plan.Type{Kind: plan.Varchar}); duckErr == nil {
					t.Errorf("DuckDB reads a %s that is refused: %v", types[i], err)
				}
			}
			continue
		}
		if shape.Type.String() != types[i] {
			t.Fatalf("%s has type %v, want %s", name, shape.Type, types[i])
		}
		values, err := duckValues(db, table, name, shape.Type)
		if err != nil {
			t.Fatalf("DuckDB cannot read %s: %v", name, err)
		}
		names, want = append(names, name), append(want, values)
	}
	random := rand.New(rand.NewPCG(1, uint64(table.Rows())))
	for _, name := range misleading {
		_, err := readAll(t, table, mustShape(t, table, name, true))
		wantError(t, err, ErrStatistics, name)
	}
	compareRanges(t, table, names, want, misleading, random)
	compareGathered(t, table, names, want, random)
	return refused
}

func portable(duckType string) bool {
	plain := plan.Type{Kind: plan.Kind(duckType)}
	return plain.Portable() || strings.HasPrefix(duckType, "DECIMAL") && strings.HasSuffix(duckType, ")")
}

func compareRanges(t *testing.T, table *Table, names []string, want [][]string, misleading []string, random *rand.Rand) {
	t.Helper()
	total := table.Rows()
	for round, chunkRows := range []int{1 << 17, 1000, 257, 7} {
		var shapes []Shape
		for _, name := range names {
			shapes = append(shapes, mustShape(t, table, name, round%2 == 0 && !slices.Contains(misleading, name)))
		}
		r := table.NewReader(shapes, chunkRows)
		first, rows := int64(0), total
		for attempt := range 1 + 2*round {
			if round > 0 {
				// Go on from the last range, or jump either way.
				if first += rows; attempt%2 == 0 {
					first = random.Int64N(total + 1)
				}
				rows = random.Int64N(min(total-first, int64(5*chunkRows)) + 1)
			}
			got, err := readRange(t, r, first, rows)
			if err != nil {
				t.Fatal(err)
			}
			for i, name := range names {
				what := fmt.Sprintf("%s from row %d in chunks of %d", name, first, chunkRows)
				if wantValues(t, what, got[i], want[i][first:first+rows]); int64(len(want[i])) != total {
					t.Fatalf("the table has %d rows, want %d", total, len(want[i]))
				}
			}
		}
		r.Close()
	}
}

func compareGathered(t *testing.T, table *Table, names []string, want [][]string, random *rand.Rand) {
	t.Helper()
	for _, count := range []int64{0, 3, 40, 1500} {
		rows := make([]int64, min(count, table.Rows()))
		for i := range rows {
			rows[i] = random.Int64N(table.Rows())
		}
		slices.Sort(rows)
		batch, err := table.Gather(t.Context(), names, rows, 3, nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, name := range names {
			var picked []string
			for _, row := range rows {
				picked = append(picked, want[i][row])
			}
			if wantValues(t, name+" gathered", valuesOf(t, &batch.Columns[i], batch.Rows), picked); batch.Columns[i].Narrow {
				t.Errorf("%s is gathered narrow", name)
			}
		}
	}
}
