package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// shownSettings is the output of settings --json.
type shownSettings struct {
	Namespace  string    `json:"namespace"`
	Auth       string    `json:"auth"`
	RestoredAt time.Time `json:"restoredAt,omitzero"`
}

func settingsCommand(app App) *cobra.Command {
	var target targetFlags
	var asJSON, forgetAuth bool
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show what a table remembers of its deployment",
		Long: `Show what a table remembers of its deployment: the namespace of its downstream keys, how its
callers get their names, and when it was found to have been restored.

--forget-auth lets the stack's present Auth and JwtIssuer take over. Callers then have other
names: their tasks are hidden from them, and a message that they send again runs again.`,
		Example: examples(app, "settings --stack "+app.Name),
		Args:    noArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			t, err := target.resolve(cmd)
			if err != nil {
				return err
			}
			tasks := &store.Store{Registry: store.RegistryOf(ddbregistry.New(t.client, t.table))}
			s, err := tasks.ChangeSettings(cmd.Context(), func(s task.Settings) (task.Settings, error) {
				if forgetAuth {
					s.Auth = ""
				}
				return s, nil
			})
			if err != nil {
				return t.explain(err)
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), shownSettings{s.Namespace, s.Auth, s.RestoredAt.UTC()})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Namespace  %s\nAuth       %s\nRestored   %s\n",
				plain(cmp.Or(s.Namespace, "not set yet")), plain(cmp.Or(s.Auth, "set by the next caller")), cmp.Or(s.RestoredAt.String(), "never"))
			return err
		}),
	}
	target.add(cmd)
	cmd.Flags().BoolVar(&forgetAuth, "forget-auth", false, "let another Auth or JwtIssuer be used on this table")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
