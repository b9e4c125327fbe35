package cli

import (
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/api"
)

func keysListCommand(app App, flags *keysFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List API keys, without their secrets",
		Example: examples(app, "keys list --stack "+app.Name, "keys list --stack "+app.Name+" --json"),
		Args:    noArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(ctx context.Context, ring api.Keyring) error {
				keys, err := ring.List(ctx)
				switch {
				case err != nil:
					return err
				case flags.json:
					return writeJSON(cmd.OutOrStdout(), keys)
				case len(keys) == 0:
					cmd.PrintErrf("There are no keys. Make one with '%s keys create CALLER'.\n", app.Name)
					return nil
				}
				table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "ID\tCALLER\tCREATED\tREVOKED")
				for _, key := range keys {
					revoked := "-"
					if !key.RevokedAt.IsZero() {
						revoked = key.RevokedAt.Format(time.RFC3339)
					}
					fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", word(key.ID), word(key.Caller), key.CreatedAt.Format(time.RFC3339), revoked)
				}
				return table.Flush()
			})
		}),
	}
}
