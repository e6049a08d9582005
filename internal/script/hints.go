package script

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A hint says what to write in place of the Python that its pattern matches.
type hint struct{ pattern, advice string }

type hints []struct {
	pattern *regexp.Regexp
	advice  string
}

// lazily keeps the patterns out of the start of a process whose scripts are sound.
func lazily(table ...hint) func() hints {
	return sync.OnceValue(func() hints {
		compiled := make(hints, len(table))
		for i, h := range table {
			compiled[i].pattern, compiled[i].advice = regexp.MustCompile(h.pattern), h.advice
		}
		return compiled
	})
}

// syntaxHints match a line whose strings and comments are blanked, with ‸ where
// the parser stopped: at the token that it refused, or just after it.
var syntaxHints = lazily(
	hint{`\b(?i:f|rf|fr)‸?["']`, `Starlark has no f-strings; write "hello %s" % name or "hello {}".format(name)`},
	hint{
		`^[\s‸]*(try|except|finally)\b`,
		`Starlark has no try or except; test first, as in d.get(key), or give the node on_error or retry`,
	},
	hint{`(^|:)[\s‸]*raise\b`, `Starlark has no raise; write fail("message")`},
	hint{`(^|:)[\s‸]*assert\b`, `Starlark has no assert; write if not condition: fail("message")`},
	hint{
		`^[\s‸]*(import|from)\b`,
		`scripts cannot import; json, math and time are there already, and other work belongs in a worker`,
	},
	hint{`^[\s‸]*class\b`, `Starlark has no classes; use a dict and functions`},
	hint{`(^|:)[\s‸]*del\b`, `Starlark has no del; write d.pop(key) or items.pop(index)`},
	hint{`^[\s‸]*with\b`, `Starlark has no with, and scripts do no I/O; use an http, service or queue node`},
	hint{
		`^[\s‸]*(global|nonlocal)\b`,
		`Starlark has no global or nonlocal; keep the value in a dict or list, and change that`,
	},
	hint{`\b(yield|async|await)\b`, `Starlark has no yield, async or await; build a list and return it`},
	hint{`\bis\b`, `Starlark has no "is"; write x == None or x != None`},
	hint{`[\w)\]][\s‸]*\*\*`, `Starlark has no **; write x * x, 1 << n or math.pow(x, y)`},
	hint{`[{,]\s*(‸\*\*|\*\*‸)`, `Starlark has no ** in a dict; write a | b or dict(a, key=value)`},
	hint{
		`[\[(,]\s*(‸\*|\*‸)|^\s*‸?\*`,
		`Starlark has no * in a list or an assignment; write a + b, or first, rest = x[0], x[1:]`,
	},
	hint{`^\s*\w+\s*(‸:|:‸)[^=]*=[^=]`, `Starlark has no type annotations; write x = value`},
	hint{`:‸?=`, `Starlark has no :=; assign on a line of its own`},
	hint{`\b\d+‸?_\d`, `Starlark numbers have no underscores; write 1000000`},
	hint{`&‸?&|\|‸?\||!‸?[^=‸]`, `write and, or and not in place of &&, || and !`},
	hint{
		`["'][\s‸]*["'] *["']‸|["']\s*‸["']`,
		`Starlark does not join adjacent strings; put + or a comma between them`,
	},
	hint{
		`[\w)\]}"]\s+(‸return|return‸)`,
		`return needs a line of its own; in YAML, start a script with |, since > and quotes join its lines`,
	},
)

// parserHints match the parser's message.
var parserHints = lazily(
	hint{`unexpected input character '[“”„‘’]'`, `this is a curly quote, as a word processor writes; use " or '`},
	hint{`does not associate with`, `Starlark has no chained comparisons; write a < b and b < c`},
	hint{`got for, want ':'`, `Starlark has no set comprehensions; write set([x for x in items])`},
	hint{`got for, want`, `Starlark has no generator expressions; write a list, as in sum([x for x in items])`},
	hint{`got '[,}]', want ':'`, `a dict entry is key: value, and Starlark has no set literals; write set([1, 2])`},
)

var runtimeHints = lazily(
	hint{
		`frozen (list|hash table)`,
		`state and task.context are read-only: change a copy, made by list(x) or dict(x), and return it`,
	},
	hint{
		`string (value is )?not iterable|got string, want iterable`,
		`to loop over the characters of a string, write s.codepoints()`,
	},
	hint{`list has no \.sort `, `write items = sorted(items)`},
	hint{`list has no \.reverse `, `write items = reversed(items)`},
	hint{`list has no \.count `, `write len([x for x in items if x == value])`},
	hint{`has no \.copy `, `write list(x) or dict(x)`},
	hint{`string has no \.(zfill|[lr]just|center) `, `pad with a format, as in "{:0>5}".format(s)`},
	hint{`string has no \.(en|de)code `, `strings are UTF-8 already`},
	hint{`has no \.dumps `, `write json.encode(x)`},
	hint{`has no \.loads `, `write json.decode(text)`},
	hint{`^dict has no \.\w+ field or method$`, `read a key as x["key"]`},
	hint{`unhandled index operation task`, `write task.id, task.thread and so on`},
	hint{`unknown binary op: (string \+ (int|float)|(int|float) \+ string)`, `write str(x) to join a number to text`},
	hint{`unknown binary op: (bool . (int|bool)|int . bool)`, `True and False are not numbers here; write int(x)`},
	hint{`^m(ax|in): unexpected keyword argument "?default`, `write max(items) if items else default`},
	hint{
		`(unexpected|does not accept) keyword argument`,
		`most of Starlark's own functions take arguments by position only`,
	},
	hint{`unknown binary op: string . time\.`, `write time.parse_time(text) to make a time of text, such as task.time`},
	hint{`during iteration`, `loop over a copy, as in for key in list(d)`},
	hint{`^key .* not in dict$`, `where it may be absent, write x.get(key, default)`},
)

var nameHints = map[string]string{
	"true":       "write True",
	"false":      "write False",
	"null":       "write None",
	"nil":        "write None",
	"none":       "write None",
	"isinstance": `write type(x) == "string"; the types are string, int, float, bool, list, dict and NoneType`,
	"map":        "write [f(x) for x in items]",
	"filter":     "write [x for x in items if f(x)]",
	"pow":        "write math.pow(x, y)",
	"divmod":     "write a // b, a % b",
	"next":       "take the first item of a list, as in [x for x in items if f(x)][0]",
	"iter":       "loop over the value itself",
	"frozenset":  "write set(x)",
	"config":     "a node has task.thread, and the run's --context as task.context",
	"runtime":    "a node has task.context, and memory",
	"store":      "a node has memory.put, memory.get and memory.search",
	"open":       "scripts do no I/O; use an http, service or queue node",
	"random":     "scripts are deterministic; task.id differs for each task",
	"uuid":       "scripts are deterministic; task.id differs for each task",
	"datetime":   "use the time module, as in time.parse_time(task.time) + 2 * time.hour",
}

func withHint(message string, isSend bool) string {
	switch {
	case strings.HasPrefix(message, "fail: "):
		return message
	case isSend && strings.HasSuffix(message, " not in dict"):
		return message + "; the state of a Send task is only its input, so pass in the Send all that it needs"
	}
	for _, h := range runtimeHints() {
		if h.pattern.MatchString(message) {
			return message + "; " + h.advice
		}
	}
	return message
}

var stringsAndComments = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)""".*?"""|'''.*?'''|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|#[^\n]*`)
})

// explainSyntax replaces the parser's message if the line is Python that Starlark lacks.
func explainSyntax(bad syntax.Error, text string) syntax.Error {
	for _, h := range parserHints() {
		if h.pattern.MatchString(bad.Msg) {
			bad.Msg = h.advice
			return bad
		}
	}
	bad.Msg = "syntax error: " + bad.Msg
	lines := strings.Split(stringsAndComments().ReplaceAllStringFunc(text, blank), "\n")
	if bad.Pos.Line < 1 || int(bad.Pos.Line) > len(lines) {
		return bad
	}
	line := []rune(lines[bad.Pos.Line-1])
	marked := string(slices.Insert(line, min(max(int(bad.Pos.Col)-1, 0), len(line)), '‸'))
	for _, h := range syntaxHints() {
		if h.pattern.MatchString(marked) {
			bad.Msg = h.advice
			break
		}
	}
	return bad
}

// blank keeps a string's outer quotes and its shape, and nothing of a comment.
func blank(token string) string {
	if token[0] == '#' {
		return ""
	}
	inside := strings.Map(func(c rune) rune {
		if c == '\n' {
			return c
		}
		return ' '
	}, token[1:len(token)-1])
	return `"` + inside + `"`
}

// explainNames adds advice to the resolver's faults.
func explainNames(err error, body []syntax.Stmt, role Role) error {
	list, ok := errors.AsType[resolve.ErrorList](err)
	if !ok {
		return err
	}
	known := slices.Concat(scopes[role].params, scopes[role].names.Keys(), starlark.Universe.Keys())
	walk(body, func(node syntax.Node) bool {
		if ident, ok := node.(*syntax.Ident); ok {
			if binding, ok := ident.Binding.(*resolve.Binding); ok && binding.First == ident {
				known = append(known, ident.Name)
			}
		}
		return true
	})
	for i, bad := range list {
		if rest, ok := strings.CutPrefix(bad.Msg, "undefined: "); ok {
			name, _, _ := strings.Cut(rest, " ")
			list[i].Msg = "undefined: " + name + nameAdvice(name, known, role)
		} else if strings.HasPrefix(bad.Msg, "load statement") {
			list[i].Msg = "scripts cannot load other files; json, math and time are there already"
		}
	}
	slices.SortStableFunc(list, func(a, b resolve.Error) int {
		return cmp.Or(cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Col, b.Pos.Col))
	})
	return list
}

func nameAdvice(name string, known []string, role Role) string {
	if advice, ok := nameHints[name]; ok {
		return "; " + advice
	}
	if scopes[Node].has(name) || scopes[Response].has(name) {
		return fmt.Sprintf("; a %s script does not see it, and is given %s",
			role, strings.Join(scopes[role].params, ", "))
	}
	best, least := "", min(utf8.RuneCountInString(name)/3+1, 3)+1
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < least && distance < utf8.RuneCountInString(name) {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
