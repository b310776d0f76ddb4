package server

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/server/internal/wire"
)

// maxTextCells bounds the values that one call has cast to text.
const maxTextCells = 1 << 20

// DoAction answers the actions of package wire, and leaves the rest to Flight SQL.
func (s service) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) (err error) {
	ctx, to := stream.Context(), bufio.NewWriter(replyWriter{stream})
	switch action.GetType() {
	case wire.Query:
		err = s.query(ctx, action.GetBody(), to)
	case wire.Text, wire.Export, wire.Release:
		err = s.readResult(ctx, action, to)
	case wire.Tables:
		err = replyFrom(ctx, s.Server, to, (*ducksplit.Session).Tables)
	case wire.Resident:
		err = replyFrom(ctx, s.Server, to, (*ducksplit.Session).Resident)
	default:
		return s.FlightServer.DoAction(action, stream)
	}
	if err != nil {
		return err
	}
	return to.Flush()
}

// replyWriter sends bytes as an action's results.
type replyWriter struct {
	stream flight.FlightService_DoActionServer
}

func (w replyWriter) Write(data []byte) (sent int, _ error) {
	for piece := range slices.Chunk(data, batchBytes) {
		if err := w.stream.Send(&flight.Result{Body: slices.Clone(piece)}); err != nil {
			return sent, err
		}
		sent += len(piece)
	}
	return sent, nil
}

func replyFrom[T any](ctx context.Context, s *Server, to io.Writer, list func(*ducksplit.Session, context.Context) (T, error)) error {
	reply, err := inSession(ctx, s, func(session *session) (T, error) { return list(session.Session, ctx) })
	if err != nil {
		return err
	}
	return json.NewEncoder(to).Encode(reply)
}

func (s *Server) query(ctx context.Context, body []byte, to io.Writer) error {
	st, err := s.statementOf(body)
	if err != nil {
		return err
	}
	r, err := s.start(ctx, st)
	if err != nil {
		return err
	}
	r.unclaimed.Stop()
	var outcome wire.Outcome
	err = r.read(ctx, func(ctx context.Context, result *ducksplit.Result) (err error) {
		outcome = wire.Outcome{Names: each.Of(result.Schema().Fields(), func(f arrow.Field) string { return f.Name }), Rows: result.NumRows(), Report: result.Report()}
		if len(outcome.Names) > 0 {
			outcome.Ticket = r.ticket
			outcome.Types, err = result.Types(ctx)
		}
		return err
	})
	if err == nil {
		err = json.NewEncoder(to).Encode(outcome)
	}
	if err != nil || outcome.Ticket == "" {
		r.end()
	}
	return err
}

func (s *Server) statementOf(body []byte) (statement, error) {
	var asked wire.Statement
	if err := json.Unmarshal(body, &asked); err != nil {
		return statement{}, err
	}
	st := statement{sql: asked.SQL, opts: s.opts.Query}
	st.opts.Device, st.opts.Share = cmp.Or(asked.Device, st.opts.Device), cmp.Or(asked.Share, st.opts.Share)
	st.opts.Strict, st.opts.Verify = st.opts.Strict || asked.Strict, st.opts.Verify || asked.Verify
	if asked.RerunOnHost {
		st.opts.OnDeviceError = ducksplit.RerunOnHost
	}
	for _, name := range slices.Sorted(maps.Keys(asked.Params)) {
		arg, err := ducksplit.ParseArg(asked.Params[name])
		if err != nil {
			return st, fmt.Errorf("parameter $%s: %w", name, err)
		}
		st.args = append(st.args, arg.Named(name))
	}
	return st, nil
}

// readResult casts or exports rows in its turn, which ends when it begins to send them.
func (s *Server) readResult(ctx context.Context, action *flight.Action, to io.Writer) error {
	var asked wire.Read
	if err := json.Unmarshal(action.GetBody(), &asked); err != nil {
		return err
	}
	r, err := s.find(asked.Ticket)
	if err != nil {
		return err
	} else if action.GetType() == wire.Release {
		r.end()
		return nil
	}
	return r.read(ctx, func(ctx context.Context, result *ducksplit.Result) error {
		leave, err := s.queue.enter(ctx)
		if err != nil {
			return err
		}
		defer leave()
		if to = (leavingWriter{to, leave}); action.GetType() == wire.Export {
			return result.Export(ctx, to, asked.Format)
		}
		if asked.First < 0 || asked.Count < 0 || asked.Count > maxTextCells/int64(max(1, result.Schema().NumFields())) {
			return errors.New("ask for rows from 0 on, and for about a million values at most")
		}
		rows, err := result.Text(ctx, asked.First, asked.Count)
		if err != nil {
			return err
		}
		return json.NewEncoder(to).Encode(each.Of(rows, func(row []sql.NullString) []*string {
			return each.Of(row, func(value sql.NullString) *string {
				if !value.Valid {
					return nil
				}
				return &value.String
			})
		}))
	})
}

// leavingWriter gives up a place in the queue before it writes, so that a slow client keeps no one waiting.
type leavingWriter struct {
	to    io.Writer
	leave func()
}

func (w leavingWriter) Write(data []byte) (int, error) {
	w.leave()
	return w.to.Write(data)
}
