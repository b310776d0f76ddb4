package testserver

import (
	"flag"
	"log"
	"os"
	"strings"
	"testing"
)

// Server is a running server.
type Server interface {
	// Env returns the variables, as NAME=VALUE, that make a process use it.
	Env() []string
	Stop()
}

// RunExamples is the TestMain of a package whose examples find a server through the environment. It
// starts one for them. An example cannot skip itself, so where there are no servers this leaves them out.
func RunExamples[S Server](m *testing.M, start func() (S, error)) {
	flag.Parse()
	if programs() == "" {
		skip := flag.Lookup("test.skip").Value
		check(skip.Set(strings.TrimSuffix("^Example|"+skip.String(), "|")))
		m.Run()
		return
	}
	server, err := start()
	check(err)
	defer server.Stop()
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		check(os.Setenv(name, value))
	}
	m.Run()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
