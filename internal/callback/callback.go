// Package callback makes and reads the URLs that callback() gives.
//
// A URL ends in a token: the [fold.Callback], encrypted and authenticated with a key that no
// stream holds. So nothing is stored for a URL until it is used, and it shows nothing of its thread.
package callback

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// Path stands between the public URL and a token.
const Path = "/callbacks/"

// ErrUnknown means that a token was not made with this key.
var ErrUnknown = errors.New("there is no such callback")

// Strict, so that a token has one spelling.
var encoding = base64.RawURLEncoding.Strict()

// Issuer makes and reads tokens. It is safe for concurrent use.
type Issuer struct {
	base     string
	nonceKey []byte
	aead     cipher.AEAD
}

// CheckPublicURL says why callbacks cannot stand under a URL.
func CheckPublicURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User != nil || strings.ContainsAny(text, "?# ") {
		return errors.New("it must be an http or https URL with no user, query or fragment, " +
			"such as https://flows.example.com")
	}
	return nil
}

// NewIssuer returns the issuer of URLs under publicURL.
func NewIssuer(publicURL, key string) (*Issuer, error) {
	if err := CheckPublicURL(publicURL); err != nil {
		return nil, fmt.Errorf("the public URL of callbacks: %w", err)
	}
	block, err := aes.NewCipher(mac([]byte(key), []byte("foldgraph callback cipher")))
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		return nil, err
	}
	return &Issuer{
		base: strings.TrimRight(publicURL, "/") + Path, aead: aead,
		nonceKey: mac([]byte(key), []byte("foldgraph callback nonce")),
	}, nil
}

func mac(key, message []byte) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write(message)
	return hash.Sum(nil)
}

// URL returns where the callback is delivered. The nonce is derived from the callback,
// so that each attempt of a task gets the same URL.
func (i *Issuer) URL(c fold.Callback) (string, error) {
	plain, err := events.Marshal([]string{c.Thread, c.Run, c.Task, c.Signal})
	if err != nil {
		return "", err
	}
	nonce := mac(i.nonceKey, plain)[:i.aead.NonceSize()]
	return i.base + encoding.EncodeToString(i.aead.Seal(nonce, nonce, plain, nil)), nil
}

// Open returns the callback of a token, or [ErrUnknown]. A nil issuer knows none.
func (i *Issuer) Open(token string) (fold.Callback, error) {
	sealed, err := encoding.DecodeString(token)
	if i == nil || err != nil || len(sealed) < i.aead.NonceSize() {
		return fold.Callback{}, ErrUnknown
	}
	size := i.aead.NonceSize()
	plain, err := i.aead.Open(nil, sealed[:size], sealed[size:], nil)
	var parts []string
	if err != nil || events.Unmarshal(plain, &parts) != nil || len(parts) != 4 {
		return fold.Callback{}, ErrUnknown
	}
	return fold.Callback{Thread: parts[0], Run: parts[1], Task: parts[2], Signal: parts[3]}, nil
}
