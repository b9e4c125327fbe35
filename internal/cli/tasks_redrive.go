package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/task"
)

const parallelRedrives = 8

func tasksRedriveCommand(app App, f *tasksFlags) *cobra.Command {
	a, all := operator.Action{Verb: operator.Redrive}, false
	cmd := f.actCommand(&a, &cobra.Command{
		Use:   "redrive (ID | --all)",
		Short: "Give parked tasks a fresh set of attempts",
		Long: `Give a parked task a fresh set of attempts. Its recorded steps do not run again.

--all takes each task that is parked when it starts, once. It skips those that need
resolve, those whose turn was cut short, and those that have moved on meanwhile.`,
		Example: examples(app, "tasks redrive t-9f2c --stack "+app.Name, "tasks redrive --all --why 'the payment service is back' --stack "+app.Name),
	})
	cmd.Flags().BoolVar(&all, "all", false, "every parked task, or with --caller all of that caller's")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case all && (len(args) > 0 || cmd.Flags().Changed("fence")):
			return usagef("--all takes no ID and no --fence")
		case !all && len(args) != 1:
			return usagef("redrive takes one task's ID, or --all")
		}
		return nil
	}
	cmd.RunE = f.run(func(cmd *cobra.Command, d deployment, args []string) error {
		if all {
			return f.redriveAll(cmd, d, a)
		}
		return f.act(cmd, d, a, args[0])
	})
	return cmd
}

// redrives is what --all did to each task.
type redrives struct {
	Redriven []operator.Summary `json:"redriven"`
	Skipped  []leftTask         `json:"skipped"`
	Failed   []leftTask         `json:"failed"`
}

// leftTask is a task that --all did not redrive.
type leftTask struct {
	operator.Ref
	problem
}

func (f *tasksFlags) redriveAll(cmd *cobra.Command, d deployment, a operator.Action) error {
	// The list is complete before the first redrive, so a task that parks again is not taken twice.
	bar := newProgress(cmd)
	parked, _, err := listTasks(cmd.Context(), d, operator.Filter{Caller: f.caller, Parked: true}, bar)
	if err != nil {
		return err
	}
	a.Who = d.who()
	if err := a.CheckNote(); err != nil {
		return err
	}
	done := redriveEach(cmd.Context(), d, a, parked, bar)
	if f.json {
		err = writeJSON(cmd.OutOrStdout(), done)
	} else {
		_, err = fmt.Fprint(cmd.OutOrStdout(), done.text())
	}
	if len(done.Failed) > 0 {
		err = errors.Join(err, printed{fmt.Errorf("%d task(s) may still be parked: it is safe to run this again", len(done.Failed))})
	}
	return err
}

func redriveEach(ctx context.Context, d operator.Admin, a operator.Action, parked []operator.Summary, bar *progress) redrives {
	defer bar.clear()
	var (
		g        errgroup.Group
		mu       sync.Mutex
		finished int
		errs     = make([]error, len(parked))
	)
	g.SetLimit(parallelRedrives)
	for i, s := range parked {
		a := a
		a.Ref, a.Fence = operator.Ref{Caller: s.Caller, ID: s.ID}, s.Fence
		g.Go(func() error {
			if s.Parked.Next != operator.Redrive {
				errs[i] = task.Invalid("It is parked as %s, and needs resolve.", s.Parked.Reason)
			} else if s.Parked.Reason == task.ParkCutShort {
				errs[i] = task.Invalid("It is parked as %s, and its turn could repeat an effect. Check that, then redrive it by its ID.", s.Parked.Reason)
			} else if errs[i] = ctx.Err(); errs[i] == nil {
				if s, errs[i] = d.Act(ctx, a); errs[i] == nil {
					parked[i] = s
				}
			}
			mu.Lock()
			defer mu.Unlock()
			finished++
			bar.show("Redriving: %d of %d", finished, len(parked))
			return nil
		})
	}
	_ = g.Wait() // the errors are in errs

	done := redrives{[]operator.Summary{}, []leftTask{}, []leftTask{}}
	for i, s := range parked {
		if errs[i] == nil {
			done.Redriven = append(done.Redriven, s)
			continue
		}
		p, code := problemOf(errs[i])
		if left := (leftTask{operator.Ref{Caller: s.Caller, ID: s.ID}, p}); code == exitFailure {
			done.Failed = append(done.Failed, left)
		} else {
			done.Skipped = append(done.Skipped, left)
		}
	}
	return done
}

func (r redrives) text() string {
	var b strings.Builder
	for _, s := range r.Redriven {
		fmt.Fprintf(&b, "redrove  %s of caller %s\n", word(s.ID), word(s.Caller))
	}
	for _, t := range r.Skipped {
		fmt.Fprintf(&b, "skipped  %s of caller %s: %s\n", word(t.ID), word(t.Caller), plain(t.Message))
	}
	for _, t := range r.Failed {
		fmt.Fprintf(&b, "failed   %s of caller %s: %s\n", word(t.ID), word(t.Caller), plain(t.Message))
	}
	fmt.Fprintf(&b, "%d redriven, %d skipped, %d failed.\n", len(r.Redriven), len(r.Skipped), len(r.Failed))
	return b.String()
}
