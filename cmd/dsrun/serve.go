package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/server"
)

// stopWithin is how long statements have to finish after a signal.
const stopWithin = 25 * time.Second

// serveFlags are those of serve that do not concern its engine.
type serveFlags struct {
	listen, metrics, certificate, key string
	opts                              server.Options
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve tables over Arrow Flight SQL, to Python, BI tools and dsrun query",
		Long: `Serve tables over Arrow Flight SQL until a signal. Clients share the resident columns, and can read
nothing but these tables. Each call needs the token in $` + tokenVariable + `. If that is not set, one is made and printed.`,
		Example: "  dsrun serve --table sales=sales/ --lake shop",
	}
	f, flags := &serveFlags{listen: "127.0.0.1:31337"}, cmd.Flags()
	flags.Var(cli.Value(&f.listen, "HOST:PORT", parseAddress), "listen", "the address, which needs TLS unless it is a loopback one (default "+f.listen+")")
	flags.Var(cli.Value(&f.certificate, "FILE", cli.ParsePath), "tls-cert", "the certificate, in PEM")
	flags.Var(cli.Value(&f.key, "FILE", cli.ParsePath), "tls-key", "its private key, in PEM")
	flags.Var(cli.Value(&f.metrics, "HOST:PORT", parseAddress), "metrics", "serve Prometheus metrics at /metrics on this address")
	flags.Var(cli.Value(&f.opts.MaxRunning, "N", parseLimit), "max-running", "the statements that run at once (default by the memory and the cores)")
	flags.Var(cli.Value(&f.opts.MaxQueued, "N", parseLimit), "max-queued", "the statements that may wait, beyond which they are refused (default 128)")
	tables := cli.AddTableFlags(flags)
	cli.OnDeviceErrorFlag(flags, &tables.Query.OnDeviceError)

	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if (f.certificate == "") != (f.key == "") {
			return errors.New("--tls-cert and --tls-key go together")
		}
		return cmp.Or(cobra.NoArgs(cmd, args), tables.Check())
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f.opts.Query, f.opts.Token = tables.Query, cmp.Or(envToken(), rand.Text())
		f.opts.Logger = slog.New(slog.NewJSONHandler(escapedLog{os.Stderr}, nil))
		if f.certificate != "" {
			pair, err := tls.LoadX509KeyPair(f.certificate, f.key)
			if err != nil {
				return fmt.Errorf("read --tls-cert and --tls-key: %w", err)
			}
			f.opts.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		}
		// A bad address is refused before any table is read.
		listeners := make([]net.Listener, 2)
		for i, address := range []string{f.listen, f.metrics} {
			if address != "" {
				listener, err := f.bind(address)
				if err != nil {
					return err
				}
				defer listener.Close()
				listeners[i] = listener
			}
		}
		if !tables.HasTables() {
			cmd.PrintErrln("note: there is no table to serve: give --table or --lake")
		}
		// The engine does not count connections, batches on their way, or what an allocator has yet to give back. Under
		// TestManyClients the process grew by up to a quarter more than the engine's budget. The default leaves room as it is.
		tables.Engine.Memory -= min(tables.Engine.Memory/4, 1<<30)
		if os.Getenv("GOGC") == "" { // nor does it count garbage, which would grow as large as all else in Go's heap
			debug.SetGCPercent(25)
		}
		return tables.WithEngine(cmd.Context(), func(engine *ducksplit.Engine) error { return f.serve(cmd, engine, listeners[0], listeners[1]) })
	}
	return cmd
}

func parseAddress(text string) (string, error) {
	if _, port, err := net.SplitHostPort(text); err != nil || port == "" {
		return "", errors.New("use HOST:PORT, such as 127.0.0.1:31337")
	}
	return text, nil
}

func parseLimit(text string) (int, error) {
	if n, err := cli.ParseCount(text); err == nil && n > 0 {
		return n, nil
	}
	return 0, errors.New("use a whole number from 1 to 65535")
}

func (f *serveFlags) bind(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if err := f.opts.CheckAddress(resolved); err != nil {
		return nil, cli.Usage(fmt.Errorf("%w: give --tls-cert and --tls-key", err))
	}
	return net.ListenTCP("tcp", resolved)
}

// serve runs the server until a signal. metrics may be nil.
func (f *serveFlags) serve(cmd *cobra.Command, engine *ducksplit.Engine, listener, metrics net.Listener) error {
	s, err := server.New(engine, f.opts)
	if err != nil {
		return err
	}
	stop, failed := cli.StopRequested(cmd.Context()), make(chan error, 2)
	flightScheme, webScheme := "grpc", "http"
	if f.opts.TLS != nil {
		flightScheme, webScheme = "grpc+tls", "https"
	}
	if envToken() == "" {
		cmd.PrintErrf("No token was set, so clients need this one:\n  export %s=%s\n", tokenVariable, f.opts.Token)
	}
	if metrics != nil {
		pages := http.NewServeMux()
		pages.Handle("GET /metrics", s.Metrics())
		web := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: slog.NewLogLogger(f.opts.Logger.Handler(), slog.LevelWarn)}
		defer web.Close()
		cmd.PrintErrf("Metrics are at %s://%s/metrics\n", webScheme, metrics.Addr())
		if f.opts.TLS != nil {
			metrics = tls.NewListener(metrics, f.opts.TLS)
		}
		go func() { failed <- web.Serve(metrics) }()
	}
	cmd.PrintErrf("Serving on %s://%s\n", flightScheme, listener.Addr())
	go func() { failed <- s.Serve(listener) }()
	select {
	case err = <-failed:
	case <-cmd.Context().Done():
	case <-stop:
		cmd.PrintErrln("Stopping once the statements in progress have ended. A second signal stops at once.")
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), stopWithin)
	defer cancel()
	if s.Shutdown(ctx) != nil {
		cmd.PrintErrln("note: statements that had not ended were cancelled")
	}
	return err
}

// escapedLog keeps clients' text from controlling a terminal. Each write is one line of JSON.
type escapedLog struct{ to io.Writer }

func (l escapedLog) Write(line []byte) (int, error) {
	_, err := io.WriteString(l.to, display.EscapeJSON(string(line)))
	return len(line), err
}
