package trickle

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
)

// roleVariable makes the test binary another process on a lake. It holds a role, a colon and the folder.
const roleVariable = "DUCKSPLIT_TEST_ROLE"

// TestAsAnotherProcess plays a role, and prints a line for each thing that it starts or has committed.
func TestAsAnotherProcess(t *testing.T) {
	role, folder, given := strings.Cut(os.Getenv(roleVariable), ":")
	if !given {
		t.Skip("other tests start this one")
	}
	r := openRig(t, folder, Options{}, nil)
	wanted, stop := context.WithCancel(ctx)
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); stop() }() // any end of it will do
	write := func() {
		fmt.Println("write")
		n, err := r.takeTurn(role)
		check(t, err)
		fmt.Println(n)
	}
	if strings.HasPrefix(role, "writer") {
		for range turnsPerWriter() {
			write()
		}
		return
	}
	for round := 0; round == 0 || wanted.Err() == nil; round++ {
		switch {
		case role == "flusher":
			fmt.Println(len(r.flush().Tables))
		case role == "maintainer":
			fmt.Println(len(r.checkpoint().Tables))
		case rand.N(2) == 0:
			write()
		default:
			fmt.Println("maintenance")
			[]func(*rig) compact.Report{(*rig).flush, (*rig).compact, (*rig).checkpoint}[rand.N(3)](r)
		}
		if role != victim {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

type process struct {
	*exec.Cmd
	t     *testing.T
	input io.Closer
	lines chan string
}

// start returns once a process has printed its first line.
func (r *rig) start(t *testing.T, role string) process {
	p := process{t: t, lines: make(chan string, 1<<16), Cmd: exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAsAnotherProcess$", fmt.Sprint("-crash.full=", *inFull))}
	p.Env, p.Stderr = append(os.Environ(), roleVariable+"="+role+":"+r.folder, "TMPDIR="+t.TempDir()), os.Stderr
	output, err := p.StdoutPipe()
	check(t, err)
	p.input, err = p.StdinPipe()
	check(t, err)
	check(t, p.Start())
	scanner := bufio.NewScanner(output)
	scanner.Scan()
	p.lines <- scanner.Text()
	go func() {
		defer close(p.lines)
		for scanner.Scan() {
			p.lines <- scanner.Text()
		}
	}()
	return p
}

// end lets a process finish, and returns the numbers that it printed and its last other line.
func (p process) end(want string) (numbers []int, last string) {
	p.t.Helper()
	p.input.Close()
	var all []string
	for line := range p.lines {
		if n, err := strconv.Atoi(line); err == nil {
			numbers = append(numbers, n)
		} else {
			all, last = append(all, line), line
		}
	}
	if err := p.Wait(); p.ProcessState.String() != want {
		p.t.Fatalf("%v after: %s", err, strings.Join(all[max(0, len(all)-12):], "\n"))
	}
	return numbers, last
}

const finished = "exit status 0"

func TestCrashByKilling(t *testing.T) {
	r := newRig(t)
	r.forgetAtOnce()
	// The kills are spread over a few turns, however fast the machine is.
	began := time.Now()
	n, err := r.takeTurn(victim)
	check(t, err)
	r.checkpoint()
	span, during := 2*time.Since(began), map[string]int{}
	for range either(6, 200) {
		p := r.start(t, victim)
		time.Sleep(rand.N(span))
		check(t, p.Process.Kill())
		acknowledged, doing := p.end("signal: killed")
		during[doing]++
		// A new process is slower than this one, so the span follows what it gets done.
		if len(acknowledged) == 0 {
			span += span / 16
		} else {
			span -= span / 8
		}
		n = r.survived(slices.Max(append(acknowledged, n)), 1)
		r.sideIsAt(n)
	}
	found, err := r.Check(ctx)
	check(t, err)
	t.Logf("killed during %v, over %d turns, leaving %d orphans", during, n, len(found.Orphans))
	_, err = expire.DeleteOrphans(ctx, r.lake, time.Now())
	check(t, err)
	r.compact()
	r.checkpoint()
	equal(t, "files", len(r.parquetFiles()), 2+2*min(n%len(shapesOfSide), 1)) // the third table has two buckets
	r.survived(n, 0)
}

func turnsPerWriter() int { return either(3, 50) }

func TestWriterProcessesBesideCheckpoints(t *testing.T) {
	r := newRig(t)
	r.forgetAtOnce()
	maintainer := r.start(t, "maintainer")
	var writers [4]process
	for i := range writers {
		writers[i] = r.start(t, fmt.Sprint("writer", i))
	}
	var want []string
	for i, p := range writers {
		acknowledged, _ := p.end(finished)
		want = append(want, each.Of(acknowledged, func(n int) string { return fmt.Sprint(n, " writer", i) })...)
		r.turn()
	}
	tended, _ := maintainer.end(finished)
	equal(t, "a checkpoint had work", slices.Max(tended) > 0, true)
	r.holds("SELECT DISTINCT n, writer FROM log", sorted(want))
	r.survived(len(writers)*turnsPerWriter(), 0)
	r.checkFormat(0)
}

func TestOneRowCommitsBesideFlushes(t *testing.T) {
	const commits = 500
	r := newRig(t)
	flusher := r.start(t, "flusher")
	for i := range commits {
		r.write((*Run).Append, "t", fmt.Sprintf("SELECT %d AS id", i))
	}
	flushed, _ := flusher.end(finished)
	equal(t, "a flush had work", slices.Max(flushed), 1)
	r.holds("SELECT count(*), count(DISTINCT id) FROM t", fmt.Sprint(commits, commits))
	equal(t, "by count", r.describe("t").Rows, commits)
}

// Goroutines share one open lake, whose catalog may then be DuckDB's.
func TestConcurrentMaintenance(t *testing.T) {
	for _, catalog := range []string{"sqlite", "duckdb"} {
		t.Run(catalog, func(t *testing.T) {
			folder := t.TempDir()
			r := openRig(t, folder, Options{Catalog: catalog + ":" + filepath.Join(folder, "catalog."+catalog)}, nil)
			r.forgetAtOnce()
			_, err := r.takeTurn("first")
			check(t, err)
			rounds := either(2, 20)
			var group errgroup.Group
			for _, work := range []func() error{
				func() error { _, err := r.takeTurn("one"); return err },
				func() error { _, err := r.takeTurn("another"); return err },
				func() error { _, err := r.Checkpoint(ctx); return err },
				func() error { _, err := r.Compact(ctx, "", CompactOptions{}); return err },
				func() error {
					found, err := r.Check(ctx)
					if err == nil && found.Problems != nil {
						err = fmt.Errorf("%v", found.Problems)
					}
					return err
				},
			} {
				group.Go(func() (err error) {
					for i := 0; i < rounds && err == nil; i++ {
						err = work()
					}
					return err
				})
			}
			r.turn()
			check(t, group.Wait())
			r.survived(1+2*rounds, 0)
		})
	}
}
