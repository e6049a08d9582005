package graph

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const plainGraph = `name: g
state:
  x:
    default: VALUE
nodes:
  a: {script: None}
edges:
  - {from: START, to: a}
`

func withDefault(value string) string { return strings.Replace(plainGraph, "VALUE", value, 1) }

func TestYAML12(t *testing.T) {
	for value, want := range map[string]string{
		`"a\ud83d\uDE00b"`:                      `"a😀b"`,
		`{"\ud83d\ude00": "\\\ud83d\ude00"}`:    `{"😀":"\\😀"}`,
		`['\ud83d\ude00', a\ud83d\ude00]`:       `["\\ud83d\\ude00","a\\ud83d\\ude00"]`,
		"|\n      \"\\ud83d\\ude00\"":           `"\"\\ud83d\\ude00\"\n"`,
		"|\n      %YAML 1.2":                    `"%YAML 1.2\n"`,
		"[4.123456789012345678, +.5, 19.90]":    `[4.123456789012345678,0.5,19.9]`,
		"[Prix\u00a0:\u00a0100, \"\u00a0\", a]": "[\"Prix\u00a0:\u00a0100\",\"\u00a0\",\"a\"]",
	} {
		g := parse(t, "# a comment\n\n%YAML 1.2\n---\n"+withDefault(value))
		stored, err := Decode(g.Encode())
		if err != nil {
			t.Fatal(err)
		}
		got, _ := events.AppendValue(nil, stored.Fields["x"].Start.Value)
		equal(t, string(got), want)
	}
}

func TestPastedTextIsNamedAsTheCause(t *testing.T) {
	const space = "here is a no-break space (U+00A0)"
	valid := withDefault("1")
	for text, want := range map[string]string{
		"```yaml\n" + valid + "```\n":                      "g.yaml:1:1: this line is a Markdown code fence",
		"Here it is:\n\n```\n" + valid + "```\n":           "g.yaml:3:1: this line is a Markdown code fence",
		strings.ReplaceAll(valid, "  ", "\u00a0\u00a0"):    "g.yaml:3:1: " + space,
		strings.Replace(valid, "name: ", "name:\u00a0", 1): "g.yaml:1:6: " + space,
		strings.Replace(valid, "- {", "-\u00a0{", 1):       "g.yaml:8:4: " + space,
		strings.Replace(valid, "None", "1\u00a0and 2", 1):  "g.yaml:6:16: " + space,
		withDefault("{a:\u00a01}"):                         "g.yaml:4:17: " + space,
		withDefault("5\u00a0"):                             "g.yaml:4:15: " + space,
		withDefault("\n      -\u00a0a"):                    "g.yaml:5:8: " + space,
		withDefault("a\u00a0b") + "colour: g":              `unknown key "colour"`,
		withDefault(`["\ud83d\ude00", *none]`):             "g.yaml:4:31:",
		withDefault(`"\ud83d"`):                            "both halves of its surrogate pair",
		"%YAML 2.0\n---\n" + valid:                         "write %YAML 1.2",
		"n\x00a\x00":                                       "UTF-16 without a byte order mark",
	} {
		_, err := Parse("g.yaml", []byte(text))
		wantError(t, err, want)
	}
	for text, want := range map[string]string{
		"```json\n{}\n```":       "g.json:1:1: this line is a Markdown code fence",
		"{\"name\":\u00a0\"g\"}": "g.json:1:9: " + space,
		`{"max_steps": NaN}`:     "JSON has only finite numbers",
		`{“name”: 1}`:            "straight double quotes",
	} {
		_, err := Parse("g.json", []byte(text))
		wantError(t, err, want)
	}
}
