package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// served is a dsrun serve on free ports of loopback, in a folder with sales/ and the lake shop. It has made its own token.
type served struct {
	*testing.T
	cmd                         *exec.Cmd
	folder, token, url, metrics string
	// log gets all that it has printed after its address, once it has ended.
	log chan string
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, rows int, flags ...string) served {
	s := served{T: t, folder: t.TempDir(), log: make(chan string, 1)}
	noError(t, os.Mkdir(filepath.Join(s.folder, "sales"), 0o700))
	s.succeeds("query", fmt.Sprintf(`COPY (SELECT i AS id, (i %% 7)::INTEGER AS shop, i %% 1000 AS price, 'item ' || hash(i) %% 200_000 AS item FROM range(%d) r(i))
		TO 'sales/a.parquet'`, rows))
	s.succeeds("merge", "shop", "shops", "SELECT i::INTEGER AS shop, 'shop ' || i AS name FROM range(7) r(i)", "--pk", "shop")
	s.cmd = s.command("dsrun", append([]string{"serve", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--table", "sales=sales/", "--lake", "shop"}, flags...)...)
	printed, to, err := os.Pipe()
	noError(t, err)
	s.cmd.Stderr = to
	noError(t, s.cmd.Start())
	to.Close()
	t.Cleanup(func() { _ = s.cmd.Wait() }) // the test's context has stopped it, unless the test has
	lines, opening := bufio.NewReader(printed), ""
	for !strings.Contains(opening, "Serving on") {
		line, err := lines.ReadString('\n')
		if opening += line; err != nil {
			t.Fatalf("the server printed %q", opening)
		}
	}
	found := regexp.MustCompile(`export DUCKSPLIT_TOKEN=(\w{26})\nMetrics are at (\S+)\nServing on (grpc://127\.0\.0\.1:\d+)\n`).FindStringSubmatch(opening)
	if found == nil {
		t.Fatalf("the server printed %q", opening)
	}
	s.token, s.metrics, s.url = found[1], found[2], found[3]
	go func() {
		defer printed.Close()
		rest, _ := io.ReadAll(lines)
		s.log <- string(rest)
	}()
	return s
}

func (s served) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir, cmd.Env = s.folder, append(os.Environ(), "DUCKSPLIT_TOKEN="+s.token, "CUDA_VISIBLE_DEVICES=")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func (s served) run(args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	cmd := s.command("dsrun", args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	_ = cmd.Run() // the status tells
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (s served) succeeds(args ...string) string {
	s.Helper()
	stdout, stderr, status := s.run(args...)
	if status != 0 {
		s.Fatalf("%q: status %d: %s", args, status, stderr)
	}
	return stdout
}

// scrape returns the server's metrics by their names and labels.
func (s served) scrape() map[string]float64 {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, s.metrics, nil)
	noError(s.T, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	reply, err := http.DefaultClient.Do(request)
	noError(s.T, err)
	defer reply.Body.Close()
	values := map[string]float64{}
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		values[name], err = strconv.ParseFloat(value, 64)
		noError(s.T, err)
	}
	return values
}

func (s served) await(metric string, want float64) {
	s.Helper()
	for began := time.Now(); s.scrape()[metric] != want; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			s.Fatalf("%s is %v, and not %v", metric, s.scrape()[metric], want)
		}
	}
}

func TestAClientPrintsWhatALocalQueryDoes(t *testing.T) {
	t.Parallel()
	s := startServer(t, 5000)
	const join = "SELECT name, sum(price) FROM sales JOIN shops USING (shop) GROUP BY name ORDER BY name"
	for _, args := range [][]string{
		{join}, {"FROM sales"}, {"FROM sales LIMIT 0", "--format", "csv"}, {join, "--format", "parquet"}, {join, "--format", "arrow"},
		{"SET TimeZone = 'Asia/Tokyo'; FROM test_all_types()"}, {"FROM test_all_types()", "--format", "csv"}, {"FROM test_all_types()", "--format", "json"},
		{"SELECT repeat('é', 3_000_000) AS s", "--format", "csv"}, {"SELECT $1, $2, typeof($3)", "--param", "007", "--param", "NULL", "--param", "3=1.50"},
		{".tables\n.schema sh%"}, {"SELECT nothing"}, {"FROM sales", "--strict"}, {"SELECT 1", "--format", "csv", "--verify"},
	} {
		got, gotErrors, gotStatus := s.run(append([]string{"query", "--server", s.url}, args...)...)
		want, wantErrors, wantStatus := s.run(append([]string{"query", "--table", "sales=sales/", "--lake", "shop"}, args...)...)
		if got != want || gotErrors != wantErrors || gotStatus != wantStatus {
			t.Errorf("%q: got %d, %.300q, %q\nwant %d, %.300q, %q", args, gotStatus, got, gotErrors, wantStatus, want, wantErrors)
		}
	}

	// The columns that one client has read stay for the next, and each statement sees the lake's latest commit.
	split := []string{"query", "--server", s.url, "--device", "cpu", "--share", "1", "--report", "/dev/stdout", "SELECT shop, max(id) FROM sales GROUP BY shop"}
	if s.succeeds(split...); !strings.Contains(s.succeeds(split...), `"resident_rows":5000`) {
		t.Error("the columns were not resident")
	}
	s.succeeds("upsert", "shop", "shops", "SELECT 7 AS shop, 'new' AS name")
	if got := s.succeeds("query", "--server", s.url, ".mode csv\nSELECT count(*) AS n FROM shops;\n.resident"); !regexp.MustCompile(`^n\n8\n(?s:.*)sales +id +cpu +5,000`).MatchString(got) {
		t.Errorf("got %s", got)
	}
	for _, sql := range []string{"FROM 'shop/catalog.sqlite'", "DELETE FROM shops", "FROM 'sales'", "FROM shops AT (VERSION => 1)", `FROM "shops AT snapshot 1"`} {
		if _, stderr, status := s.run("query", "--server", s.url, sql); status != 1 || !strings.Contains(stderr, "not allowed in this session") {
			t.Errorf("%s: got %d, %s", sql, status, stderr)
		}
	}
	s.succeeds("write", "shop", "staff.people", "SELECT 'Ann' AS name")
	if got := s.succeeds("query", "--server", s.url, "--format", "csv", "FROM staff.people"); got != "name\nAnn\n" {
		t.Errorf("got %s", got)
	}
	wrong := s
	wrong.token = "wrong"
	if _, stderr, status := wrong.run("query", "--server", s.url, "SELECT 1"); status != 1 || !strings.Contains(stderr, "token is missing or wrong") {
		t.Errorf("got %d, %s", status, stderr)
	}
}

func TestTheServerStopsGracefully(t *testing.T) {
	t.Parallel()
	s := startServer(t, 10)
	var answer bytes.Buffer
	client := s.command("dsrun", "query", "--server", s.url, "--format", "csv", "SELECT sleep_ms(2000) IS NULL AS \"\u009b\"")
	client.Stdout = &answer
	noError(t, client.Start())
	for m := s.scrape(); m["ducksplit_open_statements"]+m[`ducksplit_statements_total{outcome="ok"}`] == 0; m = s.scrape() {
		time.Sleep(10 * time.Millisecond)
	}
	noError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	noError(t, client.Wait())
	noError(t, s.cmd.Wait())
	if log := <-s.log; answer.String() != "\u009b\ntrue\n" || !regexp.MustCompile(`"outcome":"ok","sql":"SELECT sleep_ms.*\\u009b.*"report":\{"split":false`).MatchString(log) {
		t.Errorf("the client got %q, and the log is %s", &answer, log)
	}
}

// python runs a program with the manual's address replaced by the server's.
func (s served) python(program string) string {
	printed, err := s.command(os.Getenv("DUCKSPLIT_TEST_PYTHON"), "-W", "error", "-c", strings.ReplaceAll(program, "grpc://127.0.0.1:31337", s.url)).CombinedOutput()
	if err != nil {
		s.Fatalf("%v: %s", err, printed)
	}
	return string(printed)
}

func TestPython(t *testing.T) {
	if os.Getenv("DUCKSPLIT_TEST_PYTHON") == "" {
		t.Skip("DUCKSPLIT_TEST_PYTHON is not set; make test-python runs this")
	}
	s := startServer(t, 14)
	page, err := os.ReadFile("../../docs/server.md")
	noError(t, err)
	example := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1]
	if got := s.python(string(example)); bytes.Count(example, []byte("\n")) != 5 || !regexp.MustCompile(`shop +total\n0 +0 +7\n(?s:.*)6 +6 +19\n$`).MatchString(got) {
		t.Errorf("the manual's example printed %s", got)
	}
	checks, err := os.ReadFile("testdata/client.py")
	noError(t, err)
	if got := s.python(string(checks)); !strings.HasSuffix(got, "ok\n") {
		t.Errorf("got %s", got)
	}
	s.await("ducksplit_running", 0)
	s.await("ducksplit_sessions", 0)
}
