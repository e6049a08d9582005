package script

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestTheTimeModuleIsTheSameOnEveryMachine(t *testing.T) {
	env := Env{Task: &events.Task{Time: 1_900_000_000_000}}
	for source, want := range map[string]any{
		`time.parse_time(task.time) + 3 * 24 * time.hour`:                   "2030-03-20T17:46:40Z",
		`str(time.from_timestamp(0))`:                                       "1970-01-01 00:00:00 +0000 UTC",
		`time.parse_time(task.time).in_location("Asia/Tokyo")`:              "2030-03-18T02:46:40+09:00",
		`time.time(year=2030, month=7, day=1, location="Europe/Paris")`:     "2030-07-01T00:00:00+02:00",
		`time.parse_time("2030-01-31", "2006-01-02").format("Mon")`:         "Thu",
		`time.parse_time(task.time) > time.from_timestamp(5)`:               true,
		`str(time.parse_time(task.time) - time.from_timestamp(1899999910))`: "1m30s",
		`time.parse_duration("1h") - time.minute == time.minute * 59`:       true,
		"time = 1\nreturn time == 1":                                        true,
	} {
		got, err := compile(t, Request, source).Eval(t.Context(), env)
		if err != nil || got != want {
			t.Errorf("%s: got %v (%v), want %v", source, got, err, want)
		}
	}
	for _, source := range []string{
		`time.time(year=2030, location="Local")`,
		`time.parse_time(task.time, location="Local")`,
		`time.from_timestamp(0).in_location("Local")`,
	} {
		wantFailure(t, compile(t, Node, source).Run(t.Context(), env).Error, events.NodeError, "differs between machines")
	}
}
