package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/pkg/once"
)

// onceResolution is what an operator has found out about a doubt. It is also the command's JSON.
type onceResolution struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Caller    string `json:"caller"`
	Key       string `json:"key"`
	Fence     int64  `json:"fence"`
	Outcome   string `json:"outcome"`

	result  string
	failure once.Failure
	notDone bool
}

func onceResolveCommand(app App, f *onceFlags) *cobra.Command {
	var r onceResolution
	cmd := &cobra.Command{
		Use:   "resolve KEY",
		Short: "Settle a doubt with what you have found out",
		Long: `Settle a doubt with what you have found out. Give the name, namespace, caller and fence that 'once doubts' shows.

` + exitCodes + "\n4 no such doubt is open, or it is too soon for --not-done.",
		Example: examples(app, `once resolve order-17 --name refund --fence 1 --result '{"id":"re_1"}' --stack `+app.Name,
			"once resolve order-17 --name refund --fence 1 --not-done --file once.db"),
		Args: oneArg("the key"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			switch r.Key = args[0]; {
			case r.Name == "" || r.Fence < 1:
				return usagef("give the doubt's --name and --fence, as '%s once doubts' shows them", app.Name)
			case r.result == "" && r.failure.Message == "" && !r.notDone:
				return usagef("say what happened: --result JSON, --failed MESSAGE or --not-done")
			case r.failure.Code != "" && r.failure.Message == "":
				return usagef("--code goes with --failed")
			case r.result != "":
				result, err := jsonFlag(cmd, "--result", r.result)
				if err != nil {
					return err
				}
				r.result = string(result)
			}
			switch err := f.run(cmd, r.settle); {
			case errors.Is(err, once.ErrFenced), errors.Is(err, once.ErrTooSoon):
				return exitError{exitRefused, err}
			case err != nil:
				return err
			case f.json:
				return writeJSON(cmd.OutOrStdout(), r)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Resolved key %s of %s as %s.\n", word(r.Key), word(r.Name), r.Outcome)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Name, "name", "", "the call's `NAME`")
	flags.StringVar(&r.Namespace, "namespace", "", "the call's `NAMESPACE`, if it has one")
	flags.StringVar(&r.Caller, "caller", "", "the key's `CALLER`, if it has one")
	flags.Int64Var(&r.Fence, "fence", 0, "the doubt's fence `N`")
	flags.StringVar(&r.result, "result", "", "the work happened, and this `JSON` or @FILE is its result")
	flags.StringVar(&r.failure.Message, "failed", "", "the work was refused, with this `MESSAGE`")
	flags.StringVar(&r.failure.Code, "code", "", "with --failed, the failure's `CODE`")
	flags.BoolVar(&r.notDone, "not-done", false, "the work never happened, so the next call runs it")
	cmd.MarkFlagsMutuallyExclusive("result", "failed", "not-done")
	return cmd
}

func (r *onceResolution) settle(ctx context.Context, store *once.Store) error {
	call := once.Call[struct{}, json.RawMessage]{Store: store, Name: r.Name, Options: once.Options{Namespace: r.Namespace}}.For(r.Caller)
	switch {
	case r.notDone:
		r.Outcome = "not-done"
		return call.ResolveNotDone(ctx, r.Key, r.Fence)
	case r.result == "":
		r.Outcome = "failed"
		return call.ResolveFailed(ctx, r.Key, r.Fence, r.failure)
	}
	r.Outcome = "done"
	return call.Resolve(ctx, r.Key, r.Fence, json.RawMessage(r.result))
}
