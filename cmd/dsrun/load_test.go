package main

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// mixed has totals, many groups, a top-k, a join with the lake, a sort and a large result. Each has one order.
var mixed = []string{
	"SELECT shop, sum(price), count(*) FROM sales GROUP BY shop ORDER BY shop",
	"SELECT count(*), max(id) FROM sales WHERE price < 10",
	"SELECT item, count(*) AS n FROM sales GROUP BY item ORDER BY n DESC, item LIMIT 20",
	"SELECT id, item FROM sales ORDER BY price DESC, id LIMIT 50",
	"SELECT name, sum(price) FROM sales JOIN shops USING (shop) GROUP BY name ORDER BY name",
	"SELECT count(DISTINCT item), count(DISTINCT id) FROM sales",
	"SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY shop ORDER BY item) AS r FROM sales WHERE price < 300)",
	"SELECT id, item FROM sales WHERE price < 100 ORDER BY id",
}

// digests returns a stock DuckDB's answer to each of them.
func (s served) digests() (all []uint64) {
	db, err := sql.Open("duckdb", "")
	noError(s.T, err)
	defer db.Close()
	_, err = db.Exec("CREATE VIEW sales AS FROM '" + s.folder + "/sales/a.parquet'; CREATE TABLE shops AS SELECT i::INTEGER AS shop, 'shop ' || i AS name FROM range(7) r(i)")
	noError(s.T, err)
	for _, query := range mixed {
		rows, err := db.Query("SELECT concat_ws('|', *COLUMNS(*)) FROM (" + query + ")")
		noError(s.T, err)
		digest := fnv.New64()
		for line := ""; rows.Next(); fmt.Fprint(digest, line, "|") {
			noError(s.T, rows.Scan(&line))
		}
		noError(s.T, rows.Err())
		all = append(all, digest.Sum64())
	}
	return all
}

// dial returns a client, and its one connection.
func (s served) dial() (*flightsql.Client, net.Conn, error) {
	connection, err := net.Dial("tcp", strings.TrimPrefix(s.url, "grpc://"))
	if err != nil {
		return nil, nil, err
	}
	client, err := flightsql.NewClient("passthrough:///server", nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return connection, nil }))
	return client, connection, err
}

func digestOf(ctx context.Context, client *flightsql.Client, query string) (uint64, error) {
	info, err := client.Execute(ctx, query)
	if err != nil {
		return 0, err
	}
	rows, err := client.DoGet(ctx, info.Endpoint[0].Ticket)
	if err != nil {
		return 0, err
	}
	defer rows.Release()
	digest := fnv.New64()
	for rows.Next() {
		for i := range int(rows.RecordBatch().NumRows()) {
			for _, column := range rows.RecordBatch().Columns() {
				_, _ = digest.Write([]byte(column.ValueStr(i) + "|"))
			}
		}
	}
	return digest.Sum64(), rows.Err()
}

// Of each client's statements, one in five is cancelled and one in five loses its connection, at some moment.
func TestManyClients(t *testing.T) {
	const clients, rounds, budget = 32, 5, 512 << 20
	s := startServer(t, 2_000_000, "--memory", fmt.Sprint(budget), "--device", "cpu")
	want, idle := s.digests(), s.scrape()["process_resident_memory_anon_bytes"]
	var right, cut atomic.Int64
	var all sync.WaitGroup
	for seed := range uint64(clients) {
		all.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			client, connection, err := s.dial()
			for round := 0; round < rounds && err == nil; round++ {
				ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+s.token))
				query, mishap, soon := random.IntN(len(mixed)), random.IntN(5), time.Duration(random.ExpFloat64()*float64(time.Second))
				switch dropped := connection; mishap {
				case 0:
					time.AfterFunc(soon, cancel)
				case 1:
					time.AfterFunc(soon, func() { dropped.Close() })
				}
				switch got, failure := digestOf(ctx, client, mixed[query]); {
				case failure == nil && got == want[query]:
					right.Add(1)
				case failure != nil && mishap < 2:
					cut.Add(1)
				default:
					t.Errorf("%s: a wrong answer, or %v", mixed[query], failure)
				}
				if cancel(); mishap == 1 {
					client.Close()
					client, connection, err = s.dial()
				}
			}
			if err != nil {
				t.Error(err)
			} else {
				client.Close()
			}
		})
	}
	done := make(chan struct{})
	go func() {
		all.Wait()
		close(done)
	}()
	var held, queued float64
	for running := true; running; {
		m := s.scrape()
		held = max(held, m[`ducksplit_memory_bytes{holder="duckdb"}`]+m[`ducksplit_memory_bytes{holder="results"}`]+m[`ducksplit_memory_bytes{holder="devices"}`])
		queued = max(queued, m["ducksplit_queued"])
		select {
		case <-done:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
	}
	for _, metric := range []string{"sessions", "open_statements", "running", "queued", `memory_bytes{holder="results"}`} {
		s.await("ducksplit_"+metric, 0)
	}
	m := s.scrape()
	peak := m["process_resident_memory_peak_bytes"] - m["process_resident_memory_file_bytes"] // without the program's code
	t.Logf("%d right and %d cut short, with up to %.0f queued; at most %.0f MiB were held, and the process grew from %.0f to %.0f MiB",
		right.Load(), cut.Load(), queued, held/(1<<20), idle/(1<<20), peak/(1<<20))
	if held > m["ducksplit_memory_limit_bytes"] || peak-idle > budget || queued == 0 || cut.Load() == 0 || m[`ducksplit_rows_total{engine="cpu"}`] == 0 {
		t.Error("the budget was exceeded, or the load did not queue, get cut short and use the device")
	}
}
