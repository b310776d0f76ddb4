package server_test

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflight "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	_ "github.com/duckdb/duckdb-go/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/server"
)

const (
	token = "the-token"
	// endless runs until it is cancelled.
	endless = "SELECT sum(hash(i)) FROM range(1_000_000_000_000_000) r(i)"
)

// rig is a server on loopback with the table sales, and a stock DuckDB that has it too.
type rig struct {
	testing.TB
	*server.Server
	engine          *ducksplit.Engine
	oracle          *sql.DB
	folder, address string
	log             *lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, opts server.Options) rig {
	return startWith(t, ducksplit.Options{}, opts, 10_000)
}

func startWith(t testing.TB, engine ducksplit.Options, opts server.Options, rows int) rig {
	r := rig{TB: t, folder: t.TempDir(), log: &lockedBuffer{}}
	var err error
	r.oracle, err = sql.Open("duckdb", "")
	must(t, err)
	t.Cleanup(func() { r.oracle.Close() })
	path := filepath.Join(r.folder, "sales.parquet")
	_, err = r.oracle.Exec(fmt.Sprintf(`COPY (SELECT i AS id, (i %% 7)::INTEGER AS shop, (i %% 1000 / 4)::DECIMAL(9,2) AS price, 'city ' || i %% 5 AS city,
		TIMESTAMPTZ '2025-01-01 00:00:00+00' + to_minutes(i %% 5000) AS sold FROM range(%d) r(i)) TO '%s'; CREATE VIEW sales AS FROM '%[2]s'`, rows, path))
	must(t, err)
	r.engine, err = ducksplit.Open(t.Context(), engine)
	must(t, err)
	t.Cleanup(func() { must(t, r.engine.Close()) })
	must(t, r.engine.Register(t.Context(), "sales", path))
	opts.Token, opts.Logger = token, slog.New(slog.NewJSONHandler(r.log, nil))
	r.Server, err = server.New(r.engine, opts)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.address = listener.Addr().String()
	served := make(chan error)
	go func() { served <- r.Serve(listener) }()
	t.Cleanup(func() {
		_ = r.Shutdown(t.Context()) // which has ended, so nothing is waited for
		must(t, <-served)
	})
	return r
}

// expected returns DuckDB's rows, in the form of text.
func (r rig) expected(query string) string {
	r.Helper()
	var rows sql.NullString
	must(r, r.oracle.QueryRow("SELECT string_agg(line, chr(10)) FROM (SELECT concat_ws('|', *COLUMNS(*)) AS line FROM ("+query+"))").Scan(&rows))
	return rows.String
}

// text returns rows as lines, with bars between their values.
func text(rows array.RecordReader) (string, error) {
	defer rows.Release()
	var lines []string
	for rows.Next() {
		for i := range int(rows.RecordBatch().NumRows()) {
			var values []string
			for _, column := range rows.RecordBatch().Columns() {
				if decimal, ok := column.(*array.Decimal128); ok && column.IsValid(i) {
					values = append(values, decimal.Value(i).ToString(column.DataType().(*arrow.Decimal128Type).Scale))
				} else {
					values = append(values, column.ValueStr(i))
				}
			}
			lines = append(lines, strings.Join(values, "|"))
		}
	}
	return strings.Join(lines, "\n"), rows.Err()
}

// driver is a connection of ADBC's.
type driver struct {
	testing.TB
	adbc.Connection
}

func (r rig) connect() driver {
	return r.connectWith(map[string]string{adbcflight.OptionAuthorizationHeader: "Bearer " + token})
}

func (r rig) connectWith(options map[string]string) driver {
	connection, err := r.open(options)
	must(r, err)
	return driver{r.TB, connection}
}

func (r rig) open(options map[string]string) (adbc.Connection, error) {
	options[adbc.OptionKeyURI] = cmp.Or(options[adbc.OptionKeyURI], "grpc://"+r.address)
	database, err := adbcflight.NewDriver(memory.DefaultAllocator).NewDatabase(options)
	must(r, err)
	connection, err := database.Open(r.Context())
	r.Cleanup(func() {
		if err == nil {
			connection.Close()
		}
		database.Close()
	})
	return connection, err
}

func (d driver) statement(query string) adbc.Statement {
	statement, err := d.NewStatement()
	must(d, err)
	must(d, statement.SetSqlQuery(query))
	return statement
}

func execute(ctx context.Context, statement adbc.Statement) (string, error) {
	rows, _, err := statement.ExecuteQuery(ctx)
	if err != nil {
		return "", err
	}
	return text(rows)
}

func (d driver) ask(ctx context.Context, query string) (string, error) {
	statement := d.statement(query)
	defer statement.Close()
	return execute(ctx, statement)
}

func (d driver) sees(query, want string) {
	d.Helper()
	if got, err := d.ask(d.Context(), query); got != want || err != nil {
		d.Errorf("%s: got %.200q, %v; want %.200q", query, got, err, want)
	}
}

func (d driver) fails(query, phrase string) {
	d.Helper()
	if got, err := d.ask(d.Context(), query); err == nil || !strings.Contains(err.Error(), phrase) {
		d.Errorf("%s: got %.200q, %v; want an error with %q", query, got, err, phrase)
	}
}

// dial returns arrow-go's client, a context with the token for it, and a function that cuts its connection without a word.
func (r rig) dial() (_ *flightsql.Client, _ context.Context, cut func()) {
	connection, err := net.Dial("tcp", r.address)
	must(r, err)
	client, err := flightsql.NewClient("passthrough:///"+r.address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return connection, nil }))
	must(r, err)
	r.Cleanup(func() { client.Close() })
	return client, metadata.AppendToOutgoingContext(r.Context(), "authorization", "Bearer "+token), func() { connection.Close() }
}

func wantCode(t testing.TB, err error, code codes.Code, phrase string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %v with %q", err, code, phrase)
	}
}

func (r rig) scrape(authorization string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	r.Metrics().ServeHTTP(reply, request)
	return reply
}

// await waits until the metrics have some lines.
func (r rig) await(lines ...string) {
	r.Helper()
	for _, line := range lines {
		for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
			page := r.scrape("Bearer " + token).Body.String()
			if strings.Contains("\n"+page, "\nducksplit_"+line+"\n") {
				break
			} else if time.Since(began) > time.Minute {
				r.Fatalf("the metrics never had %q:\n%s", line, page)
			}
		}
	}
}
