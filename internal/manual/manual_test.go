package manual

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/testserver"
)

const checkout = "../.."

// A page is what the commands of one page need, and what they must print.
type page struct {
	// prepare makes what the page takes for granted, and returns its script with the test's own addresses.
	prepare func(t *testing.T, script string) string
	prints  []string
}

var pages = map[string]page{
	"dsbench.md":   {withGPU, []string{`cuda +ok +self-test`, `\d+ of \d+ answers are right`}},
	"fleet.md":     {withTemporal, []string{`2025-01-01\W+1\.0`}},
	"gpu-setup.md": {withCUDA12, []string{`dep\s+gorgonia.org/cu`}},
	"server.md":    {withSales, []string{`\b1\s+25\b`}},
	"shared.md":    {withSharedStorage, []string{`count_star\(\)\W+BIGINT\W+2\b`, `2025\W+45\b`}},
}

var consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")

func TestConsoleBlocks(t *testing.T) {
	testserver.Need(t)
	programs := t.TempDir()
	shell(t, "go -C "+checkout+" build -o '"+programs+"/' ./cmd/...")
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))
	paths, err := filepath.Glob(checkout + "/docs/*.md")
	must(t, err)
	found := 0
	for _, path := range append(paths, checkout+"/README.md") {
		text, err := os.ReadFile(path)
		must(t, err)
		script := ""
		for _, block := range consoleBlock.FindAllStringSubmatch(string(text), -1) {
			script += strings.ReplaceAll("\n"+block[1], "\n$ ", "\n")
		}
		p, known := pages[filepath.Base(path)]
		if known != (script != "") {
			t.Fatalf("%s must have both console blocks and an entry in pages, or neither", path)
		} else if known {
			found++
			t.Run(filepath.Base(path), func(t *testing.T) { p.run(t, script) })
		}
	}
	if found != len(pages) {
		t.Errorf("found %d of the %d pages", found, len(pages))
	}
}

func (p page) run(t *testing.T, script string) {
	root, err := filepath.Abs(checkout)
	must(t, err)
	t.Setenv("CHECKOUT", root)
	t.Chdir(t.TempDir())
	printed := shell(t, p.prepare(t, script))
	for _, pattern := range p.prints {
		if !regexp.MustCompile(pattern).MatchString(printed) {
			t.Errorf("nothing matches %s in:\n%s", pattern, printed)
		}
	}
}

// withGPU keeps to tables that the simulator gets through in seconds.
func withGPU(t *testing.T, script string) string {
	if os.Getenv("DUCKSPLIT_TEST_CUDA") == "" {
		t.Skip("DUCKSPLIT_TEST_CUDA names no CUDA toolkit")
	}
	return replace(t, script, "dsbench check", "dsbench check --sizes 33")
}

// withCUDA12 lays conda's toolkit out as NVIDIA's installer does, and keeps the program out of the checkout.
func withCUDA12(t *testing.T, script string) string {
	toolkits := filepath.SplitList(os.Getenv("DUCKSPLIT_TEST_CUDA"))
	i := slices.IndexFunc(toolkits, func(path string) bool { return strings.HasSuffix(path, "/cuda-12.9") })
	if i < 0 {
		t.Skip("DUCKSPLIT_TEST_CUDA has no CUDA 12.9")
	}
	must(t, os.Symlink(toolkits[i]+"/targets/x86_64-linux/include", "include"))
	must(t, os.Symlink(toolkits[i]+"/lib", "lib64"))
	return `CUDA_HOME=$PWD; export GOFLAGS="${GOFLAGS:-} -o=$PWD/dsrun"; cd "$CHECKOUT"` + script + `go version -m "$CUDA_HOME/dsrun"`
}

// withTemporal starts the server on a free port, where the page would take the default one.
func withTemporal(t *testing.T, script string) string {
	testserver.Setenv(t, testserver.UseTemporal(t).Env())
	shell(t, `mkdir trips; dsrun query "COPY (SELECT DATE '2024-12-31' + i::INTEGER AS day, i AS fare FROM range(20) r(i)) TO 'trips/a.parquet'"`)
	return replace(t, script, "temporal server start-dev &", "")
}

// withSales starts the server on a free port, and waits for as long as that takes.
func withSales(t *testing.T, script string) string {
	shell(t, `mkdir sales; dsrun query "COPY (SELECT i % 2 AS shop, i AS price FROM range(10) r(i)) TO 'sales/a.parquet'"`)
	script = replace(t, script, "sales/ &", "sales/ --listen 127.0.0.1:0 2>log &")
	script = replace(t, script, "sleep 1;", "until grep -qs Serving log; do kill -0 $!; sleep 0.1; done;")
	return replace(t, script, "grpc://127.0.0.1:31337", "$(grep -o 'grpc://.*' log)")
}

func withSharedStorage(t *testing.T, script string) string {
	testserver.UseS3(t)
	shell(t, `dsrun query "COPY (SELECT 2025 AS year, i AS amount FROM range(10) r(i)) TO 'orders.parquet'"`)
	orders, err := os.ReadFile("orders.parquet")
	must(t, err)
	var store storage.Store
	defer store.Close()
	for url, data := range map[string]string{"s3://acme/orders/a/b.parquet": string(orders), "s3://acme/drops/catalogue.csv": "id,price\n1,3.50\n2,4.50\n"} {
		must(t, store.Write(context.Background(), url, func(w io.Writer) error {
			_, err := io.WriteString(w, data)
			return err
		}))
	}
	return replace(t, script, "postgres://etl@db.example.com/shop", "'"+testserver.UsePostgres(t).URL+"'")
}

func replace(t *testing.T, script, old, with string) string {
	if !strings.Contains(script, old) {
		t.Fatalf("the page lacks %q, which the test must replace", old)
	}
	return strings.ReplaceAll(script, old, with)
}

// shell runs a script, ends its background jobs, and returns what it has printed.
func shell(t *testing.T, script string) string {
	t.Helper()
	const endJobs = `trap 'for job in $(jobs -p); do kill "$job"; done; wait' EXIT` + "\n"
	printed, err := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", endJobs+script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, printed)
	}
	return string(printed)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
