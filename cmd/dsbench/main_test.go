package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dsbench": main}) }

// The scripts see no GPU. scripts/gpu-kit-test runs dsbench on the simulated one.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DUCKSPLIT_CACHE", os.Getenv("DUCKSPLIT_CACHE"))
			env.Setenv("XDG_CACHE_HOME", env.WorkDir+"/.cache")
			env.Setenv("CUDA_VISIBLE_DEVICES", "")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS ARGUMENT... runs dsbench.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec("dsbench", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
		},
	})
}
