package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/api"
)

type createdKey struct {
	api.APIKey
	Secret string `json:"key"`
}

func keysCreateCommand(app App, flags *keysFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "create CALLER",
		Short:   "Create an API key for a caller",
		Long:    "Create an API key for a caller. Standard output gets the key alone. Only its hash is stored.",
		Example: examples(app, "keys create billing --stack "+app.Name),
		Args:    oneArg("the caller's name"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if err := api.CheckCallerName(args[0]); err != nil {
				return exitError{exitUsage, err}
			}
			return flags.run(cmd, func(ctx context.Context, ring api.Keyring) error {
				key, secret, err := ring.Create(ctx, args[0])
				if err != nil {
					return err
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), createdKey{key, secret})
				}
				cmd.PrintErrf("Created key %s for caller %s. Send it as a bearer token. It cannot be shown again:\n", key.ID, word(key.Caller))
				_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
				return err
			})
		}),
	}
}
