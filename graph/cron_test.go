package graph_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/graph"
)

func scheduled(cron, zone string) (*graph.Graph, error) {
	const text = "{name: g, nodes: {a: {script: None}}, edges: [{from: START, to: a}], triggers: [{name: t, cron: %q, timezone: %s}]}"
	return graph.Parse("g.yaml", fmt.Appendf(nil, text, cron, zone))
}

func nextOf(t *testing.T, cron, zone string) func(time.Time) time.Time {
	t.Helper()
	g, err := scheduled(cron, zone)
	if err != nil {
		t.Fatal(err)
	}
	return g.Triggers[0].Next
}

// The clocks of these change at 02:00, at midnight, by half an hour, by two hours, and never.
var zones = []string{"Europe/Paris", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll", "Asia/Kolkata"}

// The expected ticks come from watching the clock, a quarter of an hour at a time, as a cron daemon would.
func TestSchedulesOverAYearOfDays(t *testing.T) {
	const quarter = 15 * time.Minute
	at := func(hour, minute int) func(time.Time) bool {
		return func(clock time.Time) bool { return clock.Hour() == hour && clock.Minute() == minute }
	}
	for _, c := range []struct {
		cron    string
		daily   bool // at a fixed time
		matches func(clock time.Time) bool
	}{
		{"@daily", true, at(0, 0)}, {"30 0 * * *", true, at(0, 30)}, {"45 1 * * *", true, at(1, 45)},
		{"0 2 * * *", true, at(2, 0)}, {"0 15 2 * * *", true, at(2, 15)}, {"30 2 * * *", true, at(2, 30)},
		{"0 3 * * *", true, at(3, 0)}, {"0 9 * * *", true, at(9, 0)}, {"30 23 * * *", true, at(23, 30)},
		{"@hourly", false, func(clock time.Time) bool { return clock.Minute() == 0 }},
		{"*/30 1-2 * * *", false, func(clock time.Time) bool { return clock.Minute()%30 == 0 && (clock.Hour() == 1 || clock.Hour() == 2) }},
	} {
		for _, name := range zones {
			next := nextOf(t, c.cron, name)
			zone, _ := time.LoadLocation(name)
			clockAt := func(instant time.Time) time.Time {
				_, offset := instant.In(zone).Zone()
				return instant.UTC().Add(time.Duration(offset) * time.Second)
			}
			for _, year := range []int{2027, 2040} { // the second is a leap year, past the zones' tables
				now := time.Date(year, 1, 2, 12, 0, 0, 0, zone)
				end := now.AddDate(1, 0, 0)
				tick, latest, days := next(now), clockAt(now), map[string]int{}
				for now = now.Add(quarter); now.Before(end); now = now.Add(quarter) {
					due := !c.daily && c.matches(clockAt(now))
					for c.daily && latest.Before(clockAt(now)) {
						latest = latest.Add(quarter)
						due = due || c.matches(latest)
					}
					if due != tick.Equal(now) {
						t.Fatalf("%s in %s: at %v due is %v, and the next tick is %v", c.cron, name, now, due, tick)
					}
					if due {
						days[tick.Format(time.DateOnly)]++
						tick = next(now)
					} else if nearChange := clockAt(now.Add(3*time.Hour)).Sub(clockAt(now.Add(-3*time.Hour))) != 6*time.Hour; nearChange && !next(now).Equal(tick) {
						t.Fatalf("%s in %s: a service that starts at %v ticks at %v, and the others at %v", c.cron, name, now, next(now), tick)
					}
				}
				if want := time.Date(year, 12, 31, 0, 0, 0, 0, time.UTC).YearDay(); c.daily && len(days) != want {
					t.Errorf("%s in %s ticks on %d days of %d", c.cron, name, len(days), want)
				}
			}
		}
	}
}

func TestSundayEndsTheWeekToo(t *testing.T) {
	for weekdays, want := range map[string]string{
		"7": "Sun", "0": "Sun", "sun-sun": "Sun", "6,7": "Sat Sun", "5-7": "Fri Sat Sun", "Sat-Sun": "Sat Sun", "1-7/3": "Mon Thu Sun",
		"MON-SUN": "Mon Tue Wed Thu Fri Sat Sun", "0-7": "Mon Tue Wed Thu Fri Sat Sun", "2-7/2": "Tue Thu Sat", "SUN-TUE": "Mon Tue Sun",
	} {
		next, monday := nextOf(t, "0 9 * * "+weekdays, "UTC"), time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
		var days []string
		for tick := next(monday); tick.Before(monday.AddDate(0, 0, 7)); tick = next(tick) {
			days = append(days, tick.Format("Mon"))
		}
		if got := strings.Join(days, " "); got != want {
			t.Errorf("%s ticks on %s", weekdays, got)
		}
	}
	for _, weekdays := range []string{"8", "9-7", "1-7/0", "x-7"} {
		if _, err := scheduled("0 9 * * "+weekdays, "UTC"); err == nil {
			t.Errorf("%s is accepted", weekdays)
		}
	}
}

func TestScheduleThatEndsInAYearIsRefused(t *testing.T) {
	for _, cron := range []string{"0 9 * * ? *", "0 9 ? * MON-FRI *", "0/5 * ? * 2 *", "0 9 1 * ? 2030"} {
		if _, err := scheduled(cron, "UTC"); err == nil || !strings.Contains(err.Error(), "drop the year") {
			t.Errorf("%s: %v", cron, err)
		}
	}
	g, err := scheduled("0 0 9 * * ?", "UTC") // seconds first, as in Quartz
	if err != nil {
		t.Fatal(err)
	}
	stored := strings.Replace(string(g.Encode()), "0 0 9 * * ?", "0 9 * * ? *", 1)
	if _, err := graph.Decode([]byte(stored)); err != nil {
		t.Errorf("a stored one no longer opens: %v", err)
	}
}
