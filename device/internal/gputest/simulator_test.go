package gputest

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/device/internal/native"
)

type simulator struct {
	Reset   func(spec string) int32 `c:"gpusimReset"`
	Summary func() string           `c:"gpusimSummary"`
}

type summary struct {
	Calls             map[string]int
	DeviceAllocations int `json:"device_allocations"`
	PinnedAllocations int `json:"pinned_allocations"`
	ContextRetains    int `json:"context_retains"`
	Streams           int
	Events            int
	Modules           int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSimulator(t *testing.T) *simulator {
	cudatest.Toolkits(t)
	s := &simulator{}
	_, err := native.Open("libcuda.so.1", s)
	must(t, err)
	t.Cleanup(func() { s.Reset("") })
	return s
}

func (s *simulator) plan(t *testing.T, spec string) {
	if s.Reset(spec) != 0 {
		t.Fatalf("the simulator refuses %q", spec)
	}
}

func (s *simulator) summary(t *testing.T) (sum summary) {
	must(t, json.Unmarshal([]byte(s.Summary()), &sum))
	return sum
}

// text runs a statement, and returns its rows as one string.
func text(engine *ducksplit.Engine, sql string, opts ducksplit.QueryOptions) (string, ducksplit.Report, error) {
	ctx := context.Background()
	result, err := engine.Query(ctx, sql, opts)
	if err != nil {
		return "", ducksplit.Report{}, err
	}
	defer result.Release()
	if result.Schema().NumFields() == 0 {
		return "", result.Report(), nil
	}
	rows, err := result.Text(ctx, 0, result.NumRows())
	return fmt.Sprint(rows), result.Report(), err
}

// families has a query for each family of kernels.
var families = map[string]string{
	"totals":        "SELECT sum(i), max(s) FROM TABLE",
	"direct groups": "SELECT i % 3 AS k, s, sum(i) FROM TABLE GROUP BY ALL ORDER BY ALL",
	"hashed groups": "SELECT h, count(*) FROM TABLE GROUP BY ALL ORDER BY ALL",
	"top-k":         "SELECT i, s FROM TABLE ORDER BY h LIMIT 3",
}

// workload returns each family's query on a file of two row groups, and DuckDB's answer to it.
func workload(t *testing.T) (queries, answers map[string]string) {
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{Device: ducksplit.None})
	must(t, err)
	defer engine.Close()
	path := "'" + filepath.Join(t.TempDir(), "t.parquet") + "'"
	_, _, err = text(engine, "COPY (SELECT i, hash(i // 9) AS h, 's' || i // 400 AS s FROM range(4000) r(i)) TO "+path+" (ROW_GROUP_SIZE 2048)", ducksplit.QueryOptions{})
	must(t, err)
	queries, answers = map[string]string{}, map[string]string{}
	for family, sql := range families {
		queries[family] = strings.Replace(sql, "TABLE", path, 1)
		answers[family], _, err = text(engine, queries[family], ducksplit.QueryOptions{})
		must(t, err)
	}
	return queries, answers
}
