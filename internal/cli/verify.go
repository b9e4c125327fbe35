package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire/public"
	"github.com/onceward/onceward/pkg/client"
)

const maxCopies = 64

type verifyFlags struct {
	serverFlags
	partFlags
	key, otherToken, otherProfile string
	copies                        int
	patience                      time.Duration
}

func verifyCommand(app App) *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify URL [TEXT]",
		Short: "Check a live deployment as a caller",
		Long: `Check a deployment's card, auth, paths, refusals, deduplication and streaming, as a caller.

The message that you name makes one real task, and the agent does what it says. The best is one that makes
the agent ask a question: that lets every check decide, and verify cancels the task instead of answering.
With no message, only the checks that make no task are run.

Exit codes: 0 all passed, 1 a check failed, 2 wrong usage, 8 none failed but some could not tell.`,
		Example: examples(app,
			"verify https://agent.example.com",
			"verify https://agent.example.com 'a message that makes the agent ask a question'",
			"verify https://abc123.execute-api.us-east-1.amazonaws.com/a2a/ --sigv4 --data @refund.json --json"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			config, err := f.plan(cmd, args)
			if err != nil {
				return err
			}
			return f.run(cmd, func(ctx context.Context, _ *client.Client) error {
				if err := f.identify(ctx, &config); err != nil {
					return f.unsigned(cmd, err)
				}
				return f.verify(ctx, cmd, config)
			})
		}),
	}
	f.addCredentials(cmd, 5*time.Minute)
	f.partFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "the message's `key`; that of an earlier run makes no new task (default: a new UUIDv7)")
	flags.IntVar(&f.copies, "copies", 8, "the `number` of sends that race; 1 leaves the race out")
	flags.DurationVar(&f.patience, "patience", 20*time.Second, "how long to wait for an event, and for the task to end")
	flags.StringVar(&f.otherToken, "other-token", "", "a second caller's `token`, to check isolation (default $ONCEWARD_OTHER_TOKEN)")
	flags.StringVar(&f.otherProfile, "other-profile", "", "with --sigv4, a second caller's AWS profile `NAME`")
	cmd.MarkFlagsMutuallyExclusive("other-token", "sigv4")
	return cmd
}

func (f *verifyFlags) plan(cmd *cobra.Command, args []string) (c operator.VerifyConfig, err error) {
	switch {
	case len(args) == 0 || len(args) > 2:
		return c, usagef("verify takes the server's URL and, in quotes, a text, and was given %d argument(s)", len(args))
	case serverRoot(args[0]) == "" || args[len(args)-1] == "":
		return c, usagef("an argument is empty: give the server's URL, and then a text or none")
	case cmd.Flags().Changed("key") && f.key == "":
		return c, usagef("--key is empty: give a value, or leave the flag out")
	case f.copies < 1 || f.copies > maxCopies:
		return c, usagef("--copies takes 1 to %d", maxCopies)
	case f.patience < time.Second:
		return c, usagef("--patience takes 1s or more")
	case f.otherProfile != "" && !f.sigv4:
		return c, usagef("--other-profile goes with --sigv4")
	}
	f.url = serverRoot(args[0])
	c = operator.VerifyConfig{URL: f.url, Copies: f.copies, Patience: f.patience, Message: task.Message{ID: f.key, Role: task.User}}
	if f.key == "" {
		key, err := uuid.NewV7()
		if err != nil {
			return c, err
		}
		c.Message.ID = key.String()
	}
	parts, err := f.parts(cmd, args[1:])
	if err != nil {
		return c, err
	}
	c.Message.Parts = public.StoredParts(parts)
	if err = task.CheckKey("The key", c.Message.ID); err == nil && len(parts) > 0 {
		err = c.Message.Check()
	}
	if err != nil {
		return c, exitError{exitUsage, err}
	}
	return c, nil
}

// serverRoot takes a stack's ApiUrl or its CardUrl.
func serverRoot(url string) string {
	return strings.TrimRight(strings.TrimSuffix(url, "/.well-known/agent-card.json"), "/")
}

// identify fills in the three kinds of credentials.
func (f *verifyFlags) identify(ctx context.Context, c *operator.VerifyConfig) error {
	if !f.sigv4 {
		c.Caller.Token, c.Wrong.Token = f.bearer(), forge(f.bearer())
		if token := cmp.Or(f.otherToken, os.Getenv("ONCEWARD_OTHER_TOKEN")); strings.ContainsFunc(token, unicode.IsControl) {
			return usagef("the second caller's token holds a control character, such as a line break: remove it")
		} else if token != "" {
			c.Other = &operator.VerifyCredentials{Token: token}
		}
		return nil
	}
	own, err := f.signer.credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	wrong := signer{credentials.NewStaticCredentialsProvider(own.AccessKeyID, rand.Text(), own.SessionToken), f.signer.region}
	c.Caller.Client, c.Wrong.Client = f.signer.client(), wrong.client()
	if f.otherProfile != "" {
		other, err := newSigner(ctx, f.url, f.otherProfile, f.signer.region)
		if err != nil {
			return err
		}
		c.Other = &operator.VerifyCredentials{Client: other.client()}
	}
	return nil
}

// forge changes one character near a token's end, in a key's secret or a JWT's signature. A token of no
// known form would be turned away before either was checked.
func forge(token string) string {
	if token == "" {
		return rand.Text()
	}
	forged, i := []byte(token), len(token)*9/10
	if forged[i] = 'A'; token[i] == 'A' || token[i] == 'a' {
		forged[i] = 'Q'
	}
	return string(forged)
}

func (f *verifyFlags) verify(ctx context.Context, cmd *cobra.Command, c operator.VerifyConfig) error {
	out := cmd.OutOrStdout()
	var unwritten error
	c.Checked = func(r operator.VerifyResult) { unwritten = cmp.Or(unwritten, f.showResult(out, r)) }
	c.Sending = func() {
		cmd.PrintErrf("\nSending your message, %d at once, under the key %s.\n"+
			"It makes one real task, which is canceled if it asks a question. To check again with no new task, add --key %[2]s.\n\n",
			c.Copies, shellQuote(plain(c.Message.ID)))
	}
	summary := operator.Verify(ctx, c)
	if err := cmp.Or(unwritten, f.showSummary(out, summary)); err != nil {
		return err
	}
	switch summary.Outcome {
	case operator.Fail:
		return errors.New("a check failed")
	case operator.Inconclusive:
		return exitError{exitInconclusive, errors.New("no check failed, but some could not tell")}
	}
	return nil
}

func (f *verifyFlags) showResult(w io.Writer, r operator.VerifyResult) error {
	if f.json {
		return writeJSONLine(w, r)
	}
	text := fmt.Sprintf("%-13s%-14s%s\n", r.Outcome, r.Check, plain(r.Detail))
	if r.Advice != "" {
		text += fmt.Sprintf("%27s%s\n", "", r.Advice)
	}
	_, err := io.WriteString(w, text)
	return err
}

func (f *verifyFlags) showSummary(w io.Writer, s operator.VerifySummary) error {
	if f.json {
		return writeJSONLine(w, struct {
			Summary operator.VerifySummary `json:"summary"`
		}{s})
	}
	text := "\nNo message of yours was sent.\n"
	if s.Key != "" {
		text = fmt.Sprintf("\nkey   %s\n", word(s.Key))
	}
	for _, id := range s.Tasks {
		text += fmt.Sprintf("task  %s\n", word(id))
	}
	if s.State != "" {
		text += fmt.Sprintf("state %s\n", word(string(s.State)))
	}
	_, err := io.WriteString(w, text)
	return err
}
