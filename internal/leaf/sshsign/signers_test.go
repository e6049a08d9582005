package sshsign

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

func TestAllowedSigners(t *testing.T) {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	text, at := string(ssh.MarshalAuthorizedKey(key)), time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC)
	for line, want := range map[string]bool{
		`bob`: true, `ann,bob`: true, `"ann lee,b?b"`: true, `*`: true,
		`bobby`: false, `b.b`: false, `*,!bob`: false,
		`bob namespaces="git,foldgraph-*"`:                         true,
		`bob namespaces="git"`:                                     false,
		`bob valid-after="20300131Z",valid-before="203001310901Z"`: true,
		`bob valid-after="20300201Z"`:                              false,
		`bob valid-before="20300131085959Z"`:                       false,
	} {
		signers, err := ParseSigners(line + " " + text)
		if err != nil || signers.Allows("bob", key, at) != want {
			t.Errorf("%s: want %v; the error is %v", line, want, err)
		}
	}
	for _, line := range []string{"", "bob cert-authority ", `bob valid-after="soon" `} {
		if _, err := ParseSigners("# ours\n" + line + text); err == nil || !strings.HasPrefix(err.Error(), "2: ") {
			t.Errorf("%q gives %v", line, err)
		}
	}
}
