package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
)

const (
	// maxRuns bounds a session's statements that are waiting, running or unread.
	maxRuns = 64
	// claimWithin is how long a ticket is good for.
	claimWithin = time.Minute
	// maxLoggedBytes bounds a statement's text in the log.
	maxLoggedBytes = 4096
)

// statement is what a client wants run.
type statement struct {
	sql  string
	args []ducksplit.Arg
	opts ducksplit.QueryOptions
}

// run is a statement from its arrival until its result is freed. It outlives the call that starts it, since Flight
// reads a result in a further call.
//
// Its goroutine waits in the queue, runs it, sets result or err, and closes done. Once ctx has ended it waits for any
// reader, and frees the result. So every way of ending a run, early or not, is a call of end.
type run struct {
	ticket  string
	session *session
	ctx     context.Context
	end     context.CancelFunc
	// unclaimed ends a run that no one comes to read. Whoever stops it has claimed the run.
	unclaimed *time.Timer

	done chan struct{}
	err  error
	// reading guards the result, which is nil after an error and once it has been freed.
	reading sync.Mutex
	result  *ducksplit.Result
}

// start begins a run in a call's session. The caller ends it, or hands its ticket to the client.
func (s *Server) start(ctx context.Context, st statement) (*run, error) {
	session, err := s.sessionOf(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return nil, errStopping
	} else if session.runs >= maxRuns {
		return nil, status.Errorf(codes.ResourceExhausted, "the session has %d statements that are running or unread: read or cancel some", maxRuns)
	}
	r := &run{ticket: rand.Text(), session: session, done: make(chan struct{})}
	r.ctx, r.end = context.WithCancel(session.ctx)
	r.unclaimed = time.AfterFunc(claimWithin, r.end)
	s.runs[r.ticket], session.runs = r, session.runs+1
	s.busy.Go(func() {
		defer s.free(r)
		s.execute(r, st)
	})
	return r, nil
}

func (s *Server) execute(r *run, st statement) {
	arrived := time.Now()
	var began time.Time
	r.err = s.contain(func() (err error) {
		r.result, err = inTurn(r.ctx, s.queue, func() (*ducksplit.Result, error) {
			began = time.Now()
			return r.session.Query(r.ctx, st.sql, st.opts, st.args...)
		})
		if err != nil {
			return cmp.Or(r.ctx.Err(), err)
		}
		return nil
	})
	attrs := []slog.Attr{slog.Float64("queued_seconds", cmp.Or(began, time.Now()).Sub(arrived).Seconds())}
	if r.err == nil {
		attrs = append(attrs, slog.Int64("result_rows", r.result.NumRows()), slog.Any("report", r.result.Report()))
		s.metrics.succeeded(r.result.Report(), time.Since(arrived))
	}
	close(r.done)
	s.record(r.session, st.sql, r.err, attrs...)
	<-r.ctx.Done()
}

func (s *Server) free(r *run) {
	r.unclaimed.Stop()
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.result != nil {
		r.result.Release()
		r.result = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.runs, r.ticket)
	r.session.runs--
}

// record logs and counts a statement. The text of one that is forbidden stays out of the log, since it may hold a secret.
func (s *Server) record(session *session, sql string, err error, attrs ...slog.Attr) {
	failure := statusOf(err)
	outcome := cmp.Or(outcomes[failure.Code()], "failed")
	s.metrics.statements(outcome).Inc()
	first := []slog.Attr{slog.Int64("session", session.number), slog.String("client", session.address), slog.String("outcome", outcome)}
	if outcome != "forbidden" {
		first = append(first, slog.String("sql", shortened(sql, maxLoggedBytes)))
	}
	if err != nil {
		first = append(first, slog.String("error", failure.Message()))
	}
	s.opts.Logger.LogAttrs(context.Background(), slog.LevelInfo, "statement", append(first, attrs...)...)
}

// outcomes names the ways in which a statement ends. Any other is "failed".
var outcomes = map[codes.Code]string{
	codes.OK: "ok", codes.Canceled: "cancelled", codes.PermissionDenied: "forbidden", codes.ResourceExhausted: "no_room",
}

// find returns the run of a ticket. That cannot be guessed, so any of a client's connections may present it.
func (s *Server) find(ticket string) (*run, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.runs[ticket]; r != nil && r.ctx.Err() == nil {
		return r, nil
	}
	return nil, errNoResult
}

// read waits for the result, and calls use with it. The context that use gets also ends with the run.
func (r *run) read(ctx context.Context, use func(context.Context, *ducksplit.Result) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	select {
	case <-r.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.result == nil {
		return cmp.Or(r.err, context.Canceled)
	}
	return use(ctx, r.result)
}
