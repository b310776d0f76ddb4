// Package client runs statements on a ducksplit server, as dsrun query --server does. Their results stay there, and
// come as text or in a file format, just as a local engine would give them. For Arrow batches use an ADBC driver.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/server/internal/wire"
)

// Options configure a Client.
type Options struct {
	// Token is the server's.
	Token string
	// TLS applies to a grpc+tls:// URL. Nil trusts the system's authorities.
	TLS *tls.Config
}

// Client is one session on a server. It is safe for concurrent use.
type Client struct {
	flight         flight.Client
	address, token string
}

// ParseURL reads grpc://HOST:PORT or grpc+tls://HOST:PORT. HOST:PORT alone has TLS unless the host is this machine. It
// refuses to do without TLS on the way to another, which would show the token to the network.
func ParseURL(text string) (address string, secure bool, err error) {
	bare := !strings.Contains(text, "://")
	if bare {
		text = "grpc://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Port() == "" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery != "" ||
		u.Scheme != "grpc" && u.Scheme != "grpc+tcp" && u.Scheme != "grpc+tls" {
		return "", false, errors.New("use grpc://HOST:PORT or grpc+tls://HOST:PORT")
	}
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if secure = u.Scheme == "grpc+tls" || bare && !local; !secure && !local {
		return "", false, errors.New("the token goes to another machine only over TLS: use grpc+tls://")
	}
	return u.Host, secure, nil
}

// New returns a client of the server at a URL, which its first call connects to. The caller closes it.
func New(url string, opts Options) (*Client, error) {
	address, secure, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	// An idle connection stays, since the session would go with it.
	options := []grpc.DialOption{grpc.WithIdleTimeout(0), grpc.WithTransportCredentials(credentials.NewTLS(opts.TLS))}
	if !secure {
		options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	}
	connection, err := flight.NewClientWithMiddleware("passthrough:///"+address, nil, nil, options...)
	if err != nil {
		return nil, err
	}
	return &Client{connection, address, opts.Token}, nil
}

// Close ends the session, and so frees its results.
func (c *Client) Close() error { return c.flight.Close() }

// Query runs one statement. params holds values as ducksplit.ParseArg reads them, by their parameters' names. Of the
// options, Transient, Rebuild and Progress have no effect. The caller releases the result.
func (c *Client) Query(ctx context.Context, sql string, opts ducksplit.QueryOptions, params map[string]string) (*Result, error) {
	outcome, err := ask[wire.Outcome](ctx, c, wire.Query, wire.Statement{
		SQL: sql, Params: params, Device: opts.Device, Share: opts.Share, Strict: opts.Strict, Verify: opts.Verify,
		RerunOnHost: opts.OnDeviceError == ducksplit.RerunOnHost,
	})
	if err != nil {
		return nil, err
	}
	return newResult(c, outcome), nil
}

// Tables lists the tables and views that the session can name.
func (c *Client) Tables(ctx context.Context) ([]ducksplit.Table, error) {
	return ask[[]ducksplit.Table](ctx, c, wire.Tables, wire.Read{})
}

// Resident lists the columns that are on the server's devices.
func (c *Client) Resident(ctx context.Context) ([]ducksplit.ResidentColumn, error) {
	return ask[[]ducksplit.ResidentColumn](ctx, c, wire.Resident, wire.Read{})
}

type request interface{ wire.Statement | wire.Read }

// ask calls an action whose reply is JSON.
func ask[Reply any, Request request](ctx context.Context, c *Client, action string, request Request) (reply Reply, err error) {
	var body bytes.Buffer
	if err := call(ctx, c, action, request, &body); err != nil {
		return reply, err
	}
	err = json.Unmarshal(body.Bytes(), &reply)
	return reply, err
}

// call writes an action's reply as it arrives.
func call[Request request](ctx context.Context, c *Client, action string, request Request, to io.Writer) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.token))
	defer cancel()
	stream, err := c.flight.DoAction(ctx, &flight.Action{Type: action, Body: body})
	for err == nil {
		var piece *flight.Result
		if piece, err = stream.Recv(); err != nil {
			break
		}
		if _, err := to.Write(piece.GetBody()); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.failure(status.Convert(err))
}

// failure words an error as a local engine would, and gives it the same cause for errors.Is.
func (c *Client) failure(s *status.Status) error {
	switch s.Code() {
	case codes.FailedPrecondition:
		return fmt.Errorf("%s%.0w", s.Message(), ducksplit.ErrRefused)
	case codes.PermissionDenied:
		return fmt.Errorf("%s%.0w", s.Message(), ducksplit.ErrForbidden)
	case codes.Unavailable:
		if strings.Contains(s.Message(), "server preface") {
			return fmt.Errorf("the server at %s does not answer as expected: if it has TLS, use grpc+tls://", c.address)
		}
		return fmt.Errorf("the server at %s is not available: %s", c.address, s.Message())
	}
	return errors.New(s.Message())
}
