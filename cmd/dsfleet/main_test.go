package main

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ducksplit/ducksplit/internal/testserver"
	"github.com/ducksplit/ducksplit/trickle"
)

// rules has a query for each merge rule, and what to ask the oracle if that must break ties.
var rules = []struct{ name, sql, oracle string }{
	{name: "totals", sql: "SELECT count(s), sum(v), round(avg(v), 6), round(stddev(v), 6), first(s), last(s), any_value(s) FROM t WHERE k > 0"},
	{name: "keyed_groups", sql: "SELECT k, sum(v), first(i), last(s), count(DISTINCT s) FROM t GROUP BY k HAVING min(v) < 100 ORDER BY 2 DESC, k LIMIT 900 OFFSET 3"},
	{name: "distinct", sql: "SELECT count(DISTINCT k), sum(DISTINCT k), max(v) FROM t"},
	{name: "ordered_groups", sql: "SELECT day, count(*), max(s) FROM t GROUP BY day ORDER BY day"},
	{"top_k", "SELECT i, s FROM t ORDER BY v DESC LIMIT 100", "SELECT i, s FROM t ORDER BY v DESC, i LIMIT 100"},
	{"sorted_runs", "SELECT i, s FROM t ORDER BY s", "SELECT i, s FROM t ORDER BY s, i"},
	{name: "nested", sql: "SELECT day, n, n * (SELECT max(v) FROM t) AS m FROM (SELECT day, count(s) AS n FROM t GROUP BY day) ORDER BY day"},
}

// everyRule starts the queries together, and returns the function that checks them.
func (r rig) everyRule(table string, args ...string) (check func()) {
	var queries []*process
	for _, rule := range rules {
		queries = append(queries, r.query(table, rule.sql, args...))
	}
	return func() {
		for i, rule := range rules {
			r.gives(queries[i], cmp.Or(rule.oracle, rule.sql))
		}
		r.swept()
	}
}

// stall returns the environment of a worker whose reads of objects never end, and their count.
func (r rig) stall() (env []string, stalled *atomic.Int64) {
	target, err := url.Parse(r.s3.Endpoint)
	must(r.T, err)
	proxy, stalled := httputil.NewSingleHostReverseProxy(target), new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Range") == "" {
			proxy.ServeHTTP(w, request)
			return
		}
		stalled.Add(1)
		<-request.Context().Done()
	}))
	r.Cleanup(server.Close)
	return testserver.S3Env(server.URL, r.s3.KeyID, r.s3.Secret), stalled
}

func TestFleet(t *testing.T) {
	r := newRig(t)
	r.run("three workers", func(r rig) {
		gpu := "auto" // which is the simulator, if there is one
		if os.Getenv("DUCKSPLIT_TEST_CUDA") != "" {
			gpu = "cuda"
		}
		workers := []*process{r.worker(nil, "--device", gpu), r.worker(nil, "--device", "cpu"), r.worker(nil, "--device", "none")}
		r.everyRule(r.local, "--shards", "18", "--merge-size", "512KiB")()
		const joins = "SELECT a.k, count(*), max(b.s) FROM t a JOIN (FROM t WHERE i < 500) b ON a.k = b.i WHERE a.v > (SELECT avg(v) FROM t) GROUP BY ALL ORDER BY ALL"
		r.gives(r.query(r.local, joins, "--shards", "6"), joins)
		for i, w := range workers {
			if count("msg=computed", w) == 0 {
				r.Errorf("worker %d has done no shard", i)
			}
		}
		if count(`msg=done .*task="merge 1 of`, workers...) == 0 {
			r.Error("no merge was partitioned")
		}
	})
	r.run("partials and input on S3", func(r rig) {
		r.store = r.s3.Folder()
		workers := []*process{r.worker(nil), r.worker(nil), r.worker(nil)}
		r.everyRule(r.remote, "--shards", "4", "--merge-size", "512KiB")()
		if count(r.s3.Secret, workers...) > 0 {
			r.Error("a log has the secret")
		}
	})
	r.run("a worker is killed mid-shard", func(r rig) {
		shards := 2 * len(rules)
		env, stalled := r.stall()
		victim := r.worker(env, "--slots", fmt.Sprint(shards))
		check := r.everyRule(r.remote, "--shards", "2", "--lost-after", "4s")
		r.until("it is reading every shard", func() bool {
			return count(`msg=started .*attempt=1`, victim) == shards && stalled.Load() >= int64(shards)
		})
		others := []*process{r.worker(nil), r.worker(nil)}
		victim.kill()
		check()
		if retried := count(`msg=done .*task="shard \d" attempt=[2-9]`, others...); retried < shards {
			r.Errorf("%d shards of %d were tried again", retried, shards)
		}
	})
	r.run("cancellation", func(r rig) {
		query := r.query(r.remote, rules[0].sql, "--shards", "40", "--progress")
		r.until("it says that it waits", func() bool { return count("waiting for a worker", query) > 0 })
		env, stalled := r.stall()
		worker := r.worker(env)
		r.until("a shard is being read", func() bool { return stalled.Load() > 0 && count("0 of 40 shards, on 1 worker", query) > 0 })
		must(r.T, query.Process.Signal(os.Interrupt))
		r.until("the run is swept", func() bool { return count(`msg=done .*task=sweep`, worker) > 0 })
		if query.ended() == nil || count("msg=stopped", worker) == 0 || count("msg=computed", worker) > 0 {
			r.Error("the run has gone on")
		}
		r.swept()
	})
	r.run("errors are not retried", func(r rig) {
		worker, outside := r.worker(nil), r.TempDir()
		r.fails(r.query(r.local, "SELECT sum(i::SMALLINT * 2::SMALLINT) FROM t", "--shards", "3"), 1, `^dsfleet: shard [12]: .*Overflow`)
		must(r.T, os.Link(r.local+"/0.parquet", outside+"/0.parquet"))
		must(r.T, os.Symlink(outside+"/0.parquet", r.local+"/link.pq"))
		r.fails(r.query(r.local+"/link.pq", rules[0].sql), 1, "shard 0: the input .*link.pq is outside the roots")
		r.fails(r.query(r.local, "SELECT median(v) FROM t"), 3, "refused")
		if count("attempt=2", worker) > 0 {
			r.Error("a task was tried again")
		}
		r.swept()
	})
	r.run("a lake on PostgreSQL and S3", func(r rig) {
		catalog, err := testserver.UsePostgres(r.T).Catalog()
		must(r.T, err)
		ctx, folder := r.Context(), r.s3.Folder()
		lake, err := trickle.Open(ctx, folder, trickle.Options{Catalog: catalog})
		must(r.T, err)
		defer lake.Close()
		states := []string{"true", "i % 9 > 0", "i < 0"}
		var snapshots []int64
		for _, state := range states {
			outcome, err := lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
				_, err := run.Merge(ctx, "t", trickle.SQL("FROM '"+r.local+"/*.parquet' WHERE "+state), trickle.WriteOptions{Key: []string{"i"}})
				return err
			})
			must(r.T, err)
			snapshots = append(snapshots, outcome.Snapshot)
		}
		r.worker(nil, "--root", folder) // which is not told of the catalog
		r.gives(r.start(nil, "query", "--lake", folder, "--catalog", catalog, "--at", fmt.Sprint(snapshots[1]), "--shards", "3", "--format", "csv", rules[3].sql),
			strings.Replace(rules[3].sql, "GROUP", "WHERE "+states[1]+" GROUP", 1))
	})
	r.run("TLS and an API key", func(r rig) {
		const key = "a-key-that-no-message-has"
		address, authority := r.behindTLS()
		env := []string{"TEMPORAL_API_KEY=" + key, "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + authority}
		worker := r.worker(env, "--address", address)
		r.gives(r.query(r.local, rules[0].sql, "--address", address, "--tls-ca-path", authority), rules[0].sql)
		untrusting := r.start(env[:1], "query", "--address", address, "--table", "t="+r.local, rules[0].sql)
		r.fails(untrusting, 1, "connect to Temporal at "+address+".*certificate")
		r.fails(r.query(r.local, rules[0].sql, "--namespace", "absent"), 1, "absent")
		if count(key, worker, untrusting) > 0 {
			r.Error("a message has the key")
		}
		r.swept()
	})
}

// behindTLS returns an address at which Temporal answers by TLS, and the file of its certificate.
func (r rig) behindTLS() (address, authority string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	authority = r.TempDir() + "/authority.pem"
	must(r.T, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates, NextProtos: []string{"h2"}})
	must(r.T, err)
	r.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // until either end goes
		to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := net.Dial("tcp", r.temporal.Address); err == nil {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
	return listener.Addr().String(), authority
}

// These end before any connection is made.
func TestUsage(t *testing.T) {
	r := rig{T: t, temporal: &testserver.Temporal{Address: "127.0.0.1:0"}, s3: &testserver.S3{Endpoint: "http://127.0.0.1:0"}, store: t.TempDir()}
	r.fails(r.start(nil, "worker"), 2, "give each --root")
	r.fails(r.start(nil, "query", "SELECT 1", "--shards", "0"), 2, "from 1 to")
	r.fails(r.start(nil, "query", "SELECT 1"), 3, "refused")
}
