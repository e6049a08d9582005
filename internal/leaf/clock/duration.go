package clock

import (
	"errors"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// DurationSyntax says in a message what [ParseDuration] reads.
const DurationSyntax = "a duration with a unit, such as 500ms, 30s, 1h30m, 7d or 2w"

var durationParts = regexp.MustCompile(`^\+?(?:([0-9.]+)w)?(?:([0-9.]+)d)?([0-9.].*)?$`)

// ParseDuration reads optional weeks, optional days, and then Go's syntax. No
// duration is negative. Graph files, scripts, flags and both APIs all use it.
func ParseDuration(text string) (total time.Duration, ok bool) {
	parts := durationParts.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	for i, part := range []struct {
		unit  string
		times time.Duration
	}{{"h", 7 * 24}, {"h", 24}, {"", 1}} {
		if parts[i+1] == "" {
			continue
		}
		d, err := time.ParseDuration(parts[i+1] + part.unit)
		if err != nil || d > (math.MaxInt64-total)/part.times {
			return 0, false
		}
		total, ok = total+d*part.times, true
	}
	return total, ok
}

// DurationOf reads a JSON value: a text for [ParseDuration], or a number of seconds.
func DurationOf(value any) (time.Duration, error) {
	seconds := math.NaN()
	switch value := value.(type) {
	case string:
		if d, ok := ParseDuration(value); ok {
			return d, nil
		}
	case int64:
		seconds = float64(value)
	case float64:
		seconds = value
	}
	if seconds >= 0 && seconds < math.MaxInt64/float64(time.Second) {
		return time.Duration(math.Ceil(seconds * float64(time.Second))), nil
	}
	return 0, errors.New("want seconds from 0, or " + DurationSyntax)
}

// RetryAfter reads the header Retry-After, seconds or a date, as a wait of up to most.
// It returns 0 for any other text.
func RetryAfter(header string, most time.Duration) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, most.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(date), 0), most)
	}
	return 0
}
