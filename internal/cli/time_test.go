package cli

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2025-03-27":                    "2025-03-27T00:00:00Z",
		"2025-03-27 14:30":              "2025-03-27T14:30:00Z",
		"2025-03-27t14:30:05z":          "2025-03-27T14:30:05Z",
		"2025-03-27 14:30:05 UTC":       "2025-03-27T14:30:05Z",
		"2025-03-27 14:30:05.123456+02": "2025-03-27T12:30:05.123456Z",
		"2025-03-27T14:30:05-05:30":     "2025-03-27T20:00:05Z",
		"2025-03-27 14:30:05 +0100":     "2025-03-27T13:30:05Z",

		"": "", "yesterday": "", "03/04/2025": "", "2025-02-30": "", "2025-03-27-14": "", "2025-03-27 14:30 CET": "", "0001-01-01": "",
	} {
		if got, err := ParseTime(text); (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q is %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"30d": 30 * day, "1h30m": 90 * time.Minute, "2 weeks": 14 * day, "1 day 12 hours": 36 * time.Hour, "1.5d": 36 * time.Hour, "250ms": time.Second / 4,
		"": 0, "30": 0, "0d": 0, "-1d": 0, "6M": 0, "1 month": 0, "1d 2": 0, "1,5d": 0, "999999w": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
}
