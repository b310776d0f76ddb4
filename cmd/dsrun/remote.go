package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/server/client"
)

const tokenVariable = "DUCKSPLIT_TOKEN"

// envToken leaves out the line end that a file of secrets may have.
func envToken() string { return strings.TrimSpace(os.Getenv(tokenVariable)) }

// serverFlags name the server on which query is to run.
type serverFlags struct{ url, authority string }

func addServerFlags(flags *pflag.FlagSet) *serverFlags {
	f := &serverFlags{}
	flags.Var(cli.Value(&f.url, "URL", func(text string) (string, error) {
		_, _, err := client.ParseURL(text)
		return text, err
	}), "server", "run on a dsrun serve, at grpc://HOST:PORT or grpc+tls://HOST:PORT, with the token in $"+tokenVariable)
	flags.Var(cli.Value(&f.authority, "FILE", cli.ParsePath), "tls-ca", "trust this certificate for the --server, in place of the system's authorities")
	return f
}

// clientFlags are those of query that a client can honour. The rest are the server's to choose.
var clientFlags = []string{"server", "tls-ca", "file", "param", "device", "share", "strict", "verify", "on-device-error", "format", "output", "report"}

func (f *serverFlags) check(flags *pflag.FlagSet, session *cli.SessionFlags) (err error) {
	if _, secure, _ := client.ParseURL(f.url); f.authority != "" && !secure {
		return errors.New("--tls-ca is for a --server at a grpc+tls:// URL")
	} else if f.url == "" {
		return nil
	}
	flags.Visit(func(flag *pflag.Flag) {
		if !slices.Contains(clientFlags, flag.Name) {
			err = fmt.Errorf("--%s does not go with --server, which has its own tables and settings", flag.Name)
		}
	})
	if session.Database.Path != "" {
		return errServerHasNoFile
	}
	if flags.Changed("device") {
		session.Query.Device = session.Engine.Device
	}
	return err
}

var errServerHasNoFile = errors.New("a session on a server cannot open a database file")

// with calls use with a session on the server.
func (f *serverFlags) with(use func(backend) error) error {
	opts := client.Options{Token: envToken()}
	if opts.Token == "" {
		return fmt.Errorf("set $%s to the server's token", tokenVariable)
	}
	if f.authority != "" {
		certificates, err := os.ReadFile(f.authority)
		if err != nil {
			return err
		}
		if opts.TLS = (&tls.Config{RootCAs: x509.NewCertPool()}); !opts.TLS.RootCAs.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("%s holds no certificate in PEM", f.authority)
		}
	}
	c, err := client.New(f.url, opts)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(remote{c})
}

// remote is the backend of a server.
type remote struct{ *client.Client }

func (r remote) query(ctx context.Context, sql string, opts ducksplit.QueryOptions, params cli.Params) (queryResult, error) {
	return r.Query(ctx, sql, opts, params.For(sql))
}

func (remote) open(context.Context, cli.DatabaseFile) error { return errServerHasNoFile }
