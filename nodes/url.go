package nodes

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

var (
	blankPattern   = regexp.MustCompile(variablePattern.String() + `|\{[^{}]+\}`)
	originPattern  = regexp.MustCompile(`^[^/?#]*//[^/?#]*[/?#]`)
	userEndPattern = regexp.MustCompile(`^[^/?#]*@`)
)

// fillURL fills ${NAME} from the environment and {name} from params. It makes one
// pass, so nothing that it puts in is read as a blank.
func fillURL(template string, params map[string]any, env *secrets) (string, error) {
	var (
		address string
		inPath  = map[int]string{} // the params in the path, by offset
		done    int
	)
	for _, span := range blankPattern.FindAllStringIndex(template, -1) {
		address += template[done:span[0]]
		blank, inQuery := template[span[0]:span[1]], strings.Contains(address, "?")
		done = span[1]
		var (
			value string
			err   error
		)
		switch {
		case blank[0] == '$':
			value, err = env.expand(blank, isCredentialAt(address, template[done:]))
			if inQuery && strings.HasSuffix(address, "=") {
				value = escapeAll(value)
			} else if strings.HasPrefix(template[done:], "/") {
				value = strings.TrimSuffix(value, "/")
			}
		case !originPattern.MatchString(address):
			err = final("%s would change the URL's host; a param may stand only in the path or the query", blank)
		default:
			value, err = paramText(blank, params)
			if !inQuery {
				inPath[len(address)] = blank
			}
		}
		if err != nil {
			return "", err
		}
		address += value
	}
	address += template[done:]
	for offset, blank := range inPath {
		if segment := segmentAt(address, offset); segment == "" || segment == "." || segment == ".." {
			return "", events.Errorf(events.BadValue, "%s makes the path segment %q, which would lead to another path",
				blank, segment)
		}
	}
	origin := originPattern.FindString(address)
	if origin == "" {
		return address, nil
	}
	return origin + escapeStray(address[len(origin):]), nil
}

// isCredentialAt reports whether what stands between two parts of a URL is in its user
// or password, or in a parameter that is named like a credential.
func isCredentialAt(before, after string) bool {
	if _, query, inQuery := strings.Cut(before, "?"); inQuery {
		name, _, _ := strings.Cut(query[strings.LastIndexByte(query, '&')+1:], "=")
		return secret.NamesCredential(name)
	}
	inAuthority := strings.Contains(before, "//") && !originPattern.MatchString(before)
	return inAuthority && userEndPattern.MatchString(after)
}

func paramText(blank string, params map[string]any) (string, error) {
	value, ok := params[blank[1:len(blank)-1]]
	if !ok {
		return "", events.Errorf(events.BadValue, "the params script gave nothing for %s", blank)
	}
	if kind := events.Kind(value); kind == "null" || kind == "list" || kind == "object" {
		return "", events.Errorf(events.BadValue,
			"the param for %s must be a string, a number or a boolean, and it is of type %s", blank, kind)
	}
	return escapeAll(textOf(value)), nil
}

func segmentAt(address string, offset int) string {
	segment := address[strings.LastIndexByte(address[:offset], '/')+1:]
	if end := strings.IndexAny(segment, "/?#"); end >= 0 {
		return segment[:end]
	}
	return segment
}

// escapeAll leaves no character that means anything in a path or a query.
func escapeAll(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// escapeStray escapes what no URL may hold. Given a path with such a character,
// net/url would encode it afresh, and turn a param's %2F back into a slash.
func escapeStray(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}
