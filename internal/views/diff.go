package views

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
)

// Op is a kind of change.
type Op string

// The kinds of change. Those of a list's items hold a list.
const (
	Added    Op = "added"    // a field or a key, with To
	Removed  Op = "removed"  // a field or a key, with From
	Changed  Op = "changed"  // From became To
	Appended Op = "appended" // the items To, at the end
	Inserted Op = "inserted" // the items To, at Path
	Dropped  Op = "dropped"  // the items From, at Path
	Merged   Op = "merged"   // the keys or messages To; only [Changes] gives it
)

// Change is one difference between two states.
type Change struct {
	Field string          `json:"field"`
	Path  string          `json:"path"` // such as order.items[2].price
	Op    Op              `json:"op"`
	From  events.Optional `json:"from,omitzero"`
	To    events.Optional `json:"to,omitzero"`
}

// LastStep stands for a thread's last step in a [Point].
const LastStep = math.MinInt

// Point is a step of a thread.
type Point struct {
	Thread string
	Step   int
}

// Side is one of the checkpoints that were compared.
type Side struct {
	Thread string   `json:"thread"`
	Step   int      `json:"step"`
	Next   []string `json:"next"`
}

// Diff is what turns one checkpoint into another.
type Diff struct {
	From    Side     `json:"from"`
	To      Side     `json:"to"`
	Changes []Change `json:"changes"`
}

// Diff compares two checkpoints, of one thread or of two.
func (l *Log) Diff(ctx context.Context, from, to Point) (*Diff, error) {
	fromSide, before, err := l.stateAt(ctx, from)
	if err != nil {
		return nil, err
	}
	toSide, after, err := l.stateAt(ctx, to)
	if err != nil {
		return nil, err
	}
	return &Diff{From: fromSide, To: toSide, Changes: Compare(before, after)}, nil
}

func (l *Log) stateAt(ctx context.Context, point Point) (Side, events.State, error) {
	if point.Step == LastStep {
		header, err := l.reader.Header(ctx, point.Thread)
		if err != nil {
			return Side{}, nil, err
		}
		point.Step = header.Step
	}
	past, err := l.reader.At(ctx, point.Thread, point.Step)
	if err != nil {
		return Side{}, nil, err
	}
	c := past.Checkpoint()
	return Side{Thread: point.Thread, Step: point.Step, Next: NodesOf(c.Record.Next)}, c.State(), nil
}

// Compare is [Log.Diff] for a caller that has both states.
func Compare(from, to events.State) []Change {
	changes := []Change{}
	for _, name := range namesOfBoth(from, to) {
		changes = append(changes, CompareField(name, valueOf(from, name), valueOf(to, name))...)
	}
	return changes
}

func namesOfBoth(a, b events.State) []string {
	names := slices.Concat(a.Names(), b.Names())
	slices.Sort(names)
	return slices.Compact(names)
}

// CompareField is [Compare] for one field.
func CompareField(name string, from, to events.Optional) []Change {
	c := comparison{field: name}
	c.values(name, from, to)
	return c.changes
}

// comparison gathers the changes within one field.
type comparison struct {
	field   string
	changes []Change
}

func (c *comparison) add(path string, op Op, from, to events.Optional) {
	c.changes = append(c.changes, Change{c.field, path, op, from, to})
}

func (c *comparison) values(path string, from, to events.Optional) {
	oldObject, wasObject := from.Value.(map[string]any)
	newObject, isObject := to.Value.(map[string]any)
	oldList, wasList := from.Value.([]any)
	newList, isList := to.Value.([]any)
	switch {
	case from.Present == to.Present && events.Equal(from.Value, to.Value):
	case !from.Present:
		c.add(path, Added, from, to)
	case !to.Present:
		c.add(path, Removed, from, to)
	case wasObject && isObject:
		a, b := events.Object(oldObject), events.Object(newObject)
		for _, key := range namesOfBoth(a, b) {
			c.values(keyPath(path, key), valueOf(a, key), valueOf(b, key))
		}
	case wasList && isList:
		c.lists(path, oldList, newList)
	default:
		c.add(path, Changed, from, to)
	}
}

// lists compares what lies between the items that both begin and end with.
func (c *comparison) lists(path string, from, to []any) {
	start, tail := 0, 0
	for start < min(len(from), len(to)) && events.Equal(from[start], to[start]) {
		start++
	}
	for tail < min(len(from), len(to))-start && events.Equal(from[len(from)-1-tail], to[len(to)-1-tail]) {
		tail++
	}
	gone, came := from[start:len(from)-tail], to[start:len(to)-tail]
	if len(gone) == len(came) {
		for i := range gone {
			c.values(indexPath(path, start+i), events.Some(gone[i]), events.Some(came[i]))
		}
		return
	}
	if len(gone) > 0 {
		c.add(indexPath(path, start), Dropped, events.Some(gone), events.Optional{})
	}
	switch {
	case len(came) == 0:
	case tail == 0:
		c.add(path, Appended, events.Optional{}, events.Some(came))
	default:
		c.add(indexPath(path, start), Inserted, events.Optional{}, events.Some(came))
	}
}

var plainKey = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

func keyPath(path, key string) string {
	if plainKey.MatchString(key) {
		return path + "." + key
	}
	return path + "[" + strconv.Quote(key) + "]"
}

func indexPath(path string, at int) string { return path + "[" + strconv.Itoa(at) + "]" }
