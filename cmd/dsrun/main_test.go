package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dsrun": main}) }

// table has 1,000 rows. Group k of 0 to 2 has the ids that leave the remainder k.
const table = `COPY (SELECT i AS id, (i % 3)::INTEGER AS k, (i / 4)::DECIMAL(9,2) AS v FROM range(1000) r(i))`

// TestScripts runs the scenarios in testdata. Each starts with t.parquet, an empty $TMPDIR, and no
// GPU; $GPU_LIBRARIES as LD_LIBRARY_PATH gives it the test one, on the condition [cuda].
func TestScripts(t *testing.T) {
	cache := cmp.Or(os.Getenv("DUCKSPLIT_CACHE"), filepath.Join(t.TempDir(), "kernels"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DUCKSPLIT_CACHE", cache)
			env.Setenv("GPU_LIBRARIES", os.Getenv("LD_LIBRARY_PATH"))
			env.Setenv("CUDA_VISIBLE_DEVICES", "")
			return cli.WithEngine(t.Context(), ducksplit.Options{}, func(engine *ducksplit.Engine) error {
				result, err := engine.Query(t.Context(), table+" TO '"+env.WorkDir+"/t.parquet'", ducksplit.QueryOptions{})
				if err == nil {
					result.Release()
				}
				return err
			})
		},
		Condition: func(name string) (bool, error) {
			if name != "cuda" {
				return false, errors.New("unknown condition")
			}
			return os.Getenv("DUCKSPLIT_TEST_CUDA") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"fails": fails, "tidy": tidy, "arrow": printArrow},
	})
}

// fails, as in "fails 2 dsrun query", runs a command that must exit with a status and print no rows.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", exit, args[0])
	}
	if ts.ReadFile("stdout") != "" || ts.ReadFile("stderr") == "" {
		ts.Fatalf("a failure belongs on standard error alone")
	}
}

// tidy checks that no temporary file is left, in the working folder or in $TMPDIR.
func tidy(ts *testscript.TestScript, _ bool, _ []string) {
	for _, pattern := range []string{ts.MkAbs(".ducksplit*"), ts.Getenv("TMPDIR") + "/*"} {
		if left, err := filepath.Glob(pattern); len(left) > 0 || err != nil {
			ts.Fatalf("left behind: %v %v", left, err)
		}
	}
}

// printArrow prints the rows of an Arrow IPC file as JSON lines.
func printArrow(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	defer file.Close()
	reader, err := ipc.NewFileReader(file)
	ts.Check(err)
	defer reader.Close()
	for i := range reader.NumRecords() {
		batch, err := reader.RecordBatch(i)
		ts.Check(err)
		ts.Check(array.RecordToJSON(batch, ts.Stdout()))
	}
}
