package main

import (
	"fmt"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	briefBytes = 100 // of a value in a line among many
	longBytes  = 400 // of a value that was asked about
	mostListed = 10
)

func stamp(t events.Time) string { return t.Std().Format("2006-01-02 15:04:05") }

func short[T ~string](digest T) string { return string(digest[:min(len(digest), 12)]) }

// preview writes a value as JSON, cut near so many bytes. It does not look at the rest.
func preview(v any, most int) string {
	text, whole := appendPreview(nil, v, most)
	if whole {
		return string(text)
	}
	switch v := v.(type) {
	case []any:
		return fmt.Sprintf("%s… (%s)", text, cli.Plural(len(v), "item"))
	case map[string]any:
		return fmt.Sprintf("%s… (%s)", text, cli.Plural(len(v), "key"))
	}
	return fmt.Sprintf("%s… (%s)", text, cli.Plural(events.JSONSize(v), "byte"))
}

func appendPreview(text []byte, v any, most int) (_ []byte, whole bool) {
	if len(text) >= most {
		return text, false
	}
	switch v := v.(type) {
	case []any:
		text = append(text, '[')
		for i, item := range v {
			if i > 0 {
				text = append(text, ", "...)
			}
			text, whole = appendPreview(text, item, most)
			if !whole {
				return text, false
			}
		}
		return append(text, ']'), true
	case map[string]any:
		return appendObjectPreview(text, v, most)
	case string:
		if kept := phrase.Prefix(v, max(most-len(text), 20)); kept != v {
			text, _ = events.AppendValue(text, kept)
			return text[:len(text)-1], false
		}
	}
	start := len(text)
	text, _ = events.AppendValue(text, v) // stored values always encode
	if _, isText := v.(string); !isText && len(text)-start > most {
		return text[:start+most], false
	}
	return text, true
}

func appendObjectPreview(text []byte, object events.Object, most int) (_ []byte, whole bool) {
	text = append(text, '{')
	for i, key := range object.Names() {
		if i > 0 {
			text = append(text, ", "...)
		}
		text, whole = appendPreview(text, key, most)
		if whole {
			text, whole = appendPreview(append(text, ": "...), object[key], max(most, len(text)+3))
		}
		if !whole {
			return text, false
		}
	}
	return append(text, '}'), true
}

func abridge(text string, most int) string {
	if kept := phrase.Prefix(text, most); kept != text {
		return kept + "…"
	}
	return text
}

func previewOptional(v events.Optional, most int) string {
	if !v.Present {
		return "(absent)"
	}
	return preview(v.Value, most)
}

func describeChange(c views.Change, most int) string {
	switch c.Op {
	case views.Added:
		return fmt.Sprintf("%s = %s", c.Path, preview(c.To.Value, most))
	case views.Removed:
		return fmt.Sprintf("%s is gone; it was %s", c.Path, preview(c.From.Value, most))
	case views.Appended, views.Merged:
		return fmt.Sprintf("%s += %s", c.Path, preview(c.To.Value, most))
	case views.Inserted:
		return fmt.Sprintf("%s gains %s", c.Path, preview(c.To.Value, most))
	case views.Dropped:
		return fmt.Sprintf("%s loses %s", c.Path, preview(c.From.Value, most))
	}
	return fmt.Sprintf("%s: %s → %s", c.Path, preview(c.From.Value, most*2/3), preview(c.To.Value, most))
}

// describeTasks gives "worker ×3, aggregate", or "END" for none.
func describeTasks(tallies []views.Tally) string {
	if len(tallies) == 0 {
		return "END"
	}
	words := make([]string, len(tallies))
	for i, t := range tallies {
		words[i] = t.Node
		if t.Tasks > 1 {
			words[i] = fmt.Sprintf("%s ×%d", t.Node, t.Tasks)
		}
	}
	return strings.Join(words, ", ")
}

func describeNext(nodes []string) string { return describeTasks(views.Count(nodes)) }

// byWhom gives ` by alice ("why")`.
func byWhom(actor, reason string) (text string) {
	if actor != "" {
		text = " by " + actor
	}
	if reason != "" {
		text += fmt.Sprintf(" (%s)", preview(reason, longBytes))
	}
	return text
}

func describeError(e *events.Error, most int) string {
	if e.Code == "" {
		return abridge(e.Message, most)
	}
	return fmt.Sprintf("%s: %s", e.Code, abridge(e.Message, most))
}

func describeWait(w events.Wait) string {
	text := describeTasks([]views.Tally{{Node: w.Node, Tasks: w.Tasks}})
	text += ": " + strings.TrimSpace(w.Kind+" "+w.Name)
	if w.Deadline != 0 {
		text += " until " + stamp(w.Deadline)
	}
	if w.Thread != "" {
		text += ", in " + w.Thread
	}
	return text
}

// some describes the first few items, and says how many are left.
func some[T any](items []T, describe func(T) string) (lines []string) {
	for i, item := range items {
		if i == mostListed && len(items) > mostListed+1 {
			return append(lines, fmt.Sprintf("and %d more", len(items)-i))
		}
		lines = append(lines, describe(item))
	}
	return lines
}
