// Command mutants shows that the checks can fail. It removes each safeguard in turn, by a build overlay that
// leaves the source alone, and demands that a named test then fails. Run it from the module's root:
//
//	make mutants                               all of them
//	make mutants MUTANTFLAGS='-only fence'     those whose description matches
//	go run ./test/mutants -list            the table
//
// Only a test that passes with the safeguard and fails without it is a catch. A snippet that does not match
// exactly once, a mutant that does not compile, a test that does not exist, a panic and a timeout are errors.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	only := flag.String("only", "", "take only the mutants whose guarantee and description match this regular expression")
	list := flag.Bool("list", false, "print the mutants and run nothing")
	seeds := flag.Int("seeds", 2000, "how many schedules the simulation gets to catch a mutant")
	flag.Parse()
	chosen, err := choose(table(), *only)
	switch {
	case err != nil:
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: choose mutants with -only", flag.Arg(0))
	case *list:
		for _, m := range chosen {
			fmt.Printf("%s\n     %s, caught by %s\n", m, m.file, m.test)
		}
	default:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = tester{root: ".", seeds: *seeds}.tryAll(ctx, os.Stdout, chosen)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func choose(all []mutant, pattern string) ([]mutant, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	chosen := slices.DeleteFunc(all, func(m mutant) bool { return !re.MatchString(m.String()) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-only %q matches no mutant; -list prints them", pattern)
	}
	return chosen, nil
}

// tryAll prints a verdict on each mutant, and returns an error unless all were caught.
func (r tester) tryAll(ctx context.Context, out io.Writer, mutants []mutant) error {
	began := time.Now()
	controls := map[test]func() error{}
	for _, m := range mutants {
		controls[m.test] = sync.OnceValue(func() error { return r.control(ctx, m.test) })
	}
	var mu sync.Mutex
	var caught, simulated int
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range mutants {
		g.Go(func() error {
			evidence, err := r.try(ctx, m)
			if err == nil {
				err = controls[m.test]()
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case errors.Is(err, errSurvived):
				fmt.Fprintf(out, "SURVIVED %s\n             %s passes without it\n", m, m.test)
			case err != nil:
				fmt.Fprintf(out, "ERROR    %s\n             %v\n", m, err)
			default:
				fmt.Fprintf(out, "caught   %s\n             %s\n", m, evidence)
				if caught++; m.test == simulation {
					simulated++
				}
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%d of %d mutants caught, %d of them by the simulation, in %s\n", caught, len(mutants), simulated, time.Since(began).Round(time.Second))
	if caught < len(mutants) {
		return fmt.Errorf("%d not caught", len(mutants)-caught)
	}
	return nil
}
