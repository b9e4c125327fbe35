//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/local"
)

// asShop makes the test binary the command of another agent, whose steps differ from release to release.
const asShop = "ONCEWARD_TEST_AS_SHOP"

var shopEnv = []string{asShop + "=1"}

func shopMain() {
	var release, bank, region *string
	local.Main(local.App{
		Name: "shop",
		DevFlags: func(flags *flag.FlagSet) {
			release, bank = flags.String("release", "pay", "the agent's release"), flags.String("bank", "", "the bank's URL")
			region = flags.String("region", "", "a name that the tasks commands have too")
		},
		NewAgent: func(ctx context.Context, dev local.Dev) (agent.Agent, error) {
			fmt.Fprintf(os.Stderr, "shop: check=%t region=%s\n", dev.Check, *region)
			if *release == "setup" {
				_, err := dev.DynamoDB.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: new("shop-stock")})
				return agent.Agent{}, err
			}
			a := agent.Agent{Version: *release, Run: shop{*release, *bank}.run}
			if *release == "declared" {
				a.Changes = []agent.Change{agent.Renamed("pay", "declared")}
			}
			if *release == "misdeclared" {
				a.Changes = []agent.Change{agent.Retired("*")}
			}
			return a, nil
		},
	})
}

// shop pays under its release's name, and then asks. A message "parent" has a child do that, "ask" only asks, and
// "done" only pays.
type shop struct{ release, bank string }

func (s shop) run(ctx context.Context, t agent.Task) error {
	text, name := t.Message.Text(), s.release
	switch {
	case s.release == "stuck":
		select {}
	case text == "parent":
		child, err := agent.Delegate(ctx, "order", agent.Peer{}, 0, agent.Text("buy"))
		for err == nil {
			_, err = agent.Wait(ctx, child)
		}
		return err
	case s.release == "quotes" && text == "buy":
		if _, err := agent.Record(ctx, "quote", func(ctx context.Context) (int, error) { return s.call(ctx, "quote") }); err != nil {
			return err
		}
		name = "pay"
	}
	if text != "ask" {
		pay := agent.Effect[int, int]{Do: func(ctx context.Context, _ agent.Key, _ int) (int, error) { return s.call(ctx, name) }}
		if _, err := pay.Once(ctx, name, 1200); err != nil || text == "done" {
			return err
		}
	}
	for {
		if answer, err := agent.Ask(ctx, "more", 0, agent.Text("More?")); err != nil || answer.Text() == "no" {
			return err
		}
	}
}

func (s shop) call(ctx context.Context, name string) (int, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.bank+"/"+name, nil)
	if err != nil {
		return 0, err
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err
	}
	return reply.StatusCode, reply.Body.Close()
}

// bank notes the name of each step that has reached it.
type bank struct {
	url   string
	mu    sync.Mutex
	calls []string
}

func newBank(t *testing.T) *bank {
	b := &bank{}
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.calls = append(b.calls, r.URL.Path[1:])
	}))
	t.Cleanup(s.Close)
	b.url = s.URL
	return b
}

func (b *bank) want(t *testing.T, calls string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Join(b.calls, " "); got != calls {
		t.Errorf("the bank got %q, want %q", got, calls)
	}
}

func startShop(t *testing.T, b *bank, release string, args ...string) *server {
	t.Helper()
	s := start(t, command(t, shopEnv, append([]string{"dev", "--addr", "127.0.0.1:0", "--bank", b.url, "--release", release}, args...)...))
	s.url = s.await(`listening on (\S+)`)[1]
	return s
}
