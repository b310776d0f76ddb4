// Package server serves an engine's tables over Arrow Flight SQL, to ADBC and JDBC drivers and to package client.
//
// Each connection gets a confined session of the engine, so all share its resident columns, kernels and memory budget. A
// statement waits for a place in the queue (queue.go), runs to its end, and keeps its result until that has been read
// (run.go). Whatever a session holds goes with its connection. docs/server.md is the manual.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
)

// Options configure a Server. Only the Token is needed.
type Options struct {
	// Token is what every call must have, as a Bearer header or as the password. It is printable ASCII.
	Token string
	// TLS is needed on any address but a loopback one.
	TLS *tls.Config
	// Query has the options of every statement. Package client can add to them.
	Query ducksplit.QueryOptions
	// MaxRunning is the most statements that run at once. Zero means one for each 256 MiB, or part of that, of the engine's memory budget,
	// but no more than two for each core or eight, whichever is more.
	MaxRunning int
	// MaxQueued is the most that wait for their turn. Zero means 128.
	MaxQueued int
	// Logger gets a record for each statement, with its report. Nil discards them.
	Logger *slog.Logger
}

const (
	// maxMessageBytes is the most that ADBC's drivers take in one message by default, and that the server takes.
	maxMessageBytes = 16 << 20
	// statementMemory is the part of the budget that a running statement is reckoned to need.
	statementMemory = 256 << 20
	// maxCalls bounds those in progress on one connection. A client holds further ones back.
	maxCalls = 128
	// A connection that has been silent for pingAfter is asked for a sign of life, and closed if none comes in pingTimeout.
	pingAfter, pingTimeout = 30 * time.Second, 20 * time.Second
)

// Server is safe for concurrent use.
type Server struct {
	engine  *ducksplit.Engine
	opts    Options
	grpc    *grpc.Server
	queue   *queue
	metrics *metrics

	mu sync.Mutex
	// runs holds the statements that are waiting, running or being read, by their tickets. None is added once stopping is set.
	runs     map[string]*run
	stopping bool
	// busy counts those runs.
	busy sync.WaitGroup
	// opened counts the sessions that there have been.
	opened int64
}

// New returns a server for an engine, which the caller closes after Shutdown. It sets DuckDB's allocator to keep little
// of the memory that is freed.
func New(engine *ducksplit.Engine, opts Options) (*Server, error) {
	if opts.Token == "" || strings.ContainsFunc(opts.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token must be printable ASCII, without spaces")
	}
	if opts.MaxRunning < 0 || opts.MaxQueued < 0 {
		return nil, errors.New("the numbers of running and of queued statements may not be negative")
	}
	memory, err := engine.MemoryUse()
	if err == nil {
		err = returnFreedMemory(engine, memory.Limit)
	}
	if err != nil {
		return nil, fmt.Errorf("set up the memory budget: %w", err)
	}
	opts.MaxRunning = cmp.Or(opts.MaxRunning, int(min(1+(memory.Limit-1)/statementMemory, int64(max(8, 2*each.Cores())))))
	opts.MaxQueued = cmp.Or(opts.MaxQueued, 128)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	s := &Server{engine: engine, opts: opts, queue: newQueue(opts.MaxRunning, opts.MaxQueued), runs: map[string]*run{}}
	s.metrics = newMetrics(s)
	sql, err := newFlightSQL(s)
	if err != nil {
		return nil, err
	}
	options := []grpc.ServerOption{
		grpc.InTapHandle(s.authenticate), grpc.StatsHandler(connections{}), grpc.UnaryInterceptor(s.unary), grpc.StreamInterceptor(s.stream),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxConcurrentStreams(maxCalls), grpc.WaitForHandlers(true),
		// Fixed windows spare each small call the ping by which gRPC would size them, and workers spare it a new stack.
		grpc.StaticStreamWindowSize(1 << 20), grpc.StaticConnWindowSize(1 << 20), grpc.NumStreamWorkers(uint32(opts.MaxRunning)),
		grpc.ConnectionTimeout(pingTimeout), grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	if opts.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(opts.TLS)))
	}
	s.grpc = grpc.NewServer(options...)
	flight.RegisterFlightServiceServer(s.grpc, service{flightsql.NewFlightServer(sql), s})
	return s, nil
}

// returnFreedMemory has DuckDB's allocator give the system what statements have freed. By default it keeps up to 512 MiB
// beside the budget, and keeps that while the server is idle.
func returnFreedMemory(engine *ducksplit.Engine, budget int64) error {
	ctx := context.Background()
	session, err := engine.NewSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, setting := range []string{
		"allocator_background_threads = true",
		fmt.Sprintf("allocator_bulk_deallocation_flush_threshold = '%dB'", min(budget/32, 512<<20)),
		fmt.Sprintf("allocator_flush_threshold = '%dB'", min(budget/32, 128<<20)),
	} {
		result, err := session.Query(ctx, "SET GLOBAL "+setting, ducksplit.QueryOptions{})
		if err != nil {
			return err
		}
		result.Release()
	}
	return nil
}

// ErrNeedsTLS refuses an address that other machines can reach, on which the token and the rows would travel in the clear.
var ErrNeedsTLS = errors.New("an address other than a loopback one needs TLS")

// CheckAddress returns ErrNeedsTLS unless a server with these options may listen on an address.
func (o Options) CheckAddress(address net.Addr) error {
	if tcp, ok := address.(*net.TCPAddr); o.TLS != nil || ok && tcp.IP.IsLoopback() || address.Network() == "unix" {
		return nil
	}
	return fmt.Errorf("listen on %s: %w", address, ErrNeedsTLS)
}

// Serve takes connections until Shutdown, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.opts.CheckAddress(listener.Addr()); err != nil {
		return errors.Join(err, listener.Close())
	}
	if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown refuses new statements, lets those in progress finish and be read, and closes every connection. If ctx ends
// first it cancels them, and returns that error.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	// The connections stay until the results have been read, since that takes a further call.
	drained := make(chan struct{})
	go func() {
		s.busy.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		// What has been sent is to arrive. But a client that does not answer must not hold the server up for long.
		closing, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		defer context.AfterFunc(closing, s.grpc.Stop)()
		s.grpc.GracefulStop()
	case <-ctx.Done():
		err = ctx.Err()
		s.grpc.Stop()
		<-drained
	}
	return err
}

// service is arrow-go's Flight SQL service, with the calls that the server answers by itself.
type service struct {
	flight.FlightServer
	*Server
}
