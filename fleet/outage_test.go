package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/testserver"
)

// link is a way to Temporal that can be cut.
type link struct {
	mu    sync.Mutex
	down  bool
	conns []net.Conn
	// failed counts the calls of each method that the cut has failed.
	failed map[string]int
}

// dialThrough returns a client that reaches the examples' server through a link.
func dialThrough(t *testing.T) (client.Client, *link) {
	testserver.Need(t)
	l := &link{failed: map[string]int{}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			l.relay(outer)
		}
	}()
	c, err := client.DialContext(t.Context(), client.Options{
		HostPort: listener.Addr().String(), Logger: quiet,
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(l.hasten)}},
	})
	must(t, err)
	t.Cleanup(c.Close)
	return c, l
}

func (l *link) relay(outer net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	inner, err := net.Dial("tcp", os.Getenv("TEMPORAL_ADDRESS"))
	if err != nil || l.down {
		outer.Close()
	}
	if err == nil {
		l.conns = append(l.conns, outer)
		for _, ends := range [][2]net.Conn{{inner, outer}, {outer, inner}} {
			go func() {
				_, _ = io.Copy(ends[0], ends[1]) // until either end goes
				ends[0].Close()
			}()
		}
	}
}

// hasten ends a call at once as the SDK would after trying it for up to a minute.
func (l *link) hasten(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, opts...)
	if status.Code(err) != codes.Unavailable {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failed[filepath.Base(method)]++
	return status.FromContextError(context.DeadlineExceeded).Err()
}

func (l *link) set(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down = down; down {
		for _, conn := range l.conns {
			conn.Close()
		}
	}
}

// outlast keeps the link cut until a method has failed twice, or the query has ended.
func (l *link) outlast(t *testing.T, method string, q *pendingQuery) {
	until(t, method+" fails again", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.failed[method] >= 2 || q.ended.Err() != nil
	})
}

func until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for patience := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(patience) {
			t.Fatal("waited in vain until", what)
		}
	}
}

// pendingQuery is a Query under way, on a task queue of its own.
type pendingQuery struct {
	input, store string
	cancel       context.CancelFunc
	progress     sync.Map // each Progress so far
	// answer and err may be read once ended has.
	ended  context.Context
	answer string
	err    error
}

func startQuery(t *testing.T, c client.Client) *pendingQuery {
	q := &pendingQuery{input: filepath.Join(t.TempDir(), "t.parquet"), store: t.TempDir()}
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{Device: ducksplit.None})
	must(t, err)
	written, err := engine.Query(t.Context(), "COPY (FROM range(1000) r(i)) TO '"+q.input+"'", ducksplit.QueryOptions{})
	must(t, err)
	written.Release()
	plan, err := engine.Plan(t.Context(), "SELECT sum(i) FROM '"+q.input+"'", ducksplit.PlanOptions{Shards: 3})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended, end := context.WithCancel(context.Background())
	q.cancel, q.ended = cancel, ended
	go func() {
		defer end()
		defer engine.Close()
		var result *ducksplit.Result
		result, q.err = Query(ctx, c, engine, plan, QueryOptions{Store: q.store, TaskQueue: t.Name(), LostAfter: 2 * time.Second, Progress: func(p Progress) {
			q.progress.Store(p.Unreachable, p)
		}})
		if q.err == nil {
			defer result.Release()
			rows, err := result.Text(ctx, 0, 1)
			q.answer, q.err = fmt.Sprint(rows), err
		}
	}()
	t.Cleanup(func() { <-ended.Done() })
	return q
}

func (q *pendingQuery) reported(unreachable bool) bool {
	_, found := q.progress.Load(unreachable)
	return found || q.ended.Err() != nil
}

func (q *pendingQuery) plans() []string {
	found, _ := filepath.Glob(filepath.Join(q.store, "*", planName)) // the pattern is valid
	return found
}

// onStart is a log that calls a function when a worker starts a task.
type onStart struct {
	slog.Handler
	call func()
}

func (onStart) Enabled(context.Context, slog.Level) bool { return true }
func (h onStart) WithAttrs([]slog.Attr) slog.Handler     { return h }

func (h onStart) Handle(_ context.Context, record slog.Record) error {
	if record.Message == "started" {
		h.call()
	}
	return nil
}

func (q *pendingQuery) work(t *testing.T, c client.Client, started func()) {
	stopped := make(chan error)
	go func() {
		stopped <- Work(t.Context(), c, WorkerOptions{Store: q.store, Roots: []string{q.input}, TaskQueue: t.Name(),
			Engine: ducksplit.Options{Device: ducksplit.None, Logger: slog.New(onStart{slog.DiscardHandler, started})}})
	}()
	t.Cleanup(func() { must(t, <-stopped) })
}

func TestARunOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	c, l := dialThrough(t)
	l.set(true)
	q := startQuery(t, c)
	l.outlast(t, "StartWorkflowExecution", q)
	l.set(false)
	until(t, "Temporal is back", func() bool { return q.reported(false) })
	q.progress.Clear()

	q.work(t, c, sync.OnceFunc(func() { l.set(true) }))
	l.outlast(t, "DescribeWorkflowExecution", q)
	until(t, "the caller is told", func() bool { return q.reported(true) })
	if len(q.plans()) != 1 {
		t.Error("the run's folder is gone")
	}
	l.set(false)
	if <-q.ended.Done(); q.err != nil || q.answer != "[[{499500 true}]]" || len(q.plans()) > 0 {
		t.Errorf("got %s and %v, and the store has %v", q.answer, q.err, q.plans())
	}
}

func TestARunThatCannotBeCancelledKeepsItsFolder(t *testing.T) {
	t.Parallel()
	c, l := dialThrough(t)
	q := startQuery(t, c)
	until(t, "the run has begun", func() bool { return q.reported(false) })
	l.set(true)
	q.cancel()
	if <-q.ended.Done(); !errors.Is(q.err, context.Canceled) || len(q.plans()) != 1 {
		t.Errorf("got %v, and the store has %v", q.err, q.plans())
	}
}

func TestOnlyThoseWhoCanWriteARunsFolderCanReadIt(t *testing.T) {
	for made, want := range map[fs.FileMode]fs.FileMode{0o755: 0o700, 0o775 | fs.ModeSetgid: 0o770 | fs.ModeSetgid, 0o777: 0o777} {
		folder := t.TempDir()
		must(t, os.Chmod(folder, made)) // as a umask would leave it
		must(t, put(t.Context(), new(storage.Store), folder, planName, nil))
		info, err := os.Stat(folder)
		if must(t, err); info.Mode() != want|fs.ModeDir {
			t.Errorf("a folder made as %v is %v, want %v", made, info.Mode(), want)
		}
	}
}
