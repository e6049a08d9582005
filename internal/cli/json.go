package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Value reads a string flag that holds JSON. It is absent if the flag was not given.
func (a *App) Value(cmd *cobra.Command, name string) (events.Optional, error) {
	flag := cmd.Flag(name)
	if !flag.Changed {
		return events.Optional{}, nil
	}
	value, err := a.ReadJSON(cmd.Context(), "--"+name, flag.Value.String())
	return events.Some(value), err
}

// Object is [App.Value] for a JSON object. It is nil if the flag was not given.
func (a *App) Object(cmd *cobra.Command, name string) (map[string]any, error) {
	given, err := a.Value(cmd, name)
	if err != nil || !given.Present {
		return nil, err
	}
	object, ok := given.Value.(map[string]any)
	if !ok {
		return nil, refusal.WrongCall(`--%s: want a JSON object, such as {"name": "value"}, got %s`,
			name, events.Kind(given.Value))
	}
	return object, nil
}

// ReadJSON parses what [App.ReadText] reads.
func (a *App) ReadJSON(ctx context.Context, what, argument string) (any, error) {
	text, err := a.ReadText(ctx, what, argument)
	if err != nil {
		return nil, err
	}
	// Refuse it before decoding, which could take 50 times its size in memory.
	if len(text) > events.MaxValueBytes && leastSize(text) > events.MaxValueBytes {
		return nil, refusal.WrongCall("%s: %w", sourceOf(what, argument), errInputTooLarge)
	}
	value, err := events.ParseValue([]byte(text))
	if err != nil {
		return nil, refusal.WrongCall("%s%s", sourceOf(what, argument), explainJSON(text, err))
	}
	return value, nil
}

// leastSize is a lower bound on the [events.Size] of the value in a JSON text. It counts
// no white space, and a byte for each escape and for each number or literal.
func leastSize(text string) (size int) {
	quoted, inWord := false, false
	for at := 0; at < len(text); at++ {
		c, wasWord := text[at], inWord
		inWord = false
		switch {
		case quoted && c == '\\' && strings.HasPrefix(text[at+1:], "u"):
			at += len("u0000")
		case quoted && c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case quoted, c == ',', c == ':', c == '[', c == ']', c == '{', c == '}':
		case c <= ' ':
			continue
		default:
			inWord = true
			if wasWord {
				continue
			}
		}
		size++
	}
	return size
}

// placeOf gives ":line:column" for a byte offset, as an editor counts them.
func placeOf(text string, offset int) string {
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text[:min(offset, len(text))])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf(":%d:%d", 1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(line))
}

// syntaxError is how [events.ParseValue] words a fault, without its place.
type syntaxError interface {
	error
	Syntax() (fault, fix string)
}

// explainJSON gives the place and the cause of a fault, and the likely fix.
func explainJSON(text string, err error) string {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" {
		return ": it is empty; want JSON, @file, or - for standard input"
	}
	syntax, placed := errors.AsType[*jsontext.SyntacticError](err)
	worded, isWorded := errors.AsType[syntaxError](err)
	if !placed || !isWorded {
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
			err = semantic.Err
		}
		return ": " + err.Error()
	}
	fault, fix := worded.Syntax()
	fix = commandLineFix(trimmed, fix)
	if fix != "" {
		fault += "; " + fix
	}
	return placeOf(text, int(syntax.ByteOffset)) + ": not JSON: " + fault
}

// commandLineFix returns the fix for a mistake that only a command line has, or else the general one.
func commandLineFix(text, general string) string {
	switch python := text == "True" || text == "False" || text == "None" || text[0] == '\''; {
	case isFile(text):
		return "to read that file, write @" + text
	case !python && !strings.ContainsAny(text, `"{[`):
		return "a text needs double quotes, as in " + ShellQuote(`"`+clip(text, 40)+`"`)
	case general == "" && !strings.Contains(text, `"`) && strings.Contains(text, ":"):
		return `if the shell took the double quotes, put single ones around it all, as in '{"a": 1}'`
	}
	return general
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
