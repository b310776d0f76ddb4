package server_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/server"
)

func TestEachClientHasItsOwnSession(t *testing.T) {
	r := startWith(t, ducksplit.Options{Device: ducksplit.CPU}, server.Options{Query: ducksplit.QueryOptions{Share: ducksplit.Share(0.5)}}, 10_000)
	a, b := r.connect(), r.connect()
	const byDay = "SELECT day(sold), count(*) FROM sales GROUP BY 1 ORDER BY 1"
	usual := r.expected(byDay)
	for _, statement := range []string{"SET TIME ZONE 'Pacific/Chatham'", "SET integer_division = true", "SET default_order TO 'desc'"} {
		a.sees(statement, "")
		_, err := r.oracle.Exec(statement)
		must(t, err)
	}
	a.sees("CREATE TEMP TABLE t AS SELECT 1", "")
	a.sees("CREATE OR REPLACE TEMP VIEW v AS FROM sales WHERE shop = 1", "")
	for range 2 {
		a.sees(byDay, r.expected(byDay))
		b.sees(byDay, usual)
	}
	a.sees("SELECT 7 / 2, (FROM t), count(*) FROM v", "3|1|1429")
	b.sees("SELECT 7 / 2", "3.5")
	b.fails("FROM t", "does not exist")
	a.sees("RESET integer_division", "")
	a.sees("SELECT 7 / 2", "3.5")
	a.sees("DROP VIEW v", "")
	a.fails("FROM v", "does not exist")
}

func TestCancellation(t *testing.T) {
	r := start(t, server.Options{MaxRunning: 1})
	c := r.connect()
	for i, delay := range []time.Duration{0, time.Second} { // before the client has its ticket, and after
		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() {
			_, err := c.ask(ctx, endless)
			failed <- err
		}()
		r.await("running 1")
		time.Sleep(delay)
		if cancel(); <-failed == nil {
			t.Error("it succeeded")
		}
		r.await(fmt.Sprint(`statements_total{outcome="cancelled"} `, i+1), "running 0")
		c.sees("SELECT 1", "1")
	}
	client, ctx, _ := r.dial()
	info, err := client.Execute(ctx, endless)
	must(t, err)
	if result, err := client.CancelFlightInfo(ctx, &flight.CancelFlightInfoRequest{Info: info}); err != nil || result.Status != flight.CancelStatusCancelled {
		t.Errorf("got %v, %v", result, err)
	}
	r.await("running 0", "open_statements 0")
	_, err = client.DoGet(ctx, info.Endpoint[0].Ticket)
	wantCode(t, err, codes.NotFound, "cancelled")
}

func TestAClientThatGoesAwayFreesWhatItHeld(t *testing.T) {
	r := start(t, server.Options{MaxRunning: 2})
	client, ctx, cut := r.dial()
	_, err := client.ExecuteUpdate(ctx, "CREATE TEMP TABLE t AS FROM range(4_000_000)")
	must(t, err)
	var info *flight.FlightInfo
	for range 2 {
		info, err = client.Execute(ctx, "FROM t")
		must(t, err)
	}
	rows, err := client.DoGet(ctx, info.Endpoint[0].Ticket) // of which it reads only the start
	must(t, err)
	defer rows.Release()
	r.await(`statements_total{outcome="ok"} 3`)
	_, err = client.Execute(ctx, endless)
	must(t, err)
	r.await("sessions 1", "running 1", "open_statements 3")
	held, err := r.engine.MemoryUse()
	if must(t, err); held.Rows < 32_000_000 || held.Database < 32_000_000 {
		t.Errorf("it holds only %+v", held)
	}
	cut()
	r.await("sessions 0", "running 0", "open_statements 0", `memory_bytes{holder="results"} 0`)
	left, err := r.engine.MemoryUse()
	if must(t, err); left.Database > 4_000_000 {
		t.Errorf("it has left %+v", left)
	}
}

func TestWorkQueuesAndAFullQueueRefuses(t *testing.T) {
	r := start(t, server.Options{MaxRunning: 1, MaxQueued: 1})
	client, ctx, _ := r.dial()
	running, err := client.Execute(ctx, endless)
	must(t, err)
	r.await("running 1")
	waiting, err := client.Execute(ctx, "SELECT 42")
	must(t, err)
	r.await("queued 1")
	_, err = client.Execute(ctx, "SELECT 1")
	wantCode(t, err, codes.ResourceExhausted, "queue is full, with 1 running and 1 waiting")
	_, err = client.CancelFlightInfo(ctx, &flight.CancelFlightInfoRequest{Info: running})
	must(t, err)
	rows, err := client.DoGet(ctx, waiting.Endpoint[0].Ticket)
	must(t, err)
	if got, err := text(rows); got != "42" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestASessionHoldsOnlySoMuch(t *testing.T) {
	r := start(t, server.Options{})
	client, ctx, _ := r.dial()
	for range 64 {
		_, err := client.Execute(ctx, "SELECT 1")
		must(t, err)
	}
	_, err := client.Execute(ctx, "SELECT 1")
	wantCode(t, err, codes.ResourceExhausted, "64 statements")
	for range 1024 {
		_, err := client.Prepare(ctx, "SELECT 1")
		must(t, err)
	}
	_, err = client.Prepare(ctx, "SELECT 1")
	wantCode(t, err, codes.ResourceExhausted, "1024 prepared statements")
	_, err = client.CloseSession(ctx, &flight.CloseSessionRequest{})
	must(t, err)
	r.await("sessions 0", "open_statements 0")
}

func TestShutdownLetsResultsBeRead(t *testing.T) {
	r := start(t, server.Options{})
	client, ctx, _ := r.dial()
	info, err := client.Execute(ctx, byShop)
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- r.Shutdown(t.Context()) }()
	for err == nil {
		_, err = client.ExecuteUpdate(ctx, "SELECT 1")
	}
	wantCode(t, err, codes.Unavailable, "the server is stopping")
	rows, err := client.DoGet(ctx, info.Endpoint[0].Ticket)
	must(t, err)
	if got, err := text(rows); got != r.expected(byShop) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	must(t, <-stopped)
}

func TestShutdownCancelsWhatTakesTooLong(t *testing.T) {
	r := start(t, server.Options{})
	client, ctx, _ := r.dial()
	_, err := client.Execute(ctx, endless)
	must(t, err)
	soon, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := r.Shutdown(soon); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	r.await("running 0", "open_statements 0", "sessions 0")
}
