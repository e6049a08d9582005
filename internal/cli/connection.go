package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
)

// connectionFlags say how to reach an existing server.
type connectionFlags struct {
	context, domain, inboxPrefix       string
	creds, nkey, user, password, token string
	tlsCA, tlsCert, tlsKey             string
	tlsFirst                           bool

	set *pflag.FlagSet
}

// natsSpellings maps the nats CLI's names of flags to ours.
var natsSpellings = map[string]string{
	"server": "nats", "tlsca": "tls-ca", "tlscert": "tls-cert", "tlskey": "tls-key", "tlsfirst": "tls-first",
}

func acceptNATSSpellings(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if ours, known := natsSpellings[name]; known {
		name = ours
	}
	return pflag.NormalizedName(name)
}

func (f *connectionFlags) addTo(all *pflag.FlagSet) {
	// The nats CLI calls it --context, which is a run's context here.
	all.StringVar(&f.context, "nats-context", "",
		"the `NAME` of a context of the nats CLI, in place of --data ($NATS_CONTEXT)")

	set := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	set.SortFlags = false
	set.StringVar(&f.creds, "creds", "", "with --nats: a credentials `FILE` ($NATS_CREDS)")
	set.StringVar(&f.nkey, "nkey", "", "with --nats: an NKey seed `FILE` ($NATS_NKEY)")
	set.StringVar(&f.user, "user", "", "with --nats: a user `NAME` ($NATS_USER)")
	set.StringVar(&f.password, "password", "", "with --nats: its `PASSWORD`; prefer $NATS_PASSWORD")
	set.StringVar(&f.token, "token", "", "with --nats: a `TOKEN`; prefer $NATS_TOKEN")
	set.StringVar(&f.tlsCA, "tls-ca", "", "with --nats: a PEM `FILE` of authorities to trust ($NATS_CA)")
	set.StringVar(&f.tlsCert, "tls-cert", "", "with --nats: a client certificate `FILE` ($NATS_CERT)")
	set.StringVar(&f.tlsKey, "tls-key", "", "with --nats: its key `FILE` ($NATS_KEY)")
	set.BoolVar(&f.tlsFirst, "tls-first", false,
		"with --nats: begin with the TLS handshake, for a server with handshake_first")
	set.StringVar(&f.inboxPrefix, "inbox-prefix", "", "with --nats: the `PREFIX` of reply subjects, in place of _INBOX")
	set.StringVar(&f.domain, "js-domain", "", "with --nats: the JetStream `DOMAIN` that has the store")
	all.AddFlagSet(set)
	f.set = set
}

// given returns the name of a flag that needs an existing server, or "".
func (f *connectionFlags) given() (name string) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = flag.Name
		}
	})
	return name
}

// contextName takes the path of a context's file too, as the nats CLI does.
func (f *connectionFlags) contextName() (string, error) {
	name := orEnv(f.context, "NATS_CONTEXT")
	if _, err := os.Stat(name); err == nil && strings.HasSuffix(name, ".json") {
		return filepath.Abs(name)
	}
	return name, nil
}

func (f *connectionFlags) options() ([]nats.Option, error) {
	var options []nats.Option
	if creds := orEnv(f.creds, "NATS_CREDS"); creds != "" {
		if _, err := os.Stat(creds); err != nil {
			return nil, fmt.Errorf("--creds: %w", err)
		}
		options = append(options, nats.UserCredentials(creds))
	}
	if seed := orEnv(f.nkey, "NATS_NKEY"); seed != "" {
		option, err := nats.NkeyOptionFromSeed(seed)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, option)
	}
	if name := orEnv(f.user, "NATS_USER"); name != "" {
		options = append(options, nats.UserInfo(name, orEnv(f.password, "NATS_PASSWORD")))
	} else if f.password != "" {
		return nil, errors.New("--password needs --user")
	}
	if token := orEnv(f.token, "NATS_TOKEN"); token != "" {
		options = append(options, nats.Token(token))
	}
	if authorities := orEnv(f.tlsCA, "NATS_CA"); authorities != "" {
		options = append(options, nats.RootCAs(authorities))
	}
	switch cert, key := orEnv(f.tlsCert, "NATS_CERT"), orEnv(f.tlsKey, "NATS_KEY"); {
	case cert != "" && key != "":
		options = append(options, nats.ClientCert(cert, key))
	case cert != "" || key != "":
		return nil, errors.New("--tls-cert and --tls-key go together; give both")
	}
	if f.tlsFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if f.inboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(f.inboxPrefix))
	}
	trial := nats.GetDefaultOptions() // applying an option reads its files
	for _, option := range options {
		if err := option(&trial); err != nil {
			return nil, err
		}
	}
	return options, nil
}
