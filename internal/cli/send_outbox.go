package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/store/embedded"
	"github.com/onceward/onceward/pkg/client"
	"github.com/onceward/onceward/pkg/once"
)

const nothingPending = "Nothing is pending in the outbox for this URL and caller."

// outboxFlags say where send saves its messages.
type outboxFlags struct{ file, table, dynamodb, caller string }

func (f *outboxFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.file, "outbox", filepath.Join(".onceward", "outbox.db"), "the outbox's `file`")
	flags.StringVar(&f.table, "outbox-table", "", "keep the outbox in the DynamoDB table `NAME`, reached with your AWS credentials")
	flags.StringVar(&f.dynamodb, "dynamodb", "", "with --outbox-table, the `URL` of a local DynamoDB, reached with dummy credentials")
	flags.StringVar(&f.caller, "caller", "", "a `NAME` for a part of the outbox; it lets a new token recover on a server that cannot say who the caller is")
	cmd.MarkFlagsMutuallyExclusive("outbox", "outbox-table")
}

func (f *outboxFlags) withOutbox(ctx context.Context, config client.Config, work func(*client.Client) error) (err error) {
	if config.Outbox, err = f.open(ctx, config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, config.Outbox.Close()) }()
	config.Caller = f.caller
	c, err := client.New(config)
	if err != nil {
		return exitError{exitUsage, err}
	}
	return work(c)
}

func (f *outboxFlags) open(ctx context.Context, config client.Config) (*once.Store, error) {
	switch {
	case f.dynamodb != "" && (f.table == "" || !isEndpoint(f.dynamodb)):
		return nil, usagef("--dynamodb goes with --outbox-table, and takes %s", endpointForm)
	case f.dynamodb != "":
		return once.DynamoDB(dynamodb.NewFromConfig(ddblocal.Config(f.dynamodb)), f.table), nil
	case f.table != "":
		cfg, err := awsconfig.LoadDefaultConfig(ctx)
		if err != nil {
			return nil, fmt.Errorf("load your AWS configuration: %w", err)
		}
		if cfg.Region == "" {
			return nil, usagef("no AWS region is set: set AWS_REGION")
		}
		return once.DynamoDB(dynamodb.NewFromConfig(cfg), f.table), nil
	}
	// Each try waits a while for the lock.
	for first := true; ; first = false {
		store, err := once.Open(f.file)
		if !errors.Is(err, embedded.ErrLocked) {
			return store, err
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("nothing was sent, because another process holds the outbox %s: try again, or give another --outbox", f.file)
		}
		if first {
			config.Logger.Info("waiting for another process to let go of the outbox", "file", f.file)
		}
	}
}

func (f *sendFlags) listPending(ctx context.Context, cmd *cobra.Command, c *client.Client) error {
	none := true
	for in, err := range c.Pending(ctx) {
		if none = false; err != nil {
			return f.failed(cmd, "", err)
		}
		if f.json {
			err = writeJSONLine(cmd.OutOrStdout(), in)
		} else {
			words := []string{word(in.Key), in.SavedAt.Format(time.RFC3339), "unsent"}
			if in.Attempted {
				words[2] = "attempted"
			}
			if in.TaskID != "" {
				words = append(words, "task="+word(in.TaskID))
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(append(words, receivedParts(in.Parts)...), " "))
		}
		if err != nil {
			return err
		}
	}
	return f.listElsewhere(ctx, cmd, c, none)
}

// listElsewhere says what is pending for other URLs. If that is all that --recover finds, it has not done its work.
func (f *sendFlags) listElsewhere(ctx context.Context, cmd *cobra.Command, c *client.Client, noneHere bool) error {
	if noneHere {
		cmd.PrintErrln(nothingPending)
	}
	var first string
	for stray, err := range c.Elsewhere(ctx) {
		if err != nil {
			return f.failed(cmd, "", err)
		}
		words := append([]string{cmd.Root().Name(), "send", "--recover", "--url", stray.URL}, givenFlags(cmd, "sigv4", "token", "outbox", "outbox-table", "dynamodb")...)
		if stray.Caller != "" {
			words = append(words, "--caller", stray.Caller)
		}
		cmd.PrintErrf("%s is pending for %s. To finish it: %s\n", word(stray.Key), word(stray.URL), pasteLine(words))
		first = cmp.Or(first, stray.Key)
	}
	if first == "" || !noneHere || !f.recover {
		return nil
	}
	return f.failed(cmd, first, exitError{exitPending, errors.New("nothing was recovered, and messages are pending for another URL or --caller")})
}
