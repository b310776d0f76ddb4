// Command mutants shows that the tests bite. It plants one fault at a time, through an overlay that
// leaves the source as it is, and fails unless the tests then do. Run it with `make mutants`.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	only := flag.String("only", "", "plant only the faults whose names hold this text")
	flag.Parse()
	caught, missed := 0, 0
	for _, m := range mutants {
		if !strings.Contains(m.name, *only) {
			continue
		}
		evidence, err := m.try()
		if err != nil {
			missed++
			fmt.Printf("MISSED  %s: %v\n", m.name, err)
			continue
		}
		caught++
		fmt.Printf("caught  %s\n        %.160s\n", m.name, evidence)
	}
	fmt.Printf("mutants: %d passed, %d failed\n", caught, missed)
	if missed > 0 || caught == 0 {
		os.Exit(1)
	}
}

// apply returns the mutant's file with the fault in it. The root is that of the repository.
func (m mutant) apply(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if count := bytes.Count(source, []byte(m.from)); err == nil && count != 1 {
		err = fmt.Errorf("%s has %q %d times", m.file, m.from, count)
	}
	return bytes.Replace(source, []byte(m.from), []byte(m.to), 1), err
}

var (
	testFailure = regexp.MustCompile(`(?m)^\s+\w+_test\.go:\d+: (.*(\n\s+\S.*)?)`)
	// A fault that does not compile proves nothing.
	buildFailure = regexp.MustCompile(`build failed|compile a kernel`)
)

// try returns what the first test to fail has to say.
func (m mutant) try() (string, error) {
	folder, err := os.MkdirTemp("", "ducksplit-mutant-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	faulty, err := m.apply(".")
	if err != nil {
		return "", err
	}
	copied, overlay := filepath.Join(folder, filepath.Base(m.file)), filepath.Join(folder, "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.file: copied}})
	if err := errors.Join(err, os.WriteFile(copied, faulty, 0o600), os.WriteFile(overlay, replacements, 0o600)); err != nil {
		return "", err
	}
	test := exec.Command("go", "test", "-overlay", overlay, "-count=1", "-vet=off", "-failfast", "-run", m.tests, ".")
	// The self-test's verdict on a faulty build must not be remembered for a sound one.
	test.Env = append(os.Environ(), "DUCKSPLIT_CACHE="+filepath.Join(folder, "cache"))
	output, err := test.CombinedOutput()
	failure := testFailure.FindSubmatch(output)
	switch {
	case err == nil:
		return "", errors.New("the tests pass")
	case failure == nil || buildFailure.Match(output):
		return "", fmt.Errorf("no test ran to a failure:\n%.2000s", output)
	}
	lines := strings.Split(string(failure[1]), "\n")
	return strings.TrimSpace(lines[len(lines)-1]), nil
}
