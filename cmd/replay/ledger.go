package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
)

// trustFlags name what an auditor has kept.
type trustFlags struct {
	key, against, signers string
	acceptRestore         bool
}

func (f *trustFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.key, "key", "",
		"check the ledger, or an export's proofs, with the public seal key in `FILE`")
	cmd.Flags().StringVar(&f.against, "against", "",
		"with --key, a checkpoint `FILE` that the ledger must extend; without, an earlier 'threads --json'")
	cmd.Flags().BoolVar(&f.acceptRestore, "accept-restore", false,
		"pass although the store was restored from a backup since that checkpoint")
	cmd.Flags().StringVar(&f.signers, "signers", "",
		"your own allowed_signers `FILE`: each signed answer must be by a key that it gives to the answer's actor")
}

// readTrust reads the files that the flags name into a request.
func (r *replay) readTrust(cmd *cobra.Command, f trustFlags, request *audit.VerifyRequest) (err error) {
	if cmd.Flags().Changed("signers") {
		request.Signers, err = r.readSigners(cmd.Context(), f.signers)
		if err != nil {
			return err
		}
	}
	keyed, anchored := cmd.Flags().Changed("key"), cmd.Flags().Changed("against")
	switch {
	case f.acceptRestore && (!keyed || !anchored):
		return refusal.WrongCall("--accept-restore needs --key and --against")
	case !keyed && anchored:
		request.Against, err = r.readHeads(f.against)
		return err
	case !keyed:
		return nil
	}
	request.AcceptRestore = f.acceptRestore
	request.Key, err = parseFile(cmd.Context(), r, "--key", f.key, ledger.ParsePublicKey)
	if err != nil || !anchored {
		return err
	}
	request.Checkpoint, err = parseFile(cmd.Context(), r, "--against", f.against, parseCheckpoint)
	return err
}

func parseCheckpoint(text string) (*ledger.Checkpoint, error) {
	checkpoint, err := ledger.ParseCheckpoint(text)
	if err != nil {
		return nil, fmt.Errorf("%w; with --key, give a checkpoint that engine seal printed", err)
	}
	return checkpoint, nil
}

func parseFile[T any](ctx context.Context, r *replay, flag, path string, parse func(string) (*T, error)) (*T, error) {
	text, err := r.ReadText(ctx, flag, "@"+path)
	if err != nil {
		return nil, err
	}
	parsed, err := parse(ledger.Text(text))
	if err != nil {
		return nil, refusal.WrongCall("%s %s: %w", flag, path, err)
	}
	return parsed, nil
}

func printLedger(p *page, report *audit.Report, request audit.VerifyRequest) {
	l := report.Ledger
	if report.OK {
		p.line("Sealed: %s, in the checkpoint %v.", cli.Plural(report.Sealed, "thread"), l.Checkpoint)
	}
	switch {
	case l.RestoredSince && !request.AcceptRestore:
		p.line("If you know of that restore, add --accept-restore.")
	case !report.OK:
	case l.InclusionOnly:
		p.line("The proof shows inclusion up to the last sealed head, and not that nothing came later.")
	case l.Against == nil:
		p.line("Whoever has the seal key could have sealed another history; --against a checkpoint rules that out.")
	case !l.RestoredSince:
		p.line("It extends the checkpoint of size %d.", l.Against.Size)
	default:
		p.line("A restore since the checkpoint %v is accepted. What was sealed after that backup is lost.", l.Against)
	}
	if l.SealedAt != 0 {
		p.line("The last seal was at %s (UTC).", stamp(l.SealedAt))
	}
	if s := l.Silence; s != nil && s.To.Std().Sub(s.From.Std()) > 2*ledger.Interval {
		p.line("The longest time with no seal was %v, from %s.",
			s.To.Std().Sub(s.From.Std()).Round(time.Second), stamp(s.From))
	}
	for _, restore := range l.Restores {
		p.line("Restored from a backup: the origin %s began at %s, after the checkpoint %v.",
			restore.Origin, stamp(restore.Time), restore.Known)
	}
	for _, deletion := range l.Deletions {
		p.line("%s", describeDeleted(deletion))
	}
	if len(l.Unsealed) > 0 {
		p.line("Too new to be sealed, in %s:", cli.Plural(len(l.Unsealed), "thread"))
	}
	for _, text := range some(l.Unsealed, describeUnsealed) {
		p.line("  %s", text)
	}
}

func describeUnsealed(u audit.Unsealed) string {
	return fmt.Sprintf("%q: its last %s", u.Thread, cli.Plural(u.Records, "record"))
}

func describeDeleted(d audit.Deleted) string {
	text := fmt.Sprintf("Deleted: %q at %s%s", d.Thread, stamp(d.Time), byWhom(d.Actor, d.Reason))
	if d.Erased {
		text += ", and erased"
	}
	if d.Incomplete {
		text += "; " + incompleteTrail
	}
	if d.Reused {
		text += "; its ID is in use again"
	}
	if !d.Signed {
		text += "; the deletion is too new to be sealed"
	}
	return text + "."
}

const incompleteTrail = "it did not end with its last sealed head, so decisions may be missing"

func (r *replay) showTrail(trail *ledger.Trail) error {
	if r.json {
		return r.Print(trail)
	}
	return r.write(func(p *page) error {
		printTrail(p, trail)
		return nil
	})
}

func printTrail(p *page, trail *ledger.Trail) {
	p.line("Thread %s is deleted. The ledger keeps who decided, and no value, question or note.", trail.Thread)
	p.line("This trail is %s: the events that could confirm it are gone.", trail.Source)
	if !trail.Signed {
		p.line("Its end is not signed until the next seal.")
	}
	s := &historyPrinter{page: p}
	labels := make([]string, len(trail.Decisions))
	for i, d := range trail.Decisions {
		if d.Step >= 0 {
			labels[i] = fmt.Sprintf("step %d", d.Step)
		}
		s.width = max(s.width, len(labels[i]))
	}
	for i, d := range trail.Decisions {
		s.row(labels[i], d.Time, describeTrailEntry(d))
	}
}

func describeTrailEntry(d ledger.TrailEntry) string {
	text := string(d.Kind)
	if d.Erased {
		text = "erased"
	}
	if d.Approved != nil && *d.Approved {
		text = "approved"
	} else if d.Approved != nil {
		text = "not approved"
	}
	if d.Override {
		text = "override: " + text
	}
	if d.Node != "" {
		text += " at " + d.Node
	}
	text += fmt.Sprintf("%s [%s]", byWhom(d.Actor, d.Reason), d.Grade)
	if d.Incomplete {
		text += "; " + incompleteTrail
	}
	return text
}
