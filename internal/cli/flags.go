package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const defaultData = ".foldgraph"

// sharedFlags are those of every command. A default that comes from the
// environment is read on use, so that --help never shows a secret.
type sharedFlags struct {
	data, nats, namespace, index  string
	replicas, partitions, streams int
	sync                          string
	maxStore                      byteSize

	connectionFlags

	actor, reason        string
	override             bool
	logLevel             string
	embedURL, embedModel string
}

func (a *App) addFlags() {
	f, set := &a.flags, a.Root.PersistentFlags()
	set.SortFlags, a.Root.Flags().SortFlags = false, false
	set.StringVar(&f.data, "data", "",
		"the embedded server's store `DIR` (default $FOLDGRAPH_DATA, or "+defaultData+")")
	set.StringVar(&f.nats, "nats", "", "the `URL` of an existing NATS server, in place of --data ($NATS_URL)")
	set.StringVar(&f.namespace, "namespace", "",
		"the `NAME` that starts every subject and stream (default $FOLDGRAPH_NAMESPACE, or fg)")
	set.StringVar(&f.index, "index", "",
		"the `FILE` of the index that serve keeps and SQL reads (default $FOLDGRAPH_INDEX, or one in --data)")
	set.StringVar(&f.actor, "actor", "",
		"the `NAME` to record as who did this (default $FOLDGRAPH_ACTOR, or the OS user)")
	set.StringVar(&f.reason, "reason", "", "`TEXT` to record as why")
	set.BoolVar(&f.override, "override", false, "go ahead although this could pass an approval by; needs --reason")
	ChoiceVar(a.Root, set, &f.logLevel, "log-level", "", "the least that is logged (default warn)",
		"debug", "info", "warn", "error")

	ChoiceVar(a.Root, set, &f.sync, "sync", "always",
		"when the embedded server fsyncs; lazy can lose two minutes of steps in a power cut", "always", "lazy")
	set.Var(&f.maxStore, "max-store", "the most that the store may hold, such as 10GB")
	set.IntVar(&f.replicas, "replicas", 0, "for a new store: `N` copies of each event in a cluster (default 1)")
	set.IntVar(&f.partitions, "partitions", 0, "for a new store: `N` partitions of the threads (default: one for each stream)")
	set.IntVar(&f.streams, "streams", 0, "for a new store: `N` streams that hold the partitions (default 1)")

	f.addTo(set)
	a.Root.SetGlobalNormalizationFunc(acceptNATSSpellings)

	set.StringVar(&f.embedURL, "embed-url", "",
		"the `URL` of an OpenAI-compatible embeddings API ($FOLDGRAPH_EMBED_URL); its key is $FOLDGRAPH_EMBED_KEY")
	set.StringVar(&f.embedModel, "embed-model", "", "its `MODEL` ($FOLDGRAPH_EMBED_MODEL)")
	_ = a.Root.MarkPersistentFlagDirname("data")
}

func orEnv(flag, variable string) string { return cmp.Or(flag, os.Getenv(variable)) }

// Thread is the request of this command's caller about a thread.
func (a *App) Thread(id string) ops.ThreadRequest {
	return ops.ThreadRequest{Caller: a.Caller(), Thread: id}
}

// Caller is who runs the command, and why.
func (a *App) Caller() ops.Caller {
	actor := orEnv(a.flags.actor, "FOLDGRAPH_ACTOR")
	if actor == "" {
		actor = osUser()
	}
	return ops.Caller{Actor: actor, Reason: a.flags.reason, Override: a.flags.override}
}

// checkCaller refuses what could not be recorded, before anything is written.
func (a *App) checkCaller() error {
	actor := orEnv(a.flags.actor, "FOLDGRAPH_ACTOR")
	for _, flag := range [][2]string{{"--actor", actor}, {"--reason", a.flags.reason}} {
		if err := events.CheckValue(flag[1]); err != nil {
			return refusal.WrongCall("%s: %w", flag[0], err)
		}
	}
	return nil
}

func osUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), fmt.Sprintf("uid %d", os.Getuid()))
}

// CommandLine is a command that the user can paste to reach the same store. It
// leaves out passwords and tokens.
func (a *App) CommandLine(words ...string) string {
	f := &a.flags
	words = slices.Clone(words)
	var tail []string
	if at := slices.Index(words, "--"); at >= 0 {
		words, tail = words[:at:at], words[at:]
	}
	for _, flag := range [][2]string{
		{"--data", f.data}, {"--nats", phrase.WithoutCredentials(f.nats)}, {"--namespace", f.namespace},
		{"--index", f.index},
		{"--nats-context", f.context}, {"--js-domain", f.domain}, {"--inbox-prefix", f.inboxPrefix},
		{"--creds", f.creds}, {"--nkey", f.nkey}, {"--user", f.user},
		{"--tls-ca", f.tlsCA}, {"--tls-cert", f.tlsCert}, {"--tls-key", f.tlsKey},
		{"--embed-url", phrase.WithoutCredentials(f.embedURL)}, {"--embed-model", f.embedModel},
	} {
		if flag[1] != "" {
			words = append(words, flag[0], flag[1])
		}
	}
	if f.tlsFirst {
		words = append(words, "--tls-first")
	}
	words = append(words, tail...)
	for i, word := range words {
		words[i] = ShellQuote(word)
	}
	return strings.Join(words, " ")
}

// ThreadCommand is [App.CommandLine] for "PROGRAM VERB THREAD FLAGS...", also
// for a thread whose ID looks like a flag.
func (a *App) ThreadCommand(program, verb, thread string, flags ...string) string {
	if strings.HasPrefix(thread, "-") {
		return a.CommandLine(slices.Concat([]string{program, verb}, flags, []string{"--", thread})...)
	}
	return a.CommandLine(append([]string{program, verb, thread}, flags...)...)
}
