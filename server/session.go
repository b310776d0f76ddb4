package server

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/stats"

	"github.com/ducksplit/ducksplit"
)

// connection is a client. Drivers do not keep cookies by default, but each of their connections is one of gRPC's,
// whose end the server sees at once.
type connection struct {
	address string
	mu      sync.Mutex
	// session is nil until a call needs one, and after the client has closed it.
	session *session
	ended   bool
}

// session is what a client holds.
type session struct {
	*ducksplit.Session
	number  int64
	address string
	// ctx ends with the session, and so do its runs. The session is closed then.
	ctx context.Context
	end context.CancelFunc

	mu       sync.Mutex
	prepared map[string]*prepared
	// runs counts those of the server's that are this session's. The server's mutex guards it.
	runs int
}

type connectionKey struct{}

// connections gives each call its connection, and ends that one's session with it.
type connections struct{}

func (connections) TagConn(ctx context.Context, info *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{address: info.RemoteAddr.String()})
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		connectionOf(ctx).closeSession(true)
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

func (c *connection) closeSession(last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		c.session.end()
	}
	c.session, c.ended = nil, c.ended || last
}

// sessionOf returns the session of a call, which it opens if there is none.
func (s *Server) sessionOf(ctx context.Context) (*session, error) {
	c := connectionOf(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return nil, context.Canceled
	} else if c.session != nil {
		return c.session, nil
	}
	confined, err := s.engine.NewConfinedSession(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.opened++
	c.session = &session{Session: confined, number: s.opened, address: c.address, prepared: map[string]*prepared{}}
	s.mu.Unlock()
	c.session.ctx, c.session.end = context.WithCancel(context.Background())
	s.metrics.sessions.Inc()
	context.AfterFunc(c.session.ctx, func() {
		_ = confined.Close() // it cannot fail
		s.metrics.sessions.Dec()
	})
	return c.session, nil
}

// inSession does some work with a call's session, in its turn.
func inSession[T any](ctx context.Context, s *Server, work func(*session) (T, error)) (none T, _ error) {
	session, err := s.sessionOf(ctx)
	if err != nil {
		return none, err
	}
	return inTurn(ctx, s.queue, func() (T, error) { return work(session) })
}

// namespace is where a session's names are looked up. It cannot be changed.
var namespace = map[string]string{"catalog": "memory", "schema": "main"}

func (*flightSQL) GetSessionOptions(context.Context, *flight.GetSessionOptionsRequest) (*flight.GetSessionOptionsResult, error) {
	options := map[string]*flight.SessionOptionValue{}
	for name, text := range namespace {
		value, err := flight.NewSessionOptionValue(text)
		if err != nil {
			return nil, err
		}
		options[name] = &value
	}
	return &flight.GetSessionOptionsResult{SessionOptions: options}, nil
}

func (*flightSQL) SetSessionOptions(_ context.Context, request *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	refused := map[string]*flight.SetSessionOptionsResultError{}
	for name, value := range request.GetSessionOptions() {
		if fixed, known := namespace[name]; !known {
			refused[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidName}
		} else if value.GetStringValue() != fixed {
			refused[name] = &flight.SetSessionOptionsResultError{Value: flight.SetSessionOptionsResultErrorInvalidValue}
		}
	}
	return &flight.SetSessionOptionsResult{Errors: refused}, nil
}

func (*flightSQL) CloseSession(ctx context.Context, _ *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	connectionOf(ctx).closeSession(false)
	return &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}, nil
}
