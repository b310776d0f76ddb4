package server

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
)

// flightSQL answers the commands of Flight SQL.
type flightSQL struct {
	flightsql.BaseServer
	*Server
	// declared lists the SqlInfo that the BaseServer has.
	declared []uint32
}

// answerWithin is how long a call waits for its statement, so as to give the schema or the error itself. A slower statement
// gets only its ticket, by which it can be cancelled too.
const answerWithin = 500 * time.Millisecond

func (f *flightSQL) GetFlightInfoStatement(ctx context.Context, cmd flightsql.StatementQuery, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return f.submit(ctx, statement{sql: cmd.GetQuery(), opts: f.opts.Query}, desc)
}

func (f *flightSQL) GetSchemaStatement(ctx context.Context, cmd flightsql.StatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	stmt, err := f.prepare(ctx, cmd.GetQuery())
	if err != nil {
		return nil, err
	}
	return schemaResult(stmt)
}

func (f *flightSQL) DoPutCommandStatementUpdate(ctx context.Context, cmd flightsql.StatementUpdate) (int64, error) {
	return 0, f.update(ctx, statement{sql: cmd.GetQuery(), opts: f.opts.Query})
}

func schemaResult(stmt *ducksplit.Stmt) (*flight.SchemaResult, error) {
	if stmt.Schema() == nil {
		return nil, status.Error(codes.InvalidArgument, "the query's columns depend on the values of its parameters")
	}
	return &flight.SchemaResult{Schema: flight.SerializeSchema(stmt.Schema(), memory.DefaultAllocator)}, nil
}

// submit starts a statement, and tells the client where its rows will be.
func (s *Server) submit(ctx context.Context, st statement, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	r, err := s.start(ctx, st)
	if err != nil {
		return nil, err
	}
	info, handle := &flight.FlightInfo{FlightDescriptor: desc, TotalRecords: -1, TotalBytes: -1, Ordered: true}, r.ticket
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(answerWithin):
	case <-r.done:
		err = r.read(ctx, func(_ context.Context, result *ducksplit.Result) error {
			info.Schema, info.TotalRecords = flight.SerializeSchema(result.Schema(), memory.DefaultAllocator), result.NumRows()
			if result.Schema().NumFields() == 0 { // which a client may not come to read
				handle = ""
			}
			return nil
		})
	}
	if err != nil || handle == "" {
		r.end()
	}
	if err != nil {
		return nil, err
	}
	ticket, err := flightsql.CreateStatementQueryTicket([]byte(handle))
	info.Endpoint = []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}}
	return info, err
}

// update runs a statement for its effect.
func (s *Server) update(ctx context.Context, st statement) error {
	r, err := s.start(ctx, st)
	if err != nil {
		return err
	}
	defer r.end()
	r.unclaimed.Stop()
	return r.read(ctx, func(context.Context, *ducksplit.Result) error { return nil })
}

// DoGet sends a statement's rows from the call's own goroutine, so a slow client is waited for and nothing piles up.
func (s service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	parsed, err := flightsql.GetStatementQueryTicket(ticket)
	if err != nil {
		return s.FlightServer.DoGet(ticket, stream)
	} else if len(parsed.GetStatementHandle()) == 0 {
		return flight.NewRecordWriter(stream, ipc.WithSchema(arrow.NewSchema(nil, nil))).Close()
	}
	r, err := s.find(string(parsed.GetStatementHandle()))
	if err != nil || !r.unclaimed.Stop() {
		return errNoResult
	}
	defer r.end()
	return r.read(stream.Context(), func(ctx context.Context, result *ducksplit.Result) error { return sendRows(ctx, stream, result) })
}

func (f *flightSQL) CancelFlightInfo(_ context.Context, request *flight.CancelFlightInfoRequest) (flight.CancelFlightInfoResult, error) {
	for _, endpoint := range request.GetInfo().GetEndpoint() {
		if ticket, err := flightsql.GetStatementQueryTicket(&flight.Ticket{Ticket: endpoint.GetTicket().GetTicket()}); err == nil {
			if r, err := f.find(string(ticket.GetStatementHandle())); err == nil {
				r.end()
				return flight.CancelFlightInfoResult{Status: flight.CancelStatusCancelled}, nil
			}
		}
	}
	return flight.CancelFlightInfoResult{Status: flight.CancelStatusNotCancellable}, nil
}
