//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/client"
	"github.com/onceward/onceward/pkg/once"
)

// callerEnv points send, get and watch at a server, whatever the user's own settings are.
func callerEnv(url string) []string {
	return []string{"ONCEWARD_URL=" + url, "ONCEWARD_TOKEN=hush", "ONCEWARD_PUSH_TOKEN="}
}

func shownTask(t *testing.T, line string) (shown client.Task) {
	t.Helper()
	if err := json.Unmarshal([]byte(line), &shown); err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return shown
}

func TestKilledClientEndsWithOneTask(t *testing.T) {
	var paid atomic.Int32
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		paid.Add(1)
		_, _ = io.WriteString(w, "{}")
	}))
	defer payments.Close()
	s := startDev(t, "--token", "alice=hush", "--payments", payments.URL)
	dev, _ := url.Parse(s.url)

	// A trap holds a client at its next request with that method, which the server gets or not.
	type trap struct {
		method  string
		arrives bool
	}
	var armed atomic.Pointer[trap]
	held := make(chan struct{}, 1)
	forward := httputil.NewSingleHostReverseProxy(dev)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		at := armed.Load()
		if at == nil || at.method != r.Method || !armed.CompareAndSwap(at, nil) {
			forward.ServeHTTP(w, r)
			return
		}
		if at.arrives {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		held <- struct{}{}
		<-r.Context().Done()
	}))
	defer proxy.Close()
	env := callerEnv(proxy.URL)

	table := storetest.TableName(t)
	if err := once.CreateTable(t.Context(), storetest.Client(t), table); err != nil {
		t.Fatal(err)
	}
	intents := 0
	for _, outbox := range [][]string{
		{"send", "--outbox", filepath.Join(t.TempDir(), "outbox.db")},
		{"send", "--outbox-table", table, "--dynamodb", storetest.Endpoint(t)},
	} {
		send := func(args ...string) []string { return slices.Concat(outbox, args) }
		for name, at := range map[string]trap{
			"between saving and sending":    {http.MethodGet, false},
			"with the message under way":    {http.MethodPost, false},
			"between sending and the reply": {http.MethodPost, true},
		} {
			armed.Store(&at)
			child := command(t, env, send("refund 12.00 for order A-1")...)
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			select {
			case <-held:
			case <-time.After(patience):
				t.Fatalf("%s: the client never got there", name)
			}
			if err := syscall.Kill(child.Process.Pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			if err := child.Wait(); child.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
				t.Fatalf("%s: the client ended with %v", name, err)
			}
			got := shownTask(t, run(t, env, 0, `"completed"`, send("--recover", "--wait", "--json")...))
			intents++
			if tasks := countTasks(t, s.url); got.Replayed != at.arrives || got.ID != client.TaskID(got.Key) || tasks != intents || int(paid.Load()) != intents {
				t.Errorf("%s, killed %s: %d intents made %d tasks and %d payments; the last is %+v", outbox[1], name, intents, tasks, paid.Load(), got)
			}
		}
		run(t, env, 0, "Nothing is pending", send("--recover")...)
	}
}

func countTasks(t *testing.T, url string) int {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/tasks", nil)
	r.Header = http.Header{"Authorization": {"Bearer hush"}, "A2a-Version": {"1.0"}}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	var list struct{ Tasks []json.RawMessage }
	if err := json.NewDecoder(reply.Body).Decode(&list); err != nil {
		t.Fatal(err)
	}
	return len(list.Tasks)
}

func TestSendGetAndWatch(t *testing.T) {
	s := startDev(t, "--token", "alice=hush")
	env, outbox := callerEnv(s.url), filepath.Join(t.TempDir(), "outbox.db")
	send := func(code int, says string, args ...string) string {
		t.Helper()
		return run(t, env, code, says, append([]string{"send", "--outbox", outbox}, args...)...)
	}
	events := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		events <- r.Header.Get("Onceward-Sequence") + " " + r.Header.Get("A2A-Notification-Token")
	}))
	defer receiver.Close()

	const large = `{"order":"A-1","amountCents":9007199254740993}`
	asking := shownTask(t, send(9, "input-required", "--key", "k", "--data", large, "--wait", "--json", "--push", receiver.URL, "--push-token", "hush-push"))
	select {
	case got := <-events:
		if got != "1 hush-push" {
			t.Errorf("the webhook's first event is %q", got)
		}
	case <-time.After(patience):
		t.Fatal("the webhook got nothing")
	}
	send(0, "(replayed)", "--key", "k", "--data", large)
	send(4, `"cause":"KEY_CONFLICT"`, "--key", "k", "--json", "other")
	send(4, "STALE_ANSWER", "--task", asking.ID, "--answers", "1", "approve")
	send(0, "9007199254740993", "--task", asking.ID, "--answers", "3", "--wait", "approve")
	run(t, env, 0, `"amountCents":9007199254740993`, "get", "--key", "k", "--json")
	run(t, env, 0, "#3 input-required", "watch", asking.ID)
	if out := run(t, env, 0, `"completed"`, "watch", "--json", "--after", "3", asking.ID); !strings.HasPrefix(out, `{"taskId":"`+asking.ID+`","seq":4,`) {
		t.Errorf("watch --after 3 printed %s", out)
	}
	send(7, "rejected", "--key", "nonsense", "--wait", "hello")
	run(t, env, 7, "rejected", "watch", "--key", "nonsense")
	run(t, env, 3, "TASK_UNKNOWN", "get", "none")
	// A ULID of 2016.
	send(5, "TASK_EXPIRED", "--key", "01ARZ3NDEKTSV4RRFFQ69G5FAV", "hello")

	send(6, "--key 'later'", "--key", "later", "--token", "hush-wrong", "\x1b[2J")
	send(0, `unsent "\x1b[2J"`, "--pending")
	send(0, "Dropped later", "--discard", "--key", "later")
	send(0, "Nothing is pending", "--pending")
	send(2, "--key is empty", "--key", "", "hello")
	send(2, "not JSON", "--data", "{")
	send(2, "nothing to send")
}

func TestAServersTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = `"\u001b[2J\u009b\u202e"`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := `{"result":{"id":` + hostile + `,"status":{"state":"completed","message":{"role":"agent","parts":[{"text":` + hostile +
			`}]}},"artifacts":[{"name":` + hostile + ",\"parts\":[{\"data\":{\"a\":\"\u009b\u202e\"}}]}]}}"
		if r.Method == http.MethodGet {
			body = `{"url":"http://` + r.Host + `"}`
		}
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	for _, args := range [][]string{{"get", "t"}, {"get", "--json", "t"}, {"watch", "t"}} {
		if out := run(t, callerEnv(server.URL), 0, `\u009b`, args...); strings.ContainsAny(out, "\x1b\u009b\u202e") {
			t.Errorf("%q printed %q", args, out)
		}
	}
}
