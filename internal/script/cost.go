package script

import (
	"cmp"
	"math/bits"
	"strings"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

// callee charges for a call, and returns what to call in place of fn.
func (r *run) callee(fn starlark.Value) (starlark.Value, error) {
	if r.thread.CallStackDepth() > maxCallDepth {
		return nil, errCallDepth
	}
	if builtin, ok := fn.(*starlark.Builtin); ok {
		template, isText := builtin.Receiver().(starlark.String)
		if isText && builtin.Name() == "format" && !r.script.format1 {
			builtin = formatMethod.BindReceiver(template)
		}
		if charge := costOf(builtin); charge != nil {
			fn = &metered{builtin, &r.meter, charge}
		}
	}
	return fn, r.work(callSteps)
}

// A cost charges for a built-in before it runs. It leaves arguments of the wrong
// type for the built-in to refuse.
type cost func(m *meter, receiver starlark.Value, args starlark.Tuple) error

type metered struct {
	*starlark.Builtin
	meter  *meter
	charge cost
}

// CallInternal implements [starlark.Callable].
func (b *metered) CallInternal(
	thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	all := args[:len(args):len(args)]
	for _, pair := range kwargs {
		all = append(all, pair[1])
	}
	if err := cmp.Or(b.meter.work(callSteps), b.charge(b.meter, b.Receiver(), all)); err != nil {
		return nil, err
	}
	return b.Builtin.CallInternal(thread, args, kwargs)
}

func costOf(builtin *starlark.Builtin) cost {
	switch builtin.Receiver().(type) {
	case nil:
		return functionCost(builtin.Name())
	case starlark.String:
		return stringCost(builtin.Name())
	case startime.Time:
		return timeCost(builtin.Name())
	}
	return collectionCost(builtin.Name())
}

func functionCost(name string) cost {
	switch name {
	case "list", "tuple", "reversed", "bytes":
		return copies(itemBytes)
	case "enumerate", "zip":
		return pairs
	case "dict", "set":
		return copies(2 * entryBytes)
	case "sorted":
		return sorts
	case "all", "any", "max", "min", "sum":
		return scans
	case "int":
		return parsesInteger
	case "float", "hash":
		return parses
	case "str", "repr", "format", "print", "fail", "json.encode", "json.encode_indent":
		return prints
	}
	return nil
}

func stringCost(name string) cost {
	switch name {
	case "join":
		return joins
	case "replace":
		return replaces
	case "format":
		return formats
	case "split", "rsplit", "splitlines":
		return splits
	case "codepoints", "codepoint_ords":
		return copiesReceiver(itemBytes + boxBytes)
	case "lower", "upper", "title", "capitalize":
		return copiesReceiver(4)
	case "count", "find", "rfind", "index", "rindex", "partition", "rpartition",
		"isalnum", "isalpha", "isdigit", "islower", "isspace", "istitle", "isupper":
		return searches
	}
	return nil
}

func collectionCost(name string) cost {
	switch name {
	case "append":
		return appends
	case "add", "setdefault":
		return addsEntry
	case "extend":
		return copies(2 * itemBytes)
	case "update":
		return copies(2 * entryBytes)
	case "index", "remove":
		return searches
	case "insert":
		return shifts
	case "keys", "values":
		return copiesReceiver(itemBytes)
	case "items":
		return copiesReceiver(4 * itemBytes)
	case "union", "difference", "intersection", "symmetric_difference", "issubset", "issuperset":
		return combines
	}
	return nil
}

func totalLength(args starlark.Tuple) (n int64) {
	for _, arg := range args {
		n += min(length(arg), 1<<40)
	}
	return n
}

func copies(bytesEach int64) cost {
	return func(m *meter, _ starlark.Value, args starlark.Tuple) error {
		return m.allocate(times(bytesEach, totalLength(args)+2))
	}
}

func copiesReceiver(bytesEach int64) cost {
	return func(m *meter, receiver starlark.Value, _ starlark.Tuple) error {
		return m.allocate(times(bytesEach, length(receiver)))
	}
}

func appends(m *meter, _ starlark.Value, _ starlark.Tuple) error { return m.allocate(2 * itemBytes) }

func addsEntry(m *meter, _ starlark.Value, _ starlark.Tuple) error { return m.chargeEntry() }

func searches(m *meter, receiver starlark.Value, _ starlark.Tuple) error {
	return m.work(searchSteps(receiver))
}

func shifts(m *meter, receiver starlark.Value, _ starlark.Tuple) error {
	return m.work(length(receiver) / 8)
}

func combines(m *meter, receiver starlark.Value, args starlark.Tuple) error {
	return m.allocate(times(2*entryBytes, length(receiver)+totalLength(args)+2))
}

func scans(m *meter, _ starlark.Value, args starlark.Tuple) error {
	return m.work(3 * totalLength(args))
}

// pairs charges for as many tuples as the shortest argument has items.
func pairs(m *meter, _ starlark.Value, args starlark.Tuple) error {
	rows := int64(-1)
	for _, arg := range args {
		if n := int64(starlark.Len(arg)); n >= 0 && (rows < 0 || n < rows) {
			rows = n
		}
	}
	return m.allocate(times(rows, int64(len(args)+4)*itemBytes))
}

func sorts(m *meter, _ starlark.Value, args starlark.Tuple) error {
	n := totalLength(args)
	return cmp.Or(m.allocate(times(n, 2*itemBytes)), m.work(times(n, 3*int64(bits.Len64(uint64(n))))))
}

func parses(m *meter, _ starlark.Value, args starlark.Tuple) error {
	return m.work(totalLength(args) / 4)
}

func parsesInteger(m *meter, _ starlark.Value, args starlark.Tuple) error {
	digits := totalLength(args)
	return m.work(times(digits, digits) >> 13)
}

func prints(m *meter, _ starlark.Value, args starlark.Tuple) error {
	for _, arg := range args {
		if err := m.print(arg); err != nil {
			return err
		}
	}
	return nil
}

func text(args starlark.Tuple, i int) string {
	if i >= len(args) {
		return ""
	}
	s, _ := args[i].(starlark.String)
	return string(s)
}

func joins(m *meter, separator starlark.Value, args starlark.Tuple) error {
	if len(args) == 0 {
		return nil
	}
	parts, ok := args[0].(starlark.Iterable)
	if !ok {
		return nil
	}
	var bytes int64
	for part := range starlark.Elements(parts) {
		if _, ok := part.(starlark.String); !ok {
			break
		}
		bytes += length(part) + length(separator) + itemBytes
	}
	return m.allocate(bytes)
}

func replaces(m *meter, receiver starlark.Value, args starlark.Tuple) error {
	s := string(receiver.(starlark.String))
	count := int64(strings.Count(s, text(args, 0)))
	if len(args) > 2 {
		if limit, err := starlark.AsInt32(args[2]); err == nil && limit >= 0 {
			count = min(count, int64(limit))
		}
	}
	return cmp.Or(m.allocate(int64(len(s))+times(count, int64(len(text(args, 1))))), m.work(count))
}

func splits(m *meter, receiver starlark.Value, args starlark.Tuple) error {
	s := string(receiver.(starlark.String))
	count := strings.Count(s, " ") + strings.Count(s, "\n") + strings.Count(s, "\t")
	if separator := text(args, 0); separator != "" {
		count = strings.Count(s, separator)
	}
	return cmp.Or(m.allocate(int64(count+1)*(itemBytes+boxBytes)), m.work(int64(len(s))/bytesPerStep))
}

// formats assumes that any fields beyond one for each argument repeat the longest.
func formats(m *meter, receiver starlark.Value, args starlark.Tuple) error {
	var total, longest int64
	for _, arg := range args {
		size, err := m.traverse(arg, 0)
		if err != nil {
			return err
		}
		total, longest = total+size, max(longest, size)
	}
	format := string(receiver.(starlark.String))
	repeats := strings.Count(format, "{") - 2*strings.Count(format, "{{") - len(args)
	return m.allocate(int64(len(format)) + total + times(int64(repeats), longest))
}
