package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a schedule means the same on a machine without zone files

	"github.com/robfig/cron/v3"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/script"
)

const defaultTimezone = "UTC"

var (
	triggerKeys = []string{
		"name", "stream", "cron", "subject", "deliver", "timezone",
		"thread", "input", "context", "if_exists", "signal", "value", "cancel",
	}
	deliveries = []string{"new", "all"}
	ifExists   = []string{"wait", "skip"}
)

func (s section) readTrigger() {
	s.require("name", "a trigger keeps its position under its name")
	t := &Trigger{Name: s.name("name", checkName)}
	s.path = "triggers/" + t.Name
	sameName := func(other *Trigger) bool { return other.Name == t.Name }
	if t.Name != "" && slices.ContainsFunc(s.graph.Triggers, sameName) {
		s.fault(s.valueAt("name"), "another trigger has this name; each needs its own")
	}
	switch {
	case s.body.has("stream"):
		s.refuse("belongs to a schedule, but this trigger reads a stream; make two triggers", "cron", "timezone")
		t.Stream, t.Subject = s.name("stream", checkNATSName), s.name("subject", checkSubject)
		t.DeliverAll = choice(s, "deliver", deliveries) == "all"
	case s.body.has("cron"):
		s.refuse("belongs to a stream, but this trigger is a schedule", "subject", "deliver")
		s.readSchedule(t)
	case !s.misspelt("stream", "cron"):
		s.fault(s.at, "it has no source; give it a stream to read, or a cron schedule")
	}
	s.readAction(t)
	s.graph.Triggers = append(s.graph.Triggers, t)
}

func (s section) readAction(t *Trigger) {
	t.Signal, t.Cancel = s.name("signal", checkName), s.flag("cancel")
	t.SkipIfExists = choice(s, "if_exists", ifExists) == "skip"
	signals := s.body.has("signal")
	if signals && t.Cancel {
		s.refuse("and signal exclude each other; make two triggers", "cancel")
	}
	if signals || t.Cancel {
		s.require("thread", "a script over message must say which thread to signal or cancel")
		s.refuse("belongs to a trigger that starts a run, not one that signals or cancels",
			"input", "context", "if_exists")
	}
	if !signals && !s.misspelt("signal") {
		s.refuse("is what a signal carries; add signal: NAME, or use input to start a run", "value")
	}
	optional := func(key string) *Script {
		if !s.body.has(key) {
			return nil
		}
		return s.compile(key, script.Trigger)
	}
	t.Thread, t.Input, t.Context = optional("thread"), optional("input"), optional("context")
	if s.body.get("value") != nil {
		t.Value = s.compile("value", script.Trigger)
	}
}

func (s section) readSchedule(t *Trigger) {
	t.Cron = strings.Join(strings.Fields(s.text("cron")), " ")
	t.Timezone = cmp.Or(s.text("timezone"), defaultTimezone)
	zone, err := time.LoadLocation(t.Timezone)
	if err != nil || zone == time.Local {
		s.fault(s.valueAt("timezone"), "unknown timezone %q; use a name such as UTC or Europe/Paris", t.Timezone)
		zone = time.UTC
	}
	at := s.valueAt("cron")
	if strings.Contains(t.Cron, "=") {
		s.fault(at, "cron %q cannot set a zone; use the key timezone", t.Cron)
		return
	}
	spec := t.Cron
	text, periodic := strings.CutPrefix(spec, "@every ")
	period, readable := clock.ParseDuration(text)
	if periodic && !readable {
		s.fault(at, "cron %q: after @every, want %s", t.Cron, clock.DurationSyntax)
		return
	} else if periodic {
		spec = "@every " + period.String() // the library knows no days
	}
	if endsInYear(spec) && !s.stored { // a stored one keeps the meaning that it had
		s.fault(at, `cron %q is written as for AWS, but six fields here start with seconds; drop the year, `+
			`and name the weekdays, as in "0 9 * * MON-FRI"`, t.Cron)
		return
	}
	schedule, err := cronParser.Parse(sundayAsZero(spec))
	if err != nil {
		if word := unreadableWord.FindStringSubmatch(err.Error()); word != nil {
			err = fmt.Errorf("%q is not a number or a name that fits there, and L, W and # are not supported", word[1])
		}
		s.fault(at, `cron %q: %v; write minute, hour, day, month and weekday, as in "0 9 * * MON-FRI"`, t.Cron, err)
		return
	}
	if step, unit := overlongStep(spec); step != 0 {
		s.lint(at, `cron %q would not tick every %d %s, since a step starts again at the end of its field; `+
			`write a period, as in "@every 90m"`, t.Cron, step, unit)
	}
	t.Next = zonedSchedule{readings: schedule, zone: zone, fixedTime: hasFixedTime(spec)}.next
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		// Ticks fall on multiples of the period, so that every instance agrees on them.
		t.Next = func(after time.Time) time.Time { return after.Truncate(every.Delay).Add(every.Delay).In(zone) }
		if period != every.Delay {
			s.lint(at, "cron %q: the period must be a whole number of seconds, at least 1s", t.Cron)
		}
	}
	if leapYear := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC); t.Next(leapYear).IsZero() {
		s.lint(at, "cron %q never ticks; check its day and month", t.Cron)
	}
}
