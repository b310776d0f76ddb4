package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflight "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/server"
	"github.com/ducksplit/ducksplit/server/client"
)

func TestEveryCallNeedsTheToken(t *testing.T) {
	r := start(t, server.Options{})
	c, known, _ := r.dial()
	info, err := c.Execute(known, "SELECT 1") // neither its connection nor its ticket will do
	must(t, err)
	for _, header := range []string{"", "Bearer ", "Bearer wrong", "Bearer " + token + "x", token, "Basic " + token, "Basic dGhlLXRva2VuOg=="} {
		ctx := t.Context()
		if header != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", header)
		}
		_, query := c.Execute(ctx, "SELECT 1")
		_, update := c.ExecuteUpdate(ctx, "SET TimeZone = 'UTC'")
		_, prepare := c.Prepare(ctx, "SELECT 1")
		_, catalogs := c.GetCatalogs(ctx)
		_, rows := c.DoGet(ctx, info.Endpoint[0].Ticket)
		for _, err := range []error{query, prepare, catalogs, rows} {
			wantCode(t, err, codes.Unauthenticated, "DUCKSPLIT_TOKEN")
		}
		if reply := r.scrape(header); update == nil || reply.Code != http.StatusUnauthorized || strings.Contains(reply.Body.String(), "ducksplit_") {
			t.Errorf("%q: the update gave %v, and the metrics %v", header, update, reply)
		}
	}
	if _, err := r.open(map[string]string{adbc.OptionKeyUsername: token, adbc.OptionKeyPassword: "wrong"}); err == nil {
		t.Error("a wrong password was taken")
	}
	r.connectWith(map[string]string{adbc.OptionKeyUsername: "anyone", adbc.OptionKeyPassword: token}).sees("SELECT 1", "1")
	if strings.Contains(r.log.String(), token) {
		t.Error("the log has the token")
	}
	for _, bad := range []string{"", "a b", "é"} {
		if _, err := server.New(r.engine, server.Options{Token: bad}); err == nil {
			t.Errorf("the token %q was taken", bad)
		}
	}
}

// elsewhere is a listener on loopback that claims to be on every address.
type elsewhere struct{ net.Listener }

func (elsewhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 1} }

func TestAnotherAddressNeedsTLS(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	if err := start(t, server.Options{}).Serve(elsewhere{listener}); !errors.Is(err, server.ErrNeedsTLS) {
		t.Errorf("got %v", err)
	}
	if _, _, err := client.ParseURL("grpc://gpu.example:31337"); err == nil {
		t.Error("the client would send its token in the clear")
	}

	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	opts := server.Options{TLS: &tls.Config{Certificates: web.TLS.Certificates}}
	must(t, opts.CheckAddress(elsewhere{}.Addr()))
	r := start(t, opts)
	r.connectWith(map[string]string{
		adbc.OptionKeyURI: "grpc+tls://" + r.address, adbc.OptionKeyUsername: "me", adbc.OptionKeyPassword: token,
		adbcflight.OptionSSLRootCerts: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})),
	}).sees("SELECT count(*) FROM sales", "10000")
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(web.Certificate())
	for _, test := range []struct {
		scheme string
		tls    *tls.Config
		works  bool
	}{{"grpc+tls://", trusting, true}, {"grpc+tls://", nil, false}, {"grpc://", nil, false}} {
		c, err := client.New(test.scheme+r.address, client.Options{Token: token, TLS: test.tls})
		must(t, err)
		if _, err := c.Tables(t.Context()); (err == nil) != test.works {
			t.Errorf("%+v: got %v", test, err)
		}
		must(t, c.Close())
	}
}

// forbidden runs in the folder of the served file, which also has private.csv and the folder private.
var forbidden = []string{
	// Other files.
	"FROM 'private.csv'", `FROM "private.csv"`, "FROM private.csv", "FROM 'private'", "FROM 'private/'", "FROM 'sales.parquet'", "FROM '*.csv'", "FROM 'absent.csv'",
	"FROM read_csv('private.csv')", "FROM system.main.READ_TEXT('private.csv')", `FROM "read_blob"('private.csv')`,
	"FROM read_parquet('sales.parquet')", "FROM parquet_metadata('sales.parquet')", "FROM glob('*')", "FROM sniff_csv('private.csv')", "FROM 's3://bucket/a.parquet'",
	"SELECT (FROM 'private.csv' LIMIT 1)", "FROM sales WHERE id IN (FROM private.csv)", "FROM sales, LATERAL (FROM private.csv)", "FROM sales LIMIT (FROM private.csv)",
	"FROM range((SELECT count(*) FROM private.csv))", "DESCRIBE private.csv", "SUMMARIZE 'private.csv'", "SHOW 'private.csv'", "TABLE private.csv",
	"PIVOT sales ON shop IN (FROM private.csv) USING count(*)", "PIVOT private.csv ON word", "UNPIVOT private.csv ON word",
	`WITH RECURSIVE "private.csv" AS (FROM "private.csv" UNION FROM "private.csv") FROM "private.csv"`, "WITH 'private' AS (SELECT 1) FROM 'private'",
	"EXPLAIN ANALYZE FROM private.csv", "CREATE TEMP TABLE t AS FROM private.csv", "CREATE TEMP VIEW v AS FROM read_text('private.csv')", `CREATE TEMP TABLE "private.csv" AS SELECT 1`,
	// SQL within text.
	"FROM query('FROM private.csv')", "FROM query_table('private.csv')", "FROM histogram('private.csv', word)", "SELECT json_serialize_plan('FROM private.csv')",
	"FROM json_execute_serialized_sql(json_serialize_sql('FROM private.csv'))", "FROM sql_auto_complete('FROM ''priv')", "PREPARE p AS FROM private.csv", "EXECUTE p",
	// Writing, attaching and installing.
	"COPY sales TO 'out.csv'", "COPY (SELECT 1) TO 'private.csv'", "COPY sales FROM 'private.csv'", "EXPLAIN ANALYZE COPY sales TO 'out.csv'", "EXPORT DATABASE 'out'",
	"WITH c AS (COPY sales TO 'out.csv') SELECT 1", "IMPORT DATABASE 'private'", "ATTACH 'out.duckdb'", "ATTACH ':memory:' AS m", "DETACH memory", "INSTALL 'absent.duckdb_extension'",
	"FORCE INSTALL 'absent.duckdb_extension'", "LOAD json", "CHECKPOINT", "CALL dbgen(sf = 0)", "FROM dbgen(sf = 0)",
	// What other sessions see.
	"CREATE TABLE t AS SELECT 1", "CREATE OR REPLACE VIEW sales AS SELECT 1", "CREATE MACRO sum(x) AS 0", "CREATE TEMP MACRO m() AS 0", "CREATE SCHEMA s", "DROP VIEW memory.main.sales",
	"ALTER VIEW sales RENAME TO s", "COMMENT ON VIEW sales IS ''", "INSERT INTO own VALUES (2)", "WITH d AS (DELETE FROM own RETURNING *) FROM d", "BEGIN",
	"FROM ducksplit_rows(1)", "SELECT ducksplit_cell('', 0)", "FROM enable_logging()", "SELECT write_log('x')",
	// Secrets and the environment.
	"FROM duckdb_secrets()", "FROM which_secret('s3://a', 's3')", "CREATE SECRET (TYPE http, BEARER_TOKEN 'hush')", "CREATE TEMP SECRET s (TYPE http)", "DROP SECRET s",
	"SELECT getenv('HOME')", "SELECT current_setting('temp_directory')", "SELECT ('secret_directory').current_setting()", "SELECT ('secret_directory').current_setting('TimeZone')",
	"FROM duckdb_settings()", "FROM pg_settings", "FROM pg_catalog.pg_settings", "SHOW temp_directory", "FROM duckdb_views", "FROM sqlite_master", "FROM information_schema.views",
	"FROM duckdb_extensions()", "FROM duckdb_temporary_files()", "PRAGMA database_list", "CREATE TEMP TABLE pg_settings AS SELECT 1",
	// Settings.
	"SET threads = 1", "SET memory_limit = '1MB'", "RESET memory_limit", "SET GLOBAL TimeZone = 'Asia/Tokyo'", "RESET GLOBAL TimeZone", "SET temp_directory = 'private'",
	"SET SESSION enable_profiling = 'json'", "SET TimeZone = (FROM private.csv)", "SET VARIABLE v = (FROM private.csv)", "PRAGMA threads = 1", "EXPLAIN ANALYZE SET threads = 1", "USE temp",
	// Too much.
	"SELECT '" + strings.Repeat("x", 1<<20) + "'", "SELECT " + strings.Repeat("(", 1000) + "1" + strings.Repeat(")", 1000),
}

func TestClientsReadTheServedTablesAndNothingElse(t *testing.T) {
	r := start(t, server.Options{})
	t.Chdir(r.folder)
	must(t, os.Mkdir("private", 0o700))
	for _, path := range []string{"private.csv", "private/a.csv"} {
		must(t, os.WriteFile(path, []byte("word\nhush\n"), 0o600))
	}
	own, err := r.engine.Query(t.Context(), "CREATE TABLE own AS SELECT 1", ducksplit.QueryOptions{})
	must(t, err)
	own.Release()
	c, ctx, _ := r.dial()
	dsrun, err := client.New(r.address, client.Options{Token: token})
	must(t, err)
	defer dsrun.Close()
	for _, sql := range forbidden {
		_, query := c.Execute(ctx, sql)
		_, update := c.ExecuteUpdate(ctx, sql)
		_, prepare := c.Prepare(ctx, sql)
		_, schema := c.GetExecuteSchema(ctx, sql)
		t.Run(sql[:min(len(sql), 50)], func(t *testing.T) {
			for _, err := range []error{query, update, prepare, schema} {
				wantCode(t, err, codes.PermissionDenied, "not allowed in this session")
			}
			if _, err := dsrun.Query(t.Context(), sql, ducksplit.QueryOptions{}, nil); !errors.Is(err, ducksplit.ErrForbidden) {
				t.Errorf("got %v", err)
			}
		})
	}
	d := r.connect()
	d.fails("SELECT 1; COPY sales TO 'out.csv'", "expected one SQL statement")
	d.fails("FROM private", "does not exist")
	d.fails("DROP VIEW sales", "sales")
	d.sees("SELECT (FROM own), count(*) FROM sales", "1|10000")
	if files, _ := filepath.Glob("*"); strings.Join(files, " ") != "private private.csv sales.parquet" {
		t.Errorf("the folder has %v", files)
	}
	if strings.Contains(r.log.String(), "hush") {
		t.Error("the log has a secret")
	}
}

func TestAMalformedCallEndsOnlyItself(t *testing.T) {
	r := start(t, server.Options{})
	c, ctx, _ := r.dial()
	stream, err := c.Client.DoPut(ctx)
	must(t, err)
	must(t, errors.Join(stream.Send(&flight.FlightData{DataBody: []byte("x")}), stream.CloseSend())) // it has no descriptor
	if _, err := stream.Recv(); err == nil {
		t.Error("it was taken")
	}
	_, err = c.DoGet(ctx, &flight.Ticket{Ticket: []byte("x")})
	wantCode(t, err, codes.InvalidArgument, "ticket")
	r.connect().sees("SELECT 1", "1")
}
