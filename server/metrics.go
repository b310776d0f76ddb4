package server

import (
	"fmt"
	"net/http"
	"time"

	prometheus "github.com/VictoriaMetrics/metrics" // Prometheus's own client would add most of a millisecond to each start of dsrun

	"github.com/ducksplit/ducksplit"
)

type metrics struct {
	set                           *prometheus.Set
	seconds                       *prometheus.PrometheusHistogram
	residentRows, unauthenticated *prometheus.Counter
	sessions                      *prometheus.Gauge
}

func newMetrics(s *Server) *metrics {
	set := prometheus.NewSet()
	m := &metrics{
		set:             set,
		seconds:         set.NewPrometheusHistogramExt("ducksplit_statement_seconds", []float64{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100}),
		residentRows:    set.NewCounter("ducksplit_resident_rows_total"),
		unauthenticated: set.NewCounter("ducksplit_unauthenticated_calls_total"),
		sessions:        set.NewGauge("ducksplit_sessions", nil),
	}
	set.NewGauge("ducksplit_running", func() float64 { return float64(s.queue.running.Load()) })
	set.NewGauge("ducksplit_queued", func() float64 { return float64(s.queue.waiting.Load()) })
	set.NewGauge("ducksplit_open_statements", func() float64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		return float64(len(s.runs))
	})
	m.statements("failed") // so that each is there from the start
	for _, outcome := range outcomes {
		m.statements(outcome)
	}
	return m
}

func (m *metrics) statements(outcome string) *prometheus.Counter {
	return m.set.GetOrCreateCounter(fmt.Sprintf("ducksplit_statements_total{outcome=%q}", outcome))
}

func (m *metrics) succeeded(report ducksplit.Report, elapsed time.Duration) {
	m.seconds.Update(elapsed.Seconds())
	for _, arm := range report.Arms {
		m.set.GetOrCreateCounter(fmt.Sprintf("ducksplit_rows_total{engine=%q}", arm.Engine)).AddInt64(arm.Rows)
	}
	if report.Device != nil {
		m.residentRows.AddInt64(report.Device.ResidentRows)
	}
}

// Metrics returns a handler that gives the server's metrics in Prometheus's text format, to requests that have the token.
func (s *Server) Metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.authorises(r.Header.Get("Authorization")) {
			s.metrics.unauthenticated.Inc()
			w.Header().Set("WWW-Authenticate", `Basic realm="ducksplit"`)
			http.Error(w, "give the server's DUCKSPLIT_TOKEN as a Bearer header, or as the password", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		s.metrics.set.WritePrometheus(w)
		if use, err := s.engine.MemoryUse(); err == nil { // DuckDB may have no memory left to say
			prometheus.WriteGaugeUint64(w, "ducksplit_memory_limit_bytes", uint64(use.Limit))
			prometheus.WriteGaugeUint64(w, `ducksplit_memory_bytes{holder="duckdb"}`, uint64(use.Database))
			prometheus.WriteGaugeUint64(w, `ducksplit_memory_bytes{holder="results"}`, uint64(use.Rows))
			prometheus.WriteGaugeUint64(w, `ducksplit_memory_bytes{holder="devices"}`, uint64(use.Devices))
		}
		prometheus.WriteProcMetrics(w)
	})
}
