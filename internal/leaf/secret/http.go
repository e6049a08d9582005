package secret

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minPartBytes tells the credentials in a list, such as a cookie's, from their names.
const minPartBytes = 16

var (
	wordPattern = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// credentialWord matches "apikey" and "accesstoken", but not "tokens".
	credentialWord = regexp.MustCompile(
		`(key|token|secret|password|passwd|passphrase|credentials?|signature|authorization|authentication)$` +
			`|^(cookie|jwt|pass|pwd|sig)$`)
	// notKeys only happen to end in "key".
	notKeys = []string{"donkey", "hockey", "hotkey", "jockey", "monkey", "turkey", "turnkey", "whiskey"}
	// publicEndings name something about a credential, as in TOKEN_URL or X-Key-Id.
	publicEndings = []string{"base", "endpoint", "host", "id", "name", "path", "type", "uri", "url"}
)

// NamesCredential reports whether a header, a parameter or a variable is named
// like a key, a token, a secret or a password.
func NamesCredential(name string) bool {
	words := wordPattern.FindAllString(name, -1)
	if len(words) == 0 {
		return false
	}
	last := strings.ToLower(words[len(words)-1])
	if slices.Contains(publicEndings, last) {
		return false
	}
	return last == "auth" || slices.ContainsFunc(words, func(word string) bool {
		word = strings.ToLower(word)
		return credentialWord.MatchString(word) && !slices.Contains(notKeys, word)
	})
}

// AddCredential adds a value, and the parts that a server may take from it: the
// token after a scheme such as Bearer, the user and password of Basic, or a cookie.
func (s *Set) AddCredential(value, label string) {
	s.Add(value, label)
	scheme, token, hasScheme := strings.Cut(value, " ")
	if hasScheme {
		token = strings.TrimSpace(token)
		s.Add(token, label)
	}
	if strings.EqualFold(scheme, "Basic") {
		s.AddBasic(token, label)
	}
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(` ,;:="`, r) }) {
		if len(part) >= minPartBytes {
			s.Add(part, label)
		}
	}
}

// AddBasic adds the user and the password that a token of the Basic scheme encodes.
func (s *Set) AddBasic(token, label string) {
	pair, err := base64.StdEncoding.DecodeString(token)
	if err == nil {
		user, password, _ := strings.Cut(string(pair), ":")
		s.addLogin(user, password, label)
	}
}

// AddURL adds the credentials in a URL: its user, its password, and each parameter
// that is named like one.
func (s *Set) AddURL(address *url.URL, label string) {
	s.AddUser(address.User, label)
	for name, values := range address.Query() {
		if !NamesCredential(name) {
			continue
		}
		for _, value := range values {
			s.Add(value, label)
		}
	}
}

// AddUser adds the user and the password of a URL, which are sent as Basic credentials.
func (s *Set) AddUser(user *url.Userinfo, label string) {
	if user != nil {
		password, _ := user.Password()
		s.addLogin(user.Username(), password, label)
	}
}

// addLogin adds the user too, since many APIs take their key in that place.
func (s *Set) addLogin(user, password, label string) {
	s.Add(base64.StdEncoding.EncodeToString([]byte(user+":"+password)), label)
	s.Add(user, label)
	s.Add(password, label)
}
