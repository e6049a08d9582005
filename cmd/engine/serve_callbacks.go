package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// shortKey is the length under which a key could be guessed from one callback's URL.
const shortKey = 16

// callbackFlags say where callbacks are delivered.
type callbackFlags struct{ publicURL, key string }

func (f *callbackFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.publicURL, "public-url", "",
		"the `URL` under which others reach --http, for callbacks (default its own address)")
	flags.StringVar(&f.key, "callback-key", "",
		"the secret `KEY` of callbacks' URLs, the same on every service; prefer $FOLDGRAPH_CALLBACK_KEY "+
			"(default a file of the embedded store)")
}

// check refuses the flags before any address is bound.
func (f *callbackFlags) check(app *cli.App, embedded bool) error {
	f.key = strings.TrimSpace(cmp.Or(f.key, os.Getenv("FOLDGRAPH_CALLBACK_KEY")))
	if f.key != "" && len(f.key) < shortKey {
		app.Warnf("the callback key has under %d characters, so it could be guessed; use a long random one", shortKey)
	}
	if f.publicURL == "" {
		return nil
	}
	if err := ops.CheckPublicURL(f.publicURL); err != nil {
		return refusal.WrongCall("--public-url: %w", err)
	}
	if f.key == "" && !embedded {
		return refusal.WrongCall("--public-url on an existing server needs --callback-key, the same on every service")
	}
	return nil
}

// config is empty for a service that has no address or no key, and so takes no callbacks.
func (f *callbackFlags) config(front *httpFront, embedded bool) ops.CallbackConfig {
	if f.key == "" && !embedded {
		return ops.CallbackConfig{}
	}
	url := f.publicURL
	if url == "" && front.server != nil {
		url = front.server.URL
	}
	return ops.CallbackConfig{PublicURL: url, Key: f.key}
}
