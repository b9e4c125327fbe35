package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/pkg/inbox"
	"github.com/onceward/onceward/pkg/once"
)

const listenSecretEnv = "ONCEWARD_WEBHOOK_SECRET"

type listenFlags struct {
	addr, token, file string
	secrets           []string
	json              bool
}

func listenCommand(app App) *cobra.Command {
	var f listenFlags
	cmd := &cobra.Command{
		Use:   "listen",
		Short: "Receive webhooks on loopback and print each event once",
		Long: `Receive webhooks on loopback, verify their signatures, and print each event once.
Events go to standard output. Duplicates and refusals are noted on standard error.`,
		Example: examples(app, "listen --secret whsec_…", "listen --json --file seen.db"),
		Args:    noArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd.Context(), app, cmd.OutOrStdout(), cmd.ErrOrStderr())
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "addr", "127.0.0.1:9000", "the loopback `address` to listen on")
	flags.StringArrayVar(&f.secrets, "secret", nil, "the signing `secret`; repeat it during a rotation (default $"+listenSecretEnv+")")
	flags.StringVar(&f.token, "push-token", "", "refuse events whose subscription lacks this `token`")
	flags.StringVar(&f.file, "file", "", "remember printed events in this `file` across restarts (default: until exit)")
	flags.BoolVar(&f.json, "json", false, "print one JSON object a line")
	return cmd
}

func (f *listenFlags) run(ctx context.Context, app App, stdout, stderr io.Writer) (err error) {
	if len(f.secrets) == 0 {
		f.secrets = strings.Fields(os.Getenv(listenSecretEnv))
	}
	if len(f.secrets) == 0 {
		return usagef("give the signing secret, which '%s dev' prints as it starts, in --secret or %s", app.Name, listenSecretEnv)
	}
	if host, _, err := net.SplitHostPort(f.addr); err != nil || !operator.IsLoopback(host) {
		return usagef("--addr %s is not a loopback address and port, such as 127.0.0.1:9000", word(f.addr))
	}
	if f.file == "" {
		dir, err := os.MkdirTemp("", "onceward-listen-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		f.file = filepath.Join(dir, "seen.db")
	}
	store, err := once.Open(f.file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	// An event that cannot be printed is not marked, and there is no use in taking more.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	events, notices := newPrinter(stdout), newPrinter(stderr)
	log := slog.New(lineHandler{printer: notices})
	handler, err := inbox.New(inbox.Config{
		Store: store, Senders: []inbox.Sender{{Name: "listen", Secrets: f.secrets, Token: f.token}}, Logger: log,
		Handle: func(_ context.Context, e inbox.Event) error {
			err := events.received(e, f.json)
			if err != nil {
				stop(exitError{exitFailure, fmt.Errorf("print an event: %w", err)})
			}
			return err
		},
	})
	if err != nil {
		return usagef("a secret is whsec_ followed by base64: check --secret or %s", listenSecretEnv)
	}
	listener, err := listen(f.addr, false)
	if err != nil {
		return err
	}
	defer listener.Close()
	notices.begin(listenBanner(app, "http://"+listener.Addr().String()+"/", f.token != ""))
	err = serve(ctx, listener, handler, log)
	if failure, ok := errors.AsType[exitError](context.Cause(ctx)); ok {
		return failure
	}
	return err
}

// listenBanner holds no secret: terminals get logged and shared.
func listenBanner(app App, url string, hasToken bool) string {
	var flag, member string
	if hasToken {
		flag, member = ` --push-token "$PUSH_TOKEN"`, `,"token":"…"`
	}
	return fmt.Sprintf(`%s listen is receiving webhooks at %s

Point a send at it:

  %s send --push %s%s %s

or add this to the params of tasks/send: "pushNotification":{"url":%q%s}

`, app.Name, url, app.Name, shellQuote(url), flag, shellQuote(plain(exampleText(app.Card))), url, member)
}
