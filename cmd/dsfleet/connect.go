package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/ducksplit/ducksplit/fleet"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// settings are the flags of Temporal's own command line, each with the variable that it overrides. An API
// key has none, since a command line is no place for a secret.
var settings = []struct{ flag, kind, variable, usage string }{
	{"address", "HOST:PORT", "TEMPORAL_ADDRESS", "Temporal's address (default localhost:7233)"},
	{"namespace", "NAME", "TEMPORAL_NAMESPACE", "Temporal's namespace (default \"default\")"},
	{"tls", "", "TEMPORAL_TLS", "use TLS, as $TEMPORAL_API_KEY or another --tls flag implies"},
	{"tls-ca-path", "FILE", "TEMPORAL_TLS_SERVER_CA_CERT_PATH", "the authority of the server's certificate"},
	{"tls-cert-path", "FILE", "TEMPORAL_TLS_CLIENT_CERT_PATH", "this client's certificate"},
	{"tls-key-path", "FILE", "TEMPORAL_TLS_CLIENT_KEY_PATH", "its key"},
	{"tls-server-name", "NAME", "TEMPORAL_TLS_SERVER_NAME", "the name in the server's certificate"},
	{"config-file", "FILE", "TEMPORAL_CONFIG_FILE", "Temporal's file of profiles"},
	{"profile", "NAME", "TEMPORAL_PROFILE", "the profile to use"},
}

// meeting is where queries and workers find each other.
type meeting struct {
	flags            *pflag.FlagSet
	store, taskQueue string
}

func addMeetingFlags(flags *pflag.FlagSet) *meeting {
	m := &meeting{flags: flags, store: os.Getenv("DUCKSPLIT_STORE")}
	flags.SortFlags = false
	flags.Var(cli.Value(&m.store, "PATH", cli.ParsePath), "store", "the folder or s3:// prefix that all share for partials (default $DUCKSPLIT_STORE)")
	flags.StringVar(&m.taskQueue, "task-queue", fleet.DefaultTaskQueue, "Temporal's task queue")
	for _, s := range settings {
		if s.kind == "" {
			flags.Bool(s.flag, false, s.usage)
		} else {
			flags.Var(cli.Value(new(string), s.kind, cli.ParseWord), s.flag, s.usage)
		}
	}
	return m
}

func (m *meeting) check() error {
	if m.store == "" {
		return errors.New("give the --store that queries and workers share")
	}
	return nil
}

// Environ and LookupEnv are the environment, as the flags override it.
func (m *meeting) Environ() []string { return os.Environ() }

func (m *meeting) LookupEnv(variable string) (string, bool) {
	for _, s := range settings {
		if s.variable == variable && m.flags.Changed(s.flag) {
			return m.flags.Lookup(s.flag).Value.String(), true
		}
	}
	return os.LookupEnv(variable)
}

// dial connects to Temporal, whose SDK tells the logger of its troubles.
func (m *meeting) dial(ctx context.Context, logger *slog.Logger) (client.Client, error) {
	opts, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: m})
	if err != nil {
		// A parser's account of the file may quote a key.
		message, _, _ := strings.Cut(err.Error(), "toml: ")
		return nil, fmt.Errorf("read Temporal's settings: %s", strings.TrimSuffix(message, ": "))
	}
	opts.Logger = log.NewStructuredLogger(logger)
	c, err := client.DialContext(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal at %s: %w", cmp.Or(opts.HostPort, client.DefaultHostPort), err)
	}
	return c, nil
}
