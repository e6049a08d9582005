package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func userCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Add, list and remove users",
		Long: `Add, list and remove users. Each has a token and a role for the HTTP API, and may have
groups and an SSH key for approvals. Every change is kept, with who made it and when.`,
		Example: `  engine user add bob --role user --group credit
  engine user list`,
	}
	cmd.AddCommand(addUserCommand(app), listUsersCommand(app), removeUserCommand(app))
	return cmd
}

func addUserCommand(app *cli.App) *cobra.Command {
	var (
		user    ops.User
		keyFile string
	)
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, and print their token",
		Long: `Add a user, and print their token. Only its hash is stored, so it is printed just once.
A name has no colon or slash, and is never used again, even after a removal.`,
		Example: `  engine user add bob --role user --group credit --graph loan --key ~/.ssh/id_ed25519.pub`,
		Args:    cli.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			user.Name = args[0]
			if cmd.Flags().Changed("key") {
				user.Key, err = app.ReadText(cmd.Context(), "--key", "@"+keyFile)
				if err != nil {
					return err
				}
				if strings.TrimSpace(user.Key) == "" {
					return refusal.WrongCall("--key: %q is empty; give a file with an SSH public key", keyFile)
				}
			}
			engine, err := app.OpenPlain(cmd.Context(), streams.Create)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			token, err := engine.AddUser(cmd.Context(), ops.AddUserRequest{Caller: app.Caller(), User: user})
			if err != nil {
				return err
			}
			return app.Print(struct {
				User  string `json:"user"`
				Token string `json:"token"`
			}{user.Name, token})
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&user.Role), "role", "user", "the `ROLE`: user, operator, auditor or admin")
	flags.StringSliceVar(&user.Groups, "group", nil, "a `GROUP` that the user is in; may be repeated")
	flags.StringSliceVar(&user.Graphs, "graph", nil, "narrow the role to the graph `NAME`; may be repeated")
	flags.StringVar(&keyFile, "key", "", "the `FILE` of the SSH public key that signs the user's answers")
	return cmd
}

func listUsersCommand(app *cli.App) *cobra.Command {
	var history bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the users, with who added each and when",
		Example: `  engine user list --history`,
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			engine, err := app.OpenPlain(cmd.Context(), streams.ReadOnly)
			if ops.Code(err) == ops.NoStore {
				app.Warnf("%v", err)
				return app.Print([]any{})
			}
			if err != nil {
				return err
			}
			defer app.Close(engine)
			list := engine.Users
			if history {
				list = engine.UserChanges
			}
			found, err := list(cmd.Context(), app.Caller())
			if err != nil {
				return err
			}
			return app.Print(append([]ops.UserChange{}, found...))
		},
	}
	cmd.Flags().BoolVar(&history, "history", false, "list every addition and removal, oldest first")
	return cmd
}

func removeUserCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a user, at once on every service",
		Example: `  engine user remove bob --reason "has left"`,
		Args:    cli.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, err := app.OpenPlain(cmd.Context(), streams.MustExist)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			removal, err := engine.RemoveUser(cmd.Context(), ops.UserRequest{Caller: app.Caller(), Name: args[0]})
			if err != nil {
				return err
			}
			return app.Print(removal)
		},
	}
}
