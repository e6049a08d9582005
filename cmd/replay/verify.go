package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// progressLogged is how often progress is written where there is no terminal.
const progressLogged = 5 * time.Second

func (r *replay) verifyCommand() *cobra.Command {
	var trust trustFlags
	cmd := &cobra.Command{
		Use:   "verify [THREAD] [--key FILE] [--against FILE]",
		Short: "Refold from the first event, and check every record",
		Long: `Checks one thread and its subgraphs, or every thread: that each record follows
from the one before, that the writes it names are there unchanged, and that the
reducers and routers still give what it recorded. It names the thread, step and
cause of each thread's first fault, and then exits with 1.

A chain that was cut short, or rewritten to its end, is still sound in itself.
To expose that, give the public --key of a sealed store, and --against a checkpoint
that engine seal printed. Without a key, --against takes an earlier 'replay threads --json'.`,
		Example: `  replay verify
  replay verify --key seal.key.pub --against checkpoint.txt
  replay verify --against heads.json
  replay verify --file t1.jsonl --signers allowed_signers`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var request audit.VerifyRequest
			if request.Thread, err = optionalThread(args); err != nil {
				return err
			}
			if err := r.readTrust(cmd, trust, &request); err != nil {
				return err
			}
			anchored := request.Against != nil
			checked := false
			lenient := needs{mayLackStore: len(args) == 0 && !anchored && request.Key == nil, mayBeDamaged: true}
			err = r.read(cmd, lenient, func(ctx context.Context, log source) error {
				if log.file != nil && anchored && request.Thread == "" {
					request.Thread = log.file.Thread() // the listing's other threads were never in it
				}
				checked = true
				return r.verify(ctx, log, request)
			})
			if !checked && ops.Code(err) == ops.Damaged { // the store does not open
				return r.showReport(audit.ReportOf(err), request)
			}
			return err
		},
	}
	trust.add(cmd)
	return r.reading(cmd)
}

func (r *replay) readSigners(ctx context.Context, path string) (*sshsign.Signers, error) {
	text, err := r.ReadText(ctx, "--signers", "@"+path)
	if err != nil {
		return nil, err
	}
	signers, err := sshsign.ParseSigners(text)
	if err != nil {
		return nil, refusal.WrongCall("--signers: %s:%w", path, err)
	}
	return signers, nil
}

func (r *replay) readHeads(path string) ([]views.Summary, error) {
	in, err := r.OpenInput("--against", path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return audit.ReadHeads(path, in)
}

// progress shows a count on a terminal, and elsewhere logs it now and then.
func (r *replay) progress(describe func(n int) string) (advance func(n int), stop func()) {
	var count atomic.Int64
	logged := time.Now()
	return func(n int) {
		count.Store(int64(n))
		if time.Since(logged) > progressLogged && !r.ShowsProgress() {
			logged = time.Now()
			r.Notef("%s", describe(n))
		}
	}, r.Progress(func() string { return describe(int(count.Load())) })
}

func (r *replay) verify(ctx context.Context, log source, request audit.VerifyRequest) error {
	var stop func()
	request.Progress, stop = r.progress(func(n int) string { return fmt.Sprintf("verifying: %d events so far", n) })
	report, err := log.Verify(ctx, ops.VerifyRequest{Caller: r.Caller(), VerifyRequest: request})
	stop()
	if err != nil {
		return err
	}
	err = r.showReport(report, request)
	isOneThread := log.file != nil && log.file.Thread() != ""
	if err != nil || r.json || !isOneThread || request.Against != nil || request.Key != nil {
		return err
	}
	return r.showHead(ctx, log)
}

// showHead is for an auditor who has only a file, which may be sound and yet cut short or rewritten.
func (r *replay) showHead(ctx context.Context, log source) error {
	result, err := log.State(ctx, r.Thread(log.file.Thread()))
	if err == nil {
		r.Notef("Its head is %s. Compare that with one that you trust, or use --against.", result.Head)
	}
	return err
}

func (r *replay) showReport(report *audit.Report, request audit.VerifyRequest) (err error) {
	if r.json {
		err = r.Print(report)
	} else {
		err = r.write(func(p *page) error {
			printReport(p, report, request)
			return nil
		})
	}
	switch {
	case err != nil || report.OK:
		return err
	case cli.IsTerminal(r.Stdout):
		return cli.ErrReported
	}
	return fmt.Errorf("the log does not verify; the first fault: %v", report.Faults[0])
}

func printReport(p *page, report *audit.Report, request audit.VerifyRequest) {
	for _, fault := range report.Faults {
		p.line("FAULT  %v", fault)
	}
	for _, note := range report.Notes {
		p.line("note   %v", note)
	}
	checked := fmt.Sprintf("%s, %s, %s",
		cli.Plural(report.Threads, "thread"), cli.Plural(report.Steps, "step"), cli.Plural(report.Events, "event"))
	if report.Deleted > 0 {
		checked += ", and the tombstones of " + cli.Plural(report.Deleted, "deleted thread")
	}
	if report.OK {
		p.line("OK: checked %s.", checked)
	} else {
		p.line("FAILED: %s. Checked %s.", cli.Plural(len(report.Faults), "fault"), checked)
	}
	if report.Ledger != nil {
		printLedger(p, report, request)
	}
	if request.Against != nil {
		p.line("Earlier heads still in their chains: %d.", report.Anchored)
	}
	switch {
	case request.Signers != nil && report.OK:
		p.line("Signed by an allowed signer: %s.", cli.Plural(report.Signed, "answer"))
	case request.Signers == nil && report.Signed > 0:
		p.line("Signed, by keys that only --signers ties to their actors: %s.", cli.Plural(report.Signed, "answer"))
	}
	if report.Trusted > 0 {
		p.line("Taken on trust and not recomputed, because of Go reducers or routers: %s.",
			cli.Plural(report.Trusted, "step"))
	}
	if report.Migrations > 0 {
		p.line("Taken as recorded: %s.", cli.Plural(report.Migrations, "migration"))
	}
}
