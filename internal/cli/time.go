package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads an ISO 8601 date, or a time as that standard or DuckDB writes it. One without an
// offset is in UTC, so that a script means the same on every machine.
func ParseTime(text string) (time.Time, error) {
	text = strings.Replace(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), " UTC"), " ", "T", 1)
	for _, clock := range []string{"", "T15:04", "T15:04:05"} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
			// The zero time stands for none.
			if t, err := time.Parse(time.DateOnly+clock+offset, text); err == nil && !t.IsZero() && (clock != "" || offset == "") {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New("use a time such as 2025-03-27, '2025-03-27 14:30' (UTC) or 2025-03-27T14:30:00+01:00")
}

var durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]+) *`)

func durationUnit(word string) time.Duration {
	switch word {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

// ParseDuration reads a positive length of time, such as 30d, 1h30m or "2 weeks". Capitals are
// refused, since 6M may well mean months.
func ParseDuration(text string) (time.Duration, error) {
	total, rest := 0.0, strings.TrimSpace(text)
	for term := durationTerm.FindStringSubmatch(rest); term != nil && durationUnit(term[2]) > 0; term = durationTerm.FindStringSubmatch(rest) {
		number, _ := strconv.ParseFloat(term[1], 64) // one out of range is infinite
		total, rest = total+number*float64(durationUnit(term[2])), rest[len(term[0]):]
	}
	if rest != "" || total < 1 || total >= math.MaxInt64 {
		return 0, errors.New("use a positive time in s, m, h, d or w, such as 30d, 1h30m or '2 weeks'")
	}
	return time.Duration(total), nil
}

// Moment is a snapshot's number, or else a time.
type Moment struct {
	Snapshot int64
	Time     time.Time
}

// ParseMoment reads one.
func ParseMoment(text string) (*Moment, error) {
	if snapshot, err := strconv.ParseUint(text, 10, 63); err == nil {
		return &Moment{Snapshot: int64(snapshot)}, nil
	}
	at, err := ParseTime(text)
	if err != nil {
		return nil, fmt.Errorf("give a snapshot's number, or %w", err)
	}
	return &Moment{Time: at}, nil
}
