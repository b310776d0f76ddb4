package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// authenticate sees the headers of every call, before any of its messages is read.
func (s *Server) authenticate(ctx context.Context, call *tap.Info) (context.Context, error) {
	if slices.ContainsFunc(call.Header.Get("authorization"), s.authorises) {
		return ctx, nil
	}
	s.metrics.unauthenticated.Inc()
	return nil, status.Error(codes.Unauthenticated, "the token is missing or wrong: give the server's DUCKSPLIT_TOKEN as a Bearer header, or as the password")
}

// authorises reports whether an authorization header has the token. With a password, any user's name will do.
func (s *Server) authorises(header string) bool {
	scheme, token, _ := strings.Cut(header, " ")
	switch token = strings.TrimSpace(token); strings.ToLower(scheme) {
	case "bearer":
	case "basic":
		login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "=")) // some clients pad it
		if _, token, _ = strings.Cut(string(login), ":"); err != nil {
			return false
		}
	default:
		return false
	}
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.opts.Token)) // so that the time shows no length
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

// Handshake tells a client, which has given the token as its password, the header for its further calls.
func (s service) Handshake(stream flight.FlightService_HandshakeServer) error {
	return stream.SendHeader(metadata.Pairs("authorization", "Bearer "+s.opts.Token))
}
