package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	stacktypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/dev/ddblocal"
)

const defaultTable = "onceward"

// targetFlags say which deployment an operator's command acts on.
type targetFlags struct {
	stack, profile, region string
	dynamodb, table        string
}

// target is a deployment's table.
type target struct {
	client *dynamodb.Client
	table  string
	// stack and config are set with --stack.
	stack  *stacktypes.Stack
	config aws.Config
}

// add gives the flags to cmd and to the commands beneath it.
func (f *targetFlags) add(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.stack, "stack", "", "the CloudFormation stack `NAME`, reached with your AWS credentials")
	flags.StringVar(&f.profile, "profile", "", "with --stack, the AWS profile `NAME`")
	flags.StringVar(&f.region, "region", "", "with --stack, the AWS region `NAME`")
	flags.StringVar(&f.dynamodb, "dynamodb", "", "the `URL` of a local DynamoDB, reached with dummy credentials")
	flags.StringVar(&f.table, "table", defaultTable, "with --dynamodb, the table's `NAME`")
}

// run finds the target and calls work on it.
func (f *targetFlags) run(cmd *cobra.Command, work func(context.Context, target) error) error {
	t, err := f.resolve(cmd)
	if err != nil {
		return err
	}
	return t.explain(work(cmd.Context(), t))
}

func (t target) explain(err error) error {
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return exitError{exitNotFound, fmt.Errorf("the table %s does not exist", t.table)}
	}
	return err
}

func (f *targetFlags) resolve(cmd *cobra.Command) (target, error) {
	switch {
	case f.stack == "" && f.dynamodb == "":
		return target{}, usagef("say where: --stack NAME, or --dynamodb URL --table NAME")
	case f.stack != "" && (f.dynamodb != "" || cmd.Flags().Changed("table")):
		return target{}, usagef("--stack finds its own table: leave out --dynamodb and --table")
	case f.stack != "":
		return f.resolveStack(cmd.Context())
	case f.profile != "" || f.region != "":
		return target{}, usagef("--profile and --region go with --stack; --dynamodb never uses your AWS credentials")
	case !isEndpoint(f.dynamodb):
		return target{}, usagef("--dynamodb takes %s", endpointForm)
	}
	return target{client: dynamodb.NewFromConfig(ddblocal.Config(f.dynamodb)), table: f.table}, checkTable(f.table)
}

func (f *targetFlags) awsConfig(ctx context.Context) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(f.profile), config.WithRegion(f.region))
	if err != nil {
		return cfg, fmt.Errorf("load your AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return cfg, usagef("no AWS region is set: pass --region, or set AWS_REGION")
	}
	return cfg, nil
}

// resolveTable finds a table on AWS that belongs to no stack.
func (f *targetFlags) resolveTable(ctx context.Context) (target, error) {
	cfg, err := f.awsConfig(ctx)
	if err != nil {
		return target{}, err
	}
	return target{client: dynamodb.NewFromConfig(cfg), table: f.table}, checkTable(f.table)
}

func (f *targetFlags) resolveStack(ctx context.Context) (target, error) {
	cfg, err := f.awsConfig(ctx)
	if err != nil {
		return target{}, err
	}
	out, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &f.stack})
	// CloudFormation has no error code of its own for a missing stack.
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "ValidationError" && strings.Contains(api.ErrorMessage(), "does not exist") {
		return target{}, exitError{exitNotFound, fmt.Errorf("there is no stack %s in %s", f.stack, cfg.Region)}
	}
	if err != nil {
		return target{}, fmt.Errorf("read the outputs of stack %s: %w", f.stack, err)
	}
	for _, stack := range out.Stacks {
		for _, output := range stack.Outputs {
			if aws.ToString(output.OutputKey) == "TableName" {
				return target{dynamodb.NewFromConfig(cfg), aws.ToString(output.OutputValue), &stack, cfg}, nil
			}
		}
	}
	return target{}, fmt.Errorf("stack %s has no output TableName: it is still being created, or is not Onceward's", f.stack)
}

const endpointForm = "an http or https URL with no credentials in it, such as http://127.0.0.1:8000"

func isEndpoint(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}

var tableName = regexp.MustCompile(`^[A-Za-z0-9_.-]{3,255}$`)

func checkTable(name string) error {
	if !tableName.MatchString(name) {
		return usagef("--table %q: a table's name is 3 to 255 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}
