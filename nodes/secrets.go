package nodes

import (
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

var variablePattern = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// secrets is what one attempt took from the environment. Where a server echoes a
// value, its ${NAME} is put back before a script or the log can see it.
type secrets struct {
	// credentials are masked in every reply.
	credentials secret.Set
	// settings, such as a base URL or a tenant's ID, are masked only in errors,
	// since a good reply may need them.
	settings secret.Set
}

// expand fills ${NAME} from the environment. isCredential says that the template
// stands where a credential does.
func (s *secrets) expand(template string, isCredential bool) (text string, err error) {
	text = variablePattern.ReplaceAllStringFunc(template, func(blank string) string {
		name := blank[2 : len(blank)-1]
		value, set := os.LookupEnv(name)
		if !set && err == nil {
			err = final("the environment variable %s is not set; "+
				"set it for the process that runs this graph: the fold service if it is deployed to one, "+
				"and else your command or program", name)
		}
		value = strings.TrimSpace(value) // one that was read from a file ends in a line break
		s.note(value, blank, isCredential || secret.NamesCredential(name))
		return value
	})
	return text, err
}

func (s *secrets) note(value, blank string, isCredential bool) {
	if isCredential {
		s.credentials.AddCredential(value, blank)
	} else {
		s.settings.AddCredential(value, blank)
	}
	address, err := url.Parse(value)
	if err != nil {
		return
	}
	s.credentials.AddURL(address, blank)
	if address.Host == "" {
		return
	}
	s.settings.Add(address.Host, blank)
	s.settings.Add(address.RawQuery, blank)
	if strings.Count(address.Path, "/") < 2 {
		return
	}
	s.settings.Add(address.Path, blank)
	if isCredential || strings.Contains(strings.ToUpper(blank), "WEBHOOK") { // whose path is its secret
		s.credentials.Add(address.Path, blank)
	}
}

// noteBasic covers a header whose scheme is written out: "Basic ${LOGIN}".
func (s *secrets) noteBasic(template, value string) {
	scheme, token, _ := strings.Cut(value, " ")
	if blank := variablePattern.FindString(template); blank != "" && strings.EqualFold(scheme, "Basic") {
		s.credentials.AddBasic(token, blank)
	}
}

// maskError masks every variable in the text of an error.
func (s *secrets) maskError(text string) string { return s.settings.Mask(s.credentials.Mask(text)) }

// maskReply masks the credentials in a good reply.
func (s *secrets) maskReply(reply any) any {
	if s.credentials.Empty() {
		return reply
	}
	return maskValue(reply, s.credentials.Mask)
}

// maskValue masks all the text in a JSON value.
func maskValue(value any, mask func(string) string) any {
	switch value := value.(type) {
	case string:
		return mask(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = maskValue(item, mask)
		}
		return items
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[mask(key)] = maskValue(item, mask)
		}
		return object
	}
	if events.Kind(value) == "integer" { // a secret of digits may come back as a number
		digits := textOf(value)
		if masked := mask(digits); masked != digits {
			return masked
		}
	}
	return value
}
