package graph

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// section is one object of a definition: the graph, a field, a node, an edge.
// Its getters report a bad value and return the default, so that reading goes
// on and every fault is found at once.
type section struct {
	*reader
	body   *item
	at     position // of its name, for a fault that is about all of it
	label  string   // names it in messages
	path   string   // names it in the source map
	strays []string // its unknown keys
}

// enter opens an object within the section and checks its keys. A value left
// empty is an empty object.
func (s section) enter(e entry, label, path string, keys []string) (inner section, ok bool) {
	inner = section{reader: s.reader, body: e.value, at: e.at, label: label, path: path}
	if e.value.absent() {
		return inner, true
	}
	if e.value.shape != objectShape {
		inner.fault(e.value.at, "want an object with keys such as %s, got %s", oneOf(keys[:min(len(keys), 3)]), e.value)
		return inner, false
	}
	for _, e := range e.value.entries {
		if !slices.Contains(keys, e.key) {
			inner.strays = append(inner.strays, e.key)
			inner.fault(e.at, "unknown key %q%s", e.key, s.hint(e.key, keys))
		}
	}
	return inner, true
}

// option opens the object under a key.
func (s section) option(key string, keys []string) (inner section, ok bool) {
	return s.enter(s.body.entry(key), s.label+": "+key, s.path+"/"+key, keys)
}

func (s section) report(at position, format string, args ...any) Fault {
	f := at.fault(s.file, format, args...)
	if s.label != "" {
		f.Message = s.label + ": " + f.Message
	}
	f.Message = s.within + f.Message
	return f
}

// fault reports what no definition may hold.
func (s section) fault(at position, format string, args ...any) {
	s.faults = append(s.faults, s.report(at, format, args...))
}

// lint reports a fault only in a new definition. A stored one is not held to it, so that
// a stricter release still opens every log.
func (s section) lint(at position, format string, args ...any) {
	if !s.stored {
		s.fault(at, format, args...)
	}
}

// refuseEmpty is for a safeguard, whose key must not be taken as left out when it has no value.
func (s section) refuseEmpty(key, fix string) {
	if it := s.body.get(key); it != nil && it.absent() {
		s.lint(s.body.entry(key).at, "%q is empty; %s", key, fix)
	}
}

// valueAt is where a key's value is, or the section if it has none.
func (s section) valueAt(key string) position {
	if it := s.body.get(key); it != nil {
		return it.at
	}
	return s.at
}

// misspelt reports whether the section has a key that was meant as one of
// these. That is one fault, not also a missing key.
func (s section) misspelt(keys ...string) bool {
	return slices.ContainsFunc(s.strays, func(stray string) bool { return phrase.Suggest(stray, keys) != "" })
}

func (s section) require(key, fix string) bool {
	present := s.body.has(key)
	if !present && !s.misspelt(key) {
		s.fault(s.at, "%q is missing; %s", key, fix)
	}
	return present
}

// refuse reports each of the keys that is present.
func (s section) refuse(why string, keys ...string) {
	for _, key := range keys {
		if s.body.has(key) {
			s.lint(s.body.entry(key).at, "%q %s", key, why)
		}
	}
}

func (s section) textOf(it *item, key string) (string, bool) {
	if _, isGraph := it.scalar.(*Graph); it.absent() || it.shape != scalarShape || isGraph {
		s.fault(it.at, "%s: want text, got %s", key, it)
		return "", false
	}
	return it.text, true
}

func (s section) text(key string) string {
	if !s.body.has(key) {
		return ""
	}
	text, _ := s.textOf(s.body.get(key), key)
	return text
}

// prose reads a description, for which a | block and a string are the same.
func (s section) prose(key string) string { return strings.TrimRightFunc(s.text(key), isBlank) }

// name reads text that must pass a check, which says what is wrong with it.
func (s section) name(key string, check func(string) error) string {
	it := s.body.get(key)
	if it.absent() {
		return ""
	}
	text, ok := s.textOf(it, key)
	if err := check(text); ok && err != nil {
		s.lint(it.at, "%s %.80q %v", key, text, err)
	}
	return text
}

// choice reads one of a few words, of which the first is the default.
func choice[T ~string](s section, key string, words []T) T {
	if !s.body.has(key) {
		return words[0]
	}
	text, ok := s.textOf(s.body.get(key), key)
	if slices.Contains(words, T(text)) {
		return T(text)
	}
	if ok {
		s.fault(s.valueAt(key), "unknown %s %q%s", key, text, s.hint(text, stringsOf(words)))
	}
	return words[0]
}

func (s section) flag(key string) bool {
	it := s.body.get(key)
	if it.absent() {
		return false
	}
	on, ok := it.scalar.(bool)
	if !ok {
		s.fault(it.at, "%s: want true or false, got %s", key, it)
	}
	return on
}

func (s section) integerOf(it *item, key string, least, most int) (int, bool) {
	n, ok := it.scalar.(int64)
	if f, isFloat := it.scalar.(float64); isFloat && f == math.Trunc(f) && math.Abs(f) <= math.MaxInt32 {
		n, ok = int64(f), true
	}
	if !ok || n < int64(least) || n > int64(most) {
		s.fault(it.at, "%s: want a whole number from %d to %d, got %s", key, least, most, it)
		return 0, false
	}
	return int(n), true
}

// count reads a whole number that is at least 1.
func (s section) count(key string, otherwise int) int {
	if s.body.has(key) {
		if n, ok := s.integerOf(s.body.get(key), key, 1, math.MaxInt32); ok {
			return n
		}
	}
	return otherwise
}

func (s section) duration(key string, otherwise time.Duration) time.Duration {
	it := s.body.get(key)
	if it.absent() {
		return otherwise
	}
	d, ok := clock.ParseDuration(it.text)
	if !ok {
		s.fault(it.at, "%s: want %s, got %s", key, clock.DurationSyntax, it)
		return otherwise
	}
	return d
}

// entries reads an object whose keys are the user's own names.
func (s section) entries(key, example string) []entry {
	it := s.body.get(key)
	if it.absent() {
		return nil
	}
	if it.shape != objectShape {
		s.fault(it.at, "%s: want an object such as %s, got %s", key, example, it)
	}
	return it.entries
}

// each opens every object of a list. They are numbered from 1 in messages.
func (s section) each(key, noun string, keys []string, read func(section)) {
	it := s.body.get(key)
	if it.absent() {
		return
	}
	if it.shape != listShape {
		s.fault(it.at, "%s: want a list, got %s; start each %s with a dash", key, it, noun)
	}
	for i, element := range it.items {
		label := fmt.Sprintf("%s %d", noun, i+1)
		if name := element.get("name"); name != nil && name.text != "" {
			label = fmt.Sprintf("%s %q", noun, name.text)
		}
		if inner, ok := s.enter(entry{at: element.at, value: element}, label, "", keys); ok {
			read(inner)
		}
	}
}

// set reads one name or a list of them, sorted and each once. It is nil if the
// key is absent.
func (s section) set(key string, read func(it *item, key string) (string, bool)) []string {
	if !s.body.has(key) {
		return nil
	}
	names := []string{}
	for _, it := range s.body.get(key).each() {
		if name, ok := read(it, key); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func stringsOf[T ~string](words []T) []string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = string(word)
	}
	return out
}
