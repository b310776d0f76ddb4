package main

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/testserver"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dsfleet": main}) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is the servers and the table that the scenarios share. Each has a task queue of its own.
type rig struct {
	*testing.T
	temporal *testserver.Temporal
	s3       *testserver.S3
	// oracle is a stock DuckDB with one thread, whose table t is in the folders local and remote.
	oracle        *sql.DB
	local, remote string
	store         string
}

func newRig(t *testing.T) rig {
	r := rig{T: t, temporal: testserver.UseTemporal(t), s3: testserver.UseS3(t), local: t.TempDir()}
	var err error
	r.oracle, err = sql.Open("duckdb", "?threads=1")
	must(t, err)
	t.Cleanup(func() { r.oracle.Close() })
	var store storage.Store
	defer store.Close()
	r.remote = r.s3.Folder()
	for i := range 3 {
		name := fmt.Sprint("/", i, ".parquet")
		_, err := r.oracle.Exec(fmt.Sprintf(`COPY (SELECT i, i // 100 AS day, i * 7919 %% 5003 AS k, (i * 31 %% 1000 / 4)::DECIMAL(9,2) AS v,
			CASE WHEN i %% 5 > 0 THEN 'word ' || i %% 977 END AS s FROM range(%d, %d) r(i)) TO '%s' (ROW_GROUP_SIZE 2048)`, i*10_000, i*10_000+10_000, r.local+name))
		must(t, err)
		data, err := os.ReadFile(r.local + name)
		must(t, err)
		must(t, store.Write(t.Context(), r.remote+name, func(w io.Writer) error { _, err := w.Write(data); return err }))
	}
	_, err = r.oracle.Exec("CREATE VIEW t AS FROM '" + r.local + "/*.parquet'")
	must(t, err)
	return r
}

func (r rig) run(name string, scenario func(rig)) {
	r.Run(name, func(t *testing.T) {
		r.T, r.store = t, t.TempDir()
		scenario(r)
	})
}

// want returns the oracle's answer as CSV.
func (r rig) want(query string) string {
	path := r.TempDir() + "/want.csv"
	_, err := r.oracle.Exec("COPY (" + query + ") TO '" + path + "'")
	must(r.T, err)
	text, err := os.ReadFile(path)
	must(r.T, err)
	return string(text)
}

// process is a run of dsfleet.
type process struct {
	*exec.Cmd
	stdout bytes.Buffer
	mu     sync.Mutex
	stderr bytes.Buffer
	ended  func() error
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stderr.Write(data)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stderr.String()
}

// start runs a command on the rig's servers, with none of the caller's settings for them.
func (r rig) start(env []string, command string, args ...string) *process {
	p := &process{Cmd: exec.Command("dsfleet", append([]string{command, "--address", r.temporal.Address, "--task-queue", r.Name(), "--store", r.store, "--threads", "1"}, args...)...)}
	home := r.TempDir()
	p.Env = slices.Concat([]string{"HOME=" + home, "TMPDIR=" + home, "TEMPORAL_CONFIG_FILE=" + os.DevNull}, r.s3.Env(), env)
	for _, name := range []string{"PATH", "DUCKSPLIT_CACHE", "LD_LIBRARY_PATH"} {
		p.Env = append(p.Env, name+"="+os.Getenv(name))
	}
	p.Stdout, p.Stderr, p.ended = &p.stdout, p, sync.OnceValue(p.Wait)
	must(r.T, p.Start())
	r.Cleanup(func() {
		if p.kill(); r.Failed() {
			r.Logf("%q said:\n%.4000s", p.Args, p.said())
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.ended()
}

func (r rig) worker(env []string, args ...string) *process {
	p := r.start(env, "worker", append([]string{"--root", r.local, "--root", r.remote}, args...)...)
	r.until("the worker starts", func() bool { return count("msg=working", p) > 0 })
	return p
}

func (r rig) query(table, sql string, args ...string) *process {
	return r.start(nil, "query", append([]string{"--table", "t=" + table, "--format", "csv", sql}, args...)...)
}

// gives waits for a query, and compares its answer with the oracle's to another.
func (r rig) gives(p *process, oracle string) {
	r.Helper()
	if err, want := p.ended(), r.want(oracle); err != nil || p.stdout.String() != want {
		r.Errorf("%s: %v\n%s\ngot:\n%.300s\nwant:\n%.300s", oracle, err, p.said(), &p.stdout, want)
	}
}

func (r rig) fails(p *process, status int, pattern string) {
	r.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](p.ended()); !ok || exit.ExitCode() != status || p.stdout.Len() > 0 || count(pattern, p) == 0 {
		r.Errorf("got %v and %q, want status %d and %q", exit, p.said(), status, pattern)
	}
}

// count returns how often some processes have said something.
func count(pattern string, processes ...*process) (n int) {
	for _, p := range processes {
		n += len(regexp.MustCompile(pattern).FindAllString(p.said(), -1))
	}
	return n
}

func (r rig) until(what string, happened func() bool) {
	r.Helper()
	for patience := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(patience) {
			r.Fatal("waited in vain until", what)
		}
	}
}

func (r rig) swept() {
	r.Helper()
	var store storage.Store
	defer store.Close()
	r.until("the store is empty", func() bool {
		left, err := store.List(r.Context(), r.store)
		folders, _ := filepath.Glob(r.store + "/*")
		return err == nil && len(left)+len(folders) == 0
	})
}
