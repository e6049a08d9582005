package nodes

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// minSecretBytes is the shortest value that is looked for in a reply. A shorter
// one, such as "1", is found by chance, and hiding it would garble the reply.
const minSecretBytes = 4

var variablePattern = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// secrets maps each text that one call took from the environment, in the forms in
// which a server might echo it, to the ${NAME} that it stands for.
type secrets map[string]string

// expand fills ${NAME} from the environment.
func (s secrets) expand(template string) (text string, err error) {
	text = variablePattern.ReplaceAllStringFunc(template, func(blank string) string {
		name := blank[2 : len(blank)-1]
		value, set := os.LookupEnv(name)
		if !set && err == nil {
			err = final("the environment variable %s is not set; set it for the process that runs this graph, which is engine run or resume itself unless --detach leaves that to a fold service", name)
		}
		value = strings.TrimSpace(value) // one that was read from a file ends in a line break
		s.note(value, blank)
		return value
	})
	return text, err
}

func (s secrets) note(value, blank string) {
	forms := []string{value, escapeAll(value), url.QueryEscape(value), escapeStray(value)}
	if _, token, ok := strings.Cut(value, " "); ok {
		forms = append(forms, token) // after Bearer
	}
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		password, _ := address.User.Password()
		forms = append(forms, address.Host, password, address.RawQuery)
		if strings.Count(address.Path, "/") > 1 {
			forms = append(forms, address.Path) // a webhook's path is its secret
		}
	}
	for _, form := range forms {
		if len(form) >= minSecretBytes {
			s[form] = blank
		}
	}
}

func (s secrets) replacer() *strings.Replacer {
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, form, s[form])
	}
	return strings.NewReplacer(pairs...)
}

// hide puts ${NAME} back wherever a text holds its value.
func (s secrets) hide(text string) string { return s.replacer().Replace(text) }

// hideIn does so for all the text in a JSON value.
func (s secrets) hideIn(value any) any { return replaceIn(value, s.replacer()) }

func replaceIn(value any, replacer *strings.Replacer) any {
	switch value := value.(type) {
	case string:
		return strings.ToValidUTF8(replacer.Replace(value), "\uFFFD")
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = replaceIn(item, replacer)
		}
		return items
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[replaceIn(key, replacer).(string)] = replaceIn(item, replacer)
		}
		return object
	}
	return value
}
