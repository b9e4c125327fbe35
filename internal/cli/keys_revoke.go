package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/api"
)

func keysRevokeCommand(app App, flags *keysFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke an API key",
		Long:    "Revoke an API key, named by its ID or given whole. Its caller's tasks and other keys stay.",
		Example: examples(app, "keys revoke 3f9c1a7be04d2c68 --stack "+app.Name),
		Args:    oneArg("the key's ID"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return flags.run(cmd, func(ctx context.Context, ring api.Keyring) error {
				key, err := ring.Revoke(ctx, args[0])
				switch {
				case errors.Is(err, api.ErrNoKey):
					return exitError{exitNotFound, err}
				case err != nil:
					return err
				case flags.json:
					return writeJSON(cmd.OutOrStdout(), key)
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Revoked key %s of caller %s. It stops working within %s.\n", key.ID, word(key.Caller), api.RevocationDelay)
				return err
			})
		}),
	}
}
