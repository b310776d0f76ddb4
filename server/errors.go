package server

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
)

var (
	errStopping = status.Error(codes.Unavailable, "the server is stopping")
	errNoResult = status.Error(codes.NotFound, "there is no such result: it has been read or cancelled, or was not read within a minute")
)

// maxErrorBytes keeps an error, which travels escaped in a header, within the 8 KiB that Java's clients take.
const maxErrorBytes = 2000

// statusOf gives an error the code by which a driver chooses its own.
func statusOf(err error) *status.Status {
	known, isStatus := status.FromError(err)
	code := codes.InvalidArgument
	switch {
	case isStatus:
		return known
	case errors.Is(err, context.Canceled):
		return status.New(codes.Canceled, "the statement was cancelled")
	case errors.Is(err, context.DeadlineExceeded):
		code = codes.DeadlineExceeded
	case errors.Is(err, ducksplit.ErrForbidden), errors.Is(err, ducksplit.ErrReadOnly):
		code = codes.PermissionDenied
	case errors.Is(err, ducksplit.ErrRefused):
		code = codes.FailedPrecondition
	case errors.Is(err, ducksplit.ErrClosed):
		code = codes.Unavailable
	case errors.Is(err, ducksplit.ErrFault), errors.Is(err, ducksplit.ErrMismatch):
		code = codes.Internal
	case outOfMemory(err):
		code = codes.ResourceExhausted
	}
	return status.New(code, shortened(err.Error(), maxErrorBytes))
}

// outOfMemory goes by DuckDB's words, since a statement that it prepares or streams may fail without a type.
func outOfMemory(err error) bool {
	return err != nil && (errors.Is(err, ducksplit.ErrNoRoom) || strings.Contains(err.Error(), "Out of Memory Error"))
}

func shortened(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// contain calls work, and makes an error of a panic, so that one client's malformed message ends no other's work.
func (s *Server) contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.opts.Logger.Error("panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the server could not handle the call: its log has the cause")
		}
	}()
	return work()
}

func (s *Server) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	err = s.contain(func() error {
		reply, err = handle(ctx, request)
		return err
	})
	return reply, statusOf(err).Err()
}

func (s *Server) stream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return statusOf(s.contain(func() error { return handle(service, stream) })).Err()
}
