package server

import (
	"context"
	"crypto/rand"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
)

// These bound a session's prepared statements, and the bytes of their texts and values together.
const (
	maxPrepared      = 1024
	maxPreparedBytes = 64 << 20
)

// prepared is a statement with the values that were bound to it last. It never changes: binding replaces it.
type prepared struct {
	stmt *ducksplit.Stmt
	sql  string
	args []ducksplit.Arg
	// argBytes is the size of the batch that the values came in.
	argBytes int64
}

// prepare checks a statement. One that fails here never runs, so it is logged here.
func (s *Server) prepare(ctx context.Context, sql string) (*ducksplit.Stmt, error) {
	session, err := s.sessionOf(ctx)
	if err != nil {
		return nil, err
	}
	stmt, err := inTurn(ctx, s.queue, func() (*ducksplit.Stmt, error) { return session.Prepare(ctx, sql) })
	if err != nil {
		s.record(session, sql, err)
	}
	return stmt, err
}

// keep holds a prepared statement in a call's session, in the place of any with that handle.
func (s *Server) keep(ctx context.Context, handle string, p *prepared) error {
	session, err := s.sessionOf(ctx)
	if err != nil {
		return err
	}
	session.mu.Lock()
	defer session.mu.Unlock()
	count, bytes := 1, int64(len(p.sql))+p.argBytes
	for other, held := range session.prepared {
		if other != handle {
			count, bytes = count+1, bytes+int64(len(held.sql))+held.argBytes
		}
	}
	if count > maxPrepared || bytes > maxPreparedBytes {
		return status.Errorf(codes.ResourceExhausted, "a session may have %d prepared statements, of %d MiB with their values: close some", maxPrepared, maxPreparedBytes>>20)
	}
	session.prepared[handle] = p
	return nil
}

func (s *Server) preparedOf(ctx context.Context, handle []byte) (*prepared, error) {
	session, err := s.sessionOf(ctx)
	if err != nil {
		return nil, err
	}
	session.mu.Lock()
	defer session.mu.Unlock()
	if p := session.prepared[string(handle)]; p != nil {
		return p, nil
	}
	return nil, status.Error(codes.NotFound, "the session has no such prepared statement: it has been closed, or the connection is a new one")
}

func (f *flightSQL) CreatePreparedStatement(ctx context.Context, request flightsql.ActionCreatePreparedStatementRequest) (none flightsql.ActionCreatePreparedStatementResult, _ error) {
	stmt, err := f.prepare(ctx, request.GetQuery())
	if err != nil {
		return none, err
	}
	handle, update := rand.Text(), stmt.Schema() != nil && stmt.Schema().NumFields() == 0
	return flightsql.ActionCreatePreparedStatementResult{
		Handle: []byte(handle), DatasetSchema: stmt.Schema(), ParameterSchema: arrow.NewSchema(parametersOf(stmt), nil), IsUpdate: &update,
	}, f.keep(ctx, handle, &prepared{stmt: stmt, sql: request.GetQuery()})
}

func (f *flightSQL) ClosePreparedStatement(ctx context.Context, request flightsql.ActionClosePreparedStatementRequest) error {
	session, err := f.sessionOf(ctx)
	if err != nil {
		return err
	}
	session.mu.Lock()
	defer session.mu.Unlock()
	delete(session.prepared, string(request.GetPreparedStatementHandle()))
	return nil
}

// bound returns a prepared statement with the values that a client is sending.
func (s *Server) bound(ctx context.Context, handle []byte, values flight.MessageReader) (*prepared, error) {
	p, err := s.preparedOf(ctx, handle)
	if err != nil {
		return nil, err
	}
	args, bytes, err := readArgs(parametersOf(p.stmt), values)
	return &prepared{p.stmt, p.sql, args, bytes}, err
}

func (f *flightSQL) DoPutPreparedStatementQuery(ctx context.Context, cmd flightsql.PreparedStatementQuery, values flight.MessageReader, _ flight.MetadataWriter) ([]byte, error) {
	handle := cmd.GetPreparedStatementHandle()
	p, err := f.bound(ctx, handle, values)
	if err != nil {
		return nil, err
	}
	return handle, f.keep(ctx, string(handle), p)
}

func (f *flightSQL) DoPutPreparedStatementUpdate(ctx context.Context, cmd flightsql.PreparedStatementUpdate, values flight.MessageReader) (int64, error) {
	p, err := f.bound(ctx, cmd.GetPreparedStatementHandle(), values)
	if err != nil {
		return 0, err
	}
	return 0, f.update(ctx, statement{p.sql, p.args, f.opts.Query})
}

func (f *flightSQL) GetFlightInfoPreparedStatement(ctx context.Context, cmd flightsql.PreparedStatementQuery, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	p, err := f.preparedOf(ctx, cmd.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	return f.submit(ctx, statement{p.sql, p.args, f.opts.Query}, desc)
}

func (f *flightSQL) GetSchemaPreparedStatement(ctx context.Context, cmd flightsql.PreparedStatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	p, err := f.preparedOf(ctx, cmd.GetPreparedStatementHandle())
	if err != nil {
		return nil, err
	}
	return schemaResult(p.stmt)
}
