package script

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	_ "time/tzdata" // zones are known on a machine without zone files

	startime "go.starlark.net/lib/time"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/foldgraph/foldgraph/events"
)

const noClock = "scripts have no clock; a node has time.parse_time(task.time)"

var errLocalZone = errors.New(`the zone "Local" differs between machines; name one, such as "Europe/Paris"`)

// timeModule is Starlark's, less what differs between two runs: the clock and the machine's zone.
func timeModule() *starlarkstruct.Module {
	members := maps.Clone(startime.Module.Members)
	delete(members, "now")
	members["parse_time"] = newBuiltin("parse_time", parseTime)
	members["from_timestamp"] = inUTC(members["from_timestamp"].(*starlark.Builtin))
	members["time"] = inNamedZone(members["time"].(*starlark.Builtin))
	return &starlarkstruct.Module{Name: "time", Members: members}
}

// parseTime differs from Starlark's, which takes an offset that the machine's zone has for that zone.
func parseTime(in invocation) (starlark.Value, error) {
	text, layout, zone := "", time.RFC3339, "UTC"
	if err := in.unpack("x", &text, "format?", &layout, "location?", &zone); err != nil {
		return nil, err
	}
	if zone == "Local" {
		return nil, errLocalZone
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return nil, err
	}
	parsed, err := time.ParseInLocation(layout, text, location)
	return startime.Time(parsed), err
}

func inUTC(builtin *starlark.Builtin) *starlark.Builtin {
	return newBuiltin(builtin.Name(), func(in invocation) (starlark.Value, error) {
		made, err := in.forward(builtin)
		if err != nil {
			return nil, err
		}
		return startime.Time(time.Time(made.(startime.Time)).UTC()), nil
	})
}

func inNamedZone(builtin *starlark.Builtin) *starlark.Builtin {
	return newBuiltin(builtin.Name(), func(in invocation) (starlark.Value, error) {
		for _, pair := range in.kwargs {
			if pair[1] == starlark.String("Local") {
				return nil, errLocalZone
			}
		}
		return in.forward(builtin)
	})
}

// timeCost is that of a time's methods. It is also the one place that sees the arguments of in_location.
func timeCost(name string) cost {
	if name == "format" {
		return copies(4)
	}
	return func(m *meter, _ starlark.Value, args starlark.Tuple) error {
		if slices.Contains(args, starlark.Value(starlark.String("Local"))) {
			return errLocalZone
		}
		return m.work(zoneSteps)
	}
}

// zoneSteps is the charge for reading a zone's rules.
const zoneSteps = 1000

// refuseClock reports each time.now in a resolved body.
func refuseClock(body []syntax.Stmt) error {
	var faults resolve.ErrorList
	walk(body, func(node syntax.Node) bool {
		dot, ok := node.(*syntax.DotExpr)
		if ok && dot.Name.Name == "now" && isBuiltin("time", dot.X) {
			faults = append(faults, resolve.Error{Pos: syntax.Start(dot), Msg: "there is no time.now; " + noClock})
		}
		return true
	})
	if faults == nil {
		return nil
	}
	return faults
}

// Time runs an until script, and returns the time that it names. Its error is an [*events.Error].
func (s *Script) Time(env Env) (events.Time, error) {
	value, err := s.Eval(context.Background(), env)
	if err != nil {
		return 0, err
	}
	text, _ := value.(string)
	parsed, err := time.Parse(time.RFC3339, text)
	// Rounded up, so that no sleep ends early.
	until := events.TimeOf(parsed.Add(time.Millisecond - 1))
	if err != nil || until.Std().Year() > 9999 {
		shown, _ := events.AppendValue(nil, value) // it has been exported as JSON
		return 0, s.aboutResult(events.Errorf(events.BadValue,
			`until must return a time, or RFC 3339 text such as "2030-01-31T09:00:00Z", and it returned %.80s`, shown))
	}
	return until, nil
}
