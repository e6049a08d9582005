package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/report"
)

func (r *replay) reportCommand() *cobra.Command {
	var request audit.EvidenceRequest
	var trust trustFlags
	var out string
	cmd := &cobra.Command{
		Use:   "report (THREAD | [--graph G] [--since TIME] [--until TIME] [--where SQL]) [--out FILE]",
		Short: "Write a page for people: who was asked, who decided, and the outcome",
		Long: `Verifies a thread or a selection, as verify does, and writes one HTML page that has
no script and prints well. It tells what was asked, what each approver was shown
and answered, how their name is known, each override, what was abandoned or undone,
and the outcome. Of a thread that does not verify it tells only the fault, and
then exits with 1.

` + selectionHelp,
		Example: `  replay report t1 --out report.html
  replay report --graph loan --since '30d ago' --key seal.key.pub --against checkpoint.txt --out loans.html
  replay report --file january.jsonl --key seal.key.pub --signers allowed_signers --out report.html`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Thread, err = threadOrSelection(cmd, args, request.Selection)
			if err != nil {
				return err
			}
			if err := r.checkOut(out, trust); err != nil {
				return err
			}
			if err := r.readTrust(cmd, trust, &request.VerifyRequest); err != nil {
				return err
			}
			return r.read(cmd, needs{mayBeDamaged: true}, func(ctx context.Context, log source) error {
				if request.Thread == "" && !selects(cmd) {
					request.Thread = log.file.Thread()
				}
				return r.report(ctx, log, request, out)
			})
		},
	}
	addSelectionFlags(cmd, &request.Selection)
	trust.add(cmd)
	cmd.Flags().StringVar(&out, "out", "-", "write the page to `FILE`, or - for standard output")
	return r.reading(cmd)
}

// checkOut keeps the page from overwriting the evidence.
func (r *replay) checkOut(out string, trust trustFlags) error {
	switch {
	case out == "":
		return refusal.WrongCall("--out is empty; give a file such as report.html")
	case out == "-" && r.json:
		return refusal.WrongCall("--json prints what was verified, so the page needs --out FILE")
	}
	target, _ := os.Stat(out)
	for _, input := range []string{r.file, trust.key, trust.against, trust.signers} {
		source, _ := os.Stat(input)
		if os.SameFile(source, target) {
			return refusal.WrongCall("--out %s is a file that the report reads; give another", out)
		}
	}
	return nil
}

func (r *replay) report(ctx context.Context, log source, request audit.EvidenceRequest, out string) error {
	page, err := report.New(report.Scope{EvidenceRequest: request, File: r.file})
	if err != nil {
		return err
	}
	defer page.Close()
	var stop func()
	request.Progress, stop = r.progress(func(n int) string { return fmt.Sprintf("verifying: %d events so far", n) })
	verified, err := log.Evidence(ctx, ops.EvidenceRequest{Caller: r.Caller(), EvidenceRequest: request}, page.Add)
	stop()
	if err != nil {
		return err
	}
	if err := r.writeReport(page, verified, out); err != nil {
		return err
	}
	if r.json {
		err = r.Print(verified)
	}
	switch {
	case err != nil:
		return err
	case !verified.OK:
		return fmt.Errorf("the report is written, and says what does not verify; the first fault: %v",
			verified.Faults[0])
	case page.Threads() == 0:
		r.Warnf("%s", emptySelection)
	case out != "-":
		r.Notef("Wrote a report of %s to %s.", cli.Plural(page.Threads(), "thread"), cli.Safe(out))
	}
	return nil
}

func (r *replay) writeReport(page *report.Page, verified *audit.Report, out string) error {
	if out == "-" {
		return page.Write(r.Stdout, verified)
	}
	file, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // it holds users' data
	if err != nil {
		return refusal.WrongCall("--out: %w", err)
	}
	return errors.Join(page.Write(file, verified), file.Close())
}
