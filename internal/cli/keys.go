package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/api"
)

// keysFlags are those that every keys command takes.
type keysFlags struct {
	target targetFlags
	json   bool
}

func keysCommand(app App) *cobra.Command {
	var flags keysFlags
	cmd := group("keys", "Create, list and revoke API keys")
	cmd.Long = `Create, list and revoke the API keys of a stack with Auth=apikey.

Tasks belong to a key's caller, not to the key. To rotate a key, create another
for the same caller, switch to it, and revoke the first.`
	cmd.Example = examples(app, "keys create billing --stack "+app.Name, "keys list --dynamodb http://127.0.0.1:8000 --table onceward")
	flags.target.add(cmd)
	cmd.PersistentFlags().BoolVar(&flags.json, "json", false, "print JSON")
	cmd.AddCommand(keysCreateCommand(app, &flags), keysListCommand(app, &flags), keysRevokeCommand(app, &flags))
	return cmd
}

func (f *keysFlags) run(cmd *cobra.Command, work func(context.Context, api.Keyring) error) error {
	return f.target.run(cmd, func(ctx context.Context, t target) error {
		return work(ctx, api.Keyring{Client: t.client, Table: t.table})
	})
}
