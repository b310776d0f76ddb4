package s3

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// watched is a connection that fails after silence. The SDK's own limit does not count what is being
// sent, and so would end a slow upload.
type watched struct {
	net.Conn
	silence time.Duration
}

func (c watched) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // a closed connection fails below too
	return c.Conn.Read(p)
}

func (c watched) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}

func watch(silence time.Duration) func(*http.Transport) {
	return func(t *http.Transport) {
		dial := t.DialContext
		t.MaxIdleConnsPerHost = 2 * storage.Requests
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watched{conn, silence}, nil
		}
	}
}

// tidying is how long a request may go on once its upload is cancelled, so that no parts are left.
const tidying = 5 * time.Second

// abortUploads lets two requests outlast their context. The SDK aborts a multipart upload with the
// context that has just ended, and can abort only one whose creation it has seen answered.
func abortUploads(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("AbortUploads",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			switch in.Parameters.(type) {
			case *s3.CreateMultipartUploadInput, *s3.AbortMultipartUploadInput:
				lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
				defer cancel()
				defer context.AfterFunc(ctx, func() { time.AfterFunc(tidying, cancel) })()
				ctx = lasting
			}
			return next.HandleInitialize(ctx, in)
		}), middleware.Before)
}
