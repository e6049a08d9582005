package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// lastSealPatience bounds the seal of a fold service that has drained.
const lastSealPatience = 3 * time.Second

func sealCommand(app *cli.App) *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:   "seal --key FILE",
		Short: "Seal every thread's head in the ledger, and print a signed checkpoint",
		Long: `Seal every thread's head in the ledger, and print a signed checkpoint. An auditor who keeps
that and the public key can later show, with replay verify, that nothing sealed has changed.

The first seal makes FILE and FILE.pub if they are missing. Keep FILE out of the store and its
backups, and use it for one store. The last checkpoint is kept in FILE.checkpoint. If the
ledger lacks that, the store was restored, and the seal starts a new origin that says so.

A thread that does not extend its sealed head is refused. The others are sealed, the
checkpoint is printed, and the exit status is 1.`,
		Example: `  engine seal --key seal.key > checkpoint.txt
  replay verify --key seal.key.pub --against checkpoint.txt`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keyFile == "" {
				return refusal.WrongCall("--key FILE is missing; the first seal makes that file")
			}
			engine, err := app.OpenPlain(cmd.Context(), streams.MustExist)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			seal, err := engine.Seal(cmd.Context(), ops.SealRequest{Caller: app.Caller(), KeyFile: keyFile})
			if err != nil {
				return err
			}
			_, err = io.WriteString(app.Stdout, seal.Checkpoint.Text)
			if err != nil || len(seal.Refused) == 0 {
				return err
			}
			return fmt.Errorf("the seal leaves out %s that it refused; replay verify --key says more",
				cli.Plural(len(seal.Refused), "thread"))
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the `FILE` of the private seal key")
	return cmd
}

// openSealer also makes a store's first seal, so that every deletion from here on leaves its trail.
func openSealer(ctx context.Context, app *cli.App, engine *ops.Engine, keyFile string) (*ledger.Sealer, error) {
	sealer, err := engine.OpenSealer(ctx, ops.SealRequest{Caller: app.Caller(), KeyFile: keyFile})
	if err == nil && !sealer.HasCheckpoint() {
		_, err = sealer.Seal(ctx)
	}
	return sealer, err
}

// keepSealing seals in the background. Stop seals once more, so call it after the drain.
func keepSealing(ctx context.Context, app *cli.App, sealer *ledger.Sealer) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		sealer.Run(running, ledger.Interval)
	}()
	return func() {
		cancel()
		<-done
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSealPatience)
		defer cancel()
		if _, err := sealer.Seal(brief); err != nil {
			app.Warnf("the newest records are left to the next seal: %v", err)
		}
	}
}
