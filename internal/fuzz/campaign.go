package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit"
)

const (
	seedTimeout      = 10 * time.Minute
	progressInterval = 15 * time.Second
)

// campaign is a run over many seeds.
type campaign struct {
	plan
	first, count    uint64
	target, workers int
	// command starts a process that takes the same flags.
	command, environment []string

	mu       sync.Mutex
	total    *summary
	started  uint64
	cpu      time.Duration
	reported time.Time
}

// conduct runs seeds until there are enough, each in a process that is given the arguments again.
func (c *campaign) conduct(ctx context.Context, arguments []string, out io.Writer) error {
	// A device that is absent would fail every seed.
	engine, err := ducksplit.Open(ctx, ducksplit.Options{Device: c.device})
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err := errors.Join(err, engine.Close()); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "ducksplit-fuzz-") // for what a crash leaves behind
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	c.command, c.environment = append([]string{self, "-json"}, arguments...), append(os.Environ(), "TMPDIR="+scratch, "GOGC=400")
	var workers sync.WaitGroup
	for range c.workers {
		workers.Go(func() {
			for seed, more := c.next(); more && ctx.Err() == nil; seed, more = c.next() {
				c.spawn(ctx, seed, out)
			}
		})
	}
	workers.Wait()
	c.total.report(out)
	fmt.Fprintf(out, "%.0f CPU-seconds, compilers included: %.1f split queries for each\n", c.cpu.Seconds(), float64(c.total.Counts[split])/c.cpu.Seconds())
	if len(c.total.Faults) > 0 {
		return fmt.Errorf("%d kinds of fault", len(c.total.Faults))
	}
	return ctx.Err()
}

func (c *campaign) next() (seed uint64, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started++
	return c.first + c.started - 1, c.total.Counts[split] < c.target && (c.count == 0 || c.started <= c.count)
}

// spawn runs a seed in another process, and reports what is new.
func (c *campaign) spawn(ctx context.Context, seed uint64, out io.Writer) {
	limited, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	var log bytes.Buffer
	cmd := exec.CommandContext(limited, c.command[0], slices.Concat(c.command[1:], []string{"-seed", fmt.Sprint(seed)})...)
	cmd.Stderr, cmd.Env = &log, c.environment
	text, err := cmd.Output()
	if ctx.Err() != nil {
		return
	}
	t := newSummary()
	if err == nil {
		err = json.Unmarshal(text, t)
	}
	if err != nil {
		kind := fmt.Sprintf("the process ended (%v): %s", err, gist(strings.TrimSpace(log.String())))
		t.Faults[kind], t.Examples[kind] = 1, fmt.Sprintf("%s%.3000s\n", c.heading(seed, kind), &log)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if state := cmd.ProcessState; state != nil {
		c.cpu += state.UserTime() + state.SystemTime()
	}
	for kind := range t.Faults {
		if c.total.Faults[kind] > 0 {
			fmt.Fprintf(out, "seed %d, again: %s\n", seed, kind)
		}
	}
	for _, account := range c.total.add(t) {
		fmt.Fprintf(out, "\n%s\n", account)
	}
	if time.Since(c.reported) > progressInterval {
		c.reported = time.Now()
		fmt.Fprintf(out, "%.0f CPU-seconds: %s\n", c.cpu.Seconds(), c.total)
	}
}
