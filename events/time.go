package events

import (
	"fmt"
	"time"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

// Time is an instant in milliseconds since 1970; zero means none. In JSON it is
// RFC 3339 in UTC, of fixed width, so that times sort as text.
type Time int64

// TimeOf rounds t down to a millisecond.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// Std returns the instant as a [time.Time] in UTC.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add returns the instant d later, rounded up so that no wait ends early.
func (t Time) Add(d time.Duration) Time {
	if d%time.Millisecond > 0 {
		t++
	}
	return t + Time(d.Milliseconds())
}

func (t Time) String() string { return t.Std().Format(timeLayout) }

// MarshalText writes the instant in RFC 3339.
func (t Time) MarshalText() ([]byte, error) {
	return t.Std().AppendFormat(make([]byte, 0, len(timeLayout)), timeLayout), nil
}

// UnmarshalText reads RFC 3339.
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	if err := parsed.UnmarshalText(text); err != nil {
		return fmt.Errorf("%q is not an RFC 3339 time, such as 2030-01-31T09:00:00Z", text)
	}
	*t = TimeOf(parsed)
	return nil
}
