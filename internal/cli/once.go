package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/pkg/once"
)

// onceFlags say which store of package once a command acts on.
type onceFlags struct {
	target targetFlags
	file   string
	json   bool
}

func onceCommand(app App) *cobra.Command {
	f := &onceFlags{}
	cmd := group("once", "List and settle the doubts of package once")
	f.target.add(cmd)
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.file, "file", "", "the `file` of once.Open, which no other process may hold")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	flags.Lookup("table").Usage = "the table's `NAME`: on AWS, reached with your credentials, or with --dynamodb a local one"
	for _, name := range []string{"profile", "region"} {
		flags.Lookup(name).Usage = "on AWS, the " + name + " `NAME`"
	}
	cmd.AddCommand(onceDoubtsCommand(app, f), onceResolveCommand(app, f))
	return cmd
}

// run opens the store and calls work on it.
func (f *onceFlags) run(cmd *cobra.Command, work func(context.Context, *once.Store) error) error {
	onTable := func(ctx context.Context, t target) error { return work(ctx, once.DynamoDB(t.client, t.table)) }
	named, found := cmd.Flags().Changed("table"), f.target.stack != "" || f.target.dynamodb != ""
	switch {
	case f.file != "" && (named || found):
		return usagef("--file is a store of its own: leave out --stack, --dynamodb and --table")
	case found:
		return f.target.run(cmd, onTable)
	case named:
		t, err := f.target.resolveTable(cmd.Context())
		if err != nil {
			return err
		}
		return t.explain(onTable(cmd.Context(), t))
	case f.file == "":
		return usagef("say where: --file PATH, --stack NAME, --table NAME, or --dynamodb URL --table NAME")
	}
	// Open would make the file, and a mistyped path would then have no doubts.
	if _, err := os.Stat(f.file); err != nil {
		return exitError{exitNotFound, err}
	}
	store, err := once.Open(f.file)
	if err != nil {
		return err
	}
	return errors.Join(work(cmd.Context(), store), store.Close())
}

func onceDoubtsCommand(app App, f *onceFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "doubts",
		Short:   "List the keys whose work may have happened",
		Example: examples(app, "once doubts --stack "+app.Name, "once doubts --file once.db --json"),
		Args:    noArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd, func(ctx context.Context, store *once.Store) error {
				doubts := []once.Doubt{}
				for d, err := range store.Doubts(ctx) {
					if err != nil {
						return err
					}
					doubts = append(doubts, d)
				}
				switch {
				case f.json:
					return writeJSON(cmd.OutOrStdout(), doubts)
				case len(doubts) == 0:
					cmd.PrintErrln("No key is listed as in doubt.")
					return nil
				}
				table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "KEY\tNAME\tNAMESPACE\tCALLER\tFENCE\tDOWNSTREAM\tSETTLES\tWORK")
				for _, d := range doubts {
					work := "may have happened"
					if d.Unrecorded != "" {
						work = "happened, but " + plain(d.Unrecorded)
					}
					fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t%s\t%s\n",
						word(d.Key), word(d.Name), word(d.Namespace), word(d.Caller), d.Fence, word(string(d.Downstream)), d.SettlesAt.Format(time.RFC3339), work)
				}
				return table.Flush()
			})
		}),
	}
}
