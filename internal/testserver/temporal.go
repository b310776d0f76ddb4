package testserver

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// Temporal is a development server, which keeps its state in memory and has the namespace "default".
type Temporal struct {
	process
	Address string
}

// StartTemporal starts one.
func StartTemporal() (_ *Temporal, err error) {
	s := &Temporal{process: process{quit: syscall.SIGKILL}}
	defer s.stopOn(&err)
	ports, err := s.prepare(1)
	if err != nil {
		return nil, err
	}
	s.Address = loopback + ":" + ports[0]
	temporal := func(args ...string) *exec.Cmd {
		cmd := s.command("temporal", append(args, "--disable-config-env", "--disable-config-file")...)
		cmd.Env = append(cmd.Env, "TEMPORAL_VERSION_CHECK_DISABLED=1")
		return cmd
	}
	server := temporal("server", "start-dev", "--headless", "--ip", loopback, "--port", ports[0], "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	return s, s.start(server, func() error {
		connection, err := net.Dial("tcp", s.Address)
		if err != nil {
			return err
		}
		connection.Close()
		return temporal("operator", "namespace", "describe", "--namespace", "default", "--address", s.Address).Run()
	})
}

// Env returns the variables that make a process use this server, and none of the user's profiles.
func (s *Temporal) Env() []string {
	return []string{"TEMPORAL_ADDRESS=" + s.Address, "TEMPORAL_NAMESPACE=default", "TEMPORAL_TLS=false", "TEMPORAL_CONFIG_FILE=" + os.DevNull}
}

// UseTemporal starts one for the length of a test, or skips the test.
func UseTemporal(t testing.TB) *Temporal { return use(t, StartTemporal) }
