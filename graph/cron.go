package graph

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

var (
	cronParser = cron.NewParser(
		cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

	// unreadableWord finds the word in the library's complaint about one that is not a number.
	unreadableWord = regexp.MustCompile(`^failed to parse int from (.*?): strconv`)

	weekdayNames = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}
)

// sundayAsZero rewrites the weekdays of a cron expression for the library, which knows
// Sunday only as the first day of the week: 7 becomes 0, and FRI-SUN becomes 5,6,0.
func sundayAsZero(spec string) string {
	fields := strings.Fields(spec)
	if len(fields) < 5 {
		return spec
	}
	items := strings.Split(fields[len(fields)-1], ",")
	for i, item := range items {
		if days := daysUpToSunday(item); days != nil {
			items[i] = strings.Join(days, ",")
		}
	}
	fields[len(fields)-1] = strings.Join(items, ",")
	return strings.Join(fields, " ")
}

// daysUpToSunday lists a range that ends the week with Sunday, and returns nil for any other text.
func daysUpToSunday(item string) (days []string) {
	if item == "7" {
		return []string{"0"}
	}
	span, stepText, stepped := strings.Cut(item, "/")
	from, to, _ := strings.Cut(span, "-")
	first, last := weekdayNumber(from), weekdayNumber(to)
	if last == 0 && first > 0 {
		last = 7
	}
	step := 1
	if stepped {
		step, _ = strconv.Atoi(stepText) // the library explains a bad one
	}
	if first < 0 || last != 7 || step < 1 {
		return nil
	}
	for day := first; day <= last; day += min(step, 8) {
		days = append(days, strconv.Itoa(day%7))
	}
	return days
}

// weekdayNumber returns -1 for what is neither a name nor a number.
func weekdayNumber(text string) int {
	if number, err := strconv.Atoi(text); err == nil {
		return number
	}
	return slices.Index(weekdayNames, strings.ToUpper(text))
}

// endsInYear recognises the six fields of AWS, which are minute to year. One of their days
// is always "?", and read with seconds first that falls on the hour or the month.
func endsInYear(spec string) bool {
	fields := strings.Fields(spec)
	return len(fields) == 6 && (fields[2] == "?" || fields[4] == "?")
}

// overlongStep finds a step that is longer than its field, as in "*/90 * * * *", which ticks
// every hour. The step is 0 if a valid expression has none.
func overlongStep(spec string) (step int, unit string) {
	units := []struct {
		name string
		size int
	}{{"seconds", 60}, {"minutes", 60}, {"hours", 24}, {"days", 31}, {"months", 12}, {"days", 7}}
	fields := strings.Fields(spec)
	units = units[len(units)-len(fields):]
	for i, field := range fields {
		for item := range strings.SplitSeq(field, ",") {
			_, text, _ := strings.Cut(item, "/")
			step, err := strconv.Atoi(text)
			if err == nil && step > units[i].size {
				return step, units[i].name
			}
		}
	}
	return 0, ""
}

// hasFixedTime reports whether a valid expression names both its minute and its hour.
func hasFixedTime(spec string) bool {
	fields := strings.Fields(spec)
	if len(fields) < 5 {
		return spec != "@hourly"
	}
	minute, hour := fields[len(fields)-5], fields[len(fields)-4]
	return !strings.ContainsAny(minute[:1]+hour[:1], "*?")
}

// zonedSchedule gives the ticks of a cron expression in a zone whose clocks may change, by the rules of
// Vixie cron. The library only matches readings of the clock, since it loses and doubles ticks at a change.
type zonedSchedule struct {
	readings cron.Schedule
	zone     *time.Location
	// fixedTime ticks at the change if that skips its time, and only the first time if that
	// repeats it. Other schedules tick whenever the clock shows a time that matches.
	fixedTime bool
}

// next goes through the zone's periods of one offset, from the one that holds after.
func (s zonedSchedule) next(after time.Time) time.Time {
	for within := after.In(s.zone); ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) {
			end = within.Add(24 * time.Hour) // ZoneBounds ends some leap years a day early
		}
		offset := offsetOf(within)
		shown := after.UTC().Add(offset)
		if s.fixedTime && !start.IsZero() {
			// After the clock is put back, it has already shown later times.
			before := start.Add(-time.Second)
			if latest := before.UTC().Add(offsetOf(before)); latest.After(shown) {
				shown = latest
			}
		}
		reading := s.readings.Next(shown)
		if reading.IsZero() {
			return reading
		}
		if tick := reading.Add(-offset); end.IsZero() || tick.Before(end) {
			return tick.In(s.zone)
		}
		if skipped := reading.Before(end.UTC().Add(offsetOf(end))); skipped && s.fixedTime {
			return end
		}
		after, within = end.Add(-time.Second), end
	}
}

func offsetOf(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
