package cli

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/operator"
)

func consoleCommand(app App) *cobra.Command {
	var flags deploymentFlags
	var addr string
	refresh := 5 * time.Second
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve a web page for finding tasks and finishing parked ones",
		Long: `Serve a web page on loopback that shows tasks, their effects, timelines and trees, and can
redrive, resolve and cancel them. With --stack it reads and acts with your AWS credentials.

Open the address that it prints. It holds a token, which is new on each start.`,
		Example: examples(app,
			"console --stack "+app.Name,
			"console --stack "+app.Name+" --profile prod --addr 127.0.0.1:8090",
			"console --dynamodb http://127.0.0.1:8000 --table shared"),
		Args: noArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			if host, _, err := net.SplitHostPort(addr); err != nil || !operator.IsLoopback(host) {
				return usagef("--addr %s is not a loopback HOST:PORT, such as 127.0.0.1:8090; from another machine, forward the port with ssh -L", word(addr))
			}
			d, err := flags.open(cmd)
			if err != nil {
				return err
			}
			listener, err := listen(addr, false)
			if err != nil {
				return err
			}
			defer listener.Close()
			c := operator.Console{Admin: d.Admin, Where: d.where, Who: d.who(), Token: rand.Text(), Refresh: refresh}
			cmd.PrintErrf("Serving %s as %s. Whoever has this address on this machine can act as you:\n", d.where, plain(c.Who))
			fmt.Fprintln(cmd.OutOrStdout(), c.URL(localURL(listener.Addr().(*net.TCPAddr))))

			out := newPrinter(cmd.ErrOrStderr())
			out.begin("")
			return serve(cmd.Context(), listener, c.Before(http.RedirectHandler(operator.ConsolePath, http.StatusFound)), slog.New(lineHandler{printer: out}))
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:0", "listen on the loopback `HOST:PORT`; port 0 picks a free one")
	cmd.Flags().Var(duration{&refresh, time.Second}, "refresh", "the pause between an open page's reads")
	return cmd
}

func devConsole(d operator.Admin, where string) operator.Console {
	return operator.Console{Admin: d, Where: "dev: " + where, Who: systemUser(), Token: rand.Text(), Refresh: time.Second}
}
