package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

func TestEscapedEchoesAreMasked(t *testing.T) {
	const value = `made/up+k"é&y= 😀<42`
	var set secret.Set
	set.Add(value, "${KEY}")
	quoted, _ := json.Marshal(value)
	for _, echo := range []string{
		value, url.QueryEscape(value), url.PathEscape(value), url.QueryEscape(url.QueryEscape(value)),
		strings.ToLower(url.QueryEscape(value)), html.EscapeString(value), strings.Trim(string(quoted), `"`),
		`made\/up\u002Bk\\\"\u00e9&amp;y&#x3D; \ud83d\ude00&lt;42`, base64.StdEncoding.EncodeToString([]byte(value)),
	} {
		if got := set.Mask("[" + echo + "]"); got != "[${KEY}]" {
			t.Errorf("%s became %s", echo, got)
		}
	}
	for _, before := range []string{"Bearer ", "Token ", "key: "} {
		got := set.Mask(base64.RawURLEncoding.EncodeToString([]byte(before + value + "!")))
		if !strings.Contains(got, "${KEY}") || len(got) > len("${KEY}")+14 {
			t.Errorf("after %q it became %s", before, got)
		}
	}
}

func TestShortSecretsAreMaskedOnlyAsWords(t *testing.T) {
	var set secret.Set
	set.Add("test", "*")
	set.Add("1", "*")
	if got, want := set.Mask("test latest tests Bearer%20test 1"), "* latest tests Bearer%20* 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesCredential(t *testing.T) {
	for want, names := range map[bool]string{
		true: "Authorization Proxy-Authorization Cookie X-Api-Key apikey apiKey APIKey key access_token accesstoken " +
			"client_secret X-Auth PRIVATE-TOKEN Ocp-Apim-Subscription-Key sig password API_KEY_2 X-Masterkey ADMINKEY",
		false: "X-Tenant-Id X-Auth-Tenant TOKEN_URL X-Key-Id author keyword monkey max_tokens api-version 7",
	} {
		for name := range strings.FieldsSeq(names) {
			if secret.NamesCredential(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}
