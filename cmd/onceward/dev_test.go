//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/engine/step"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

const refundText = "refund 12.00 for order A-1"

func TestPrintedCurlCommandReplays(t *testing.T) {
	for signal, args := range map[syscall.Signal][]string{syscall.SIGINT: nil, syscall.SIGTERM: {"--token", "alice=hush"}} {
		s := startDev(t, args...)
		if reply, err := http.Get(s.url + "/healthz"); err != nil || reply.StatusCode != http.StatusOK {
			t.Fatal(reply, err)
		}
		for _, want := range []string{`"replayed":false`, `"replayed":true`} {
			paste := exec.Command("sh", "-c", s.await(`^  curl .*`)[0])
			paste.Env = append(os.Environ(), "TOKEN=hush", "no_proxy=127.0.0.1")
			if out, err := paste.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
				t.Fatalf("want %s, got %s (%v)", want, out, err)
			}
			s.await(`task +t-\w+  working → completed`)
		}
		s.await(`request tasks/send t-\w+  replayed`)
		err := s.stop(signal)
		if all := strings.Join(s.seen, "\n"); err != nil || strings.Contains(all, "hush") || strings.Contains(all, "\x1b") {
			t.Errorf("%v: want a clean exit, no secret and no colour; got %v:\n%s", signal, err, all)
		}
	}
}

func TestKilledWhilePayingPaysAgainUnderTheSameKey(t *testing.T) {
	for name, args := range map[string][]string{
		"embedded":       {"--data", t.TempDir()},
		"dynamodb url":   {"--dynamodb", storetest.Endpoint(t), "--table", storetest.TableName(t)},
		"dynamodb local": {"--dynamodb", "local", "--data", t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var killed atomic.Bool
			keys := make(chan string, 100)
			payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				hang := !killed.Load()
				if keys <- r.Header.Get("Idempotency-Key"); hang {
					<-r.Context().Done()
				}
				fmt.Fprint(w, `{"id":"p1"}`)
			}))
			t.Cleanup(payments.Close)
			args := append(args, "--payments", payments.URL, "--lease", "2s", "--sweep", "1s")

			s := startDev(t, args...)
			s.send("t-1", refundText, `"replayed":false`)
			first := <-keys
			_ = s.stop(syscall.SIGKILL)
			killed.Store(true)
			if name == "dynamodb local" {
				awaitClosed(t, s.await(`DynamoDB at http://(\S+)`)[1])
			}

			s = startDev(t, args...)
			s.await(`t-1  working → completed`)
			s.send("t-1", refundText, `"replayed":true`)
			if second := <-keys; first == "" || second != first {
				t.Errorf("paid under %q and then %q", first, second)
			}
			if err := s.stop(syscall.SIGTERM); err != nil {
				t.Errorf("%v:\n%s", err, strings.Join(s.seen, "\n"))
			}
		})
	}
}

// awaitClosed polls, because a process that is not our child gives no signal when it ends.
func awaitClosed(t *testing.T, addr string) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		_ = conn.Close()
	}
	t.Fatalf("DynamoDB Local at %s outlived dev", addr)
}

func TestProcessesShareATable(t *testing.T) {
	args := []string{"--dynamodb", storetest.Endpoint(t), "--table", storetest.TableName(t), "--token", "alice=a", "--token", "bob=b"}
	one, two := startDev(t, args...), startDev(t, args...)
	one.send("t-1", refundText, `"replayed":false`, "Authorization", "Bearer a")
	two.send("t-1", refundText, `"replayed":true`, "Authorization", "Bearer a")
	two.send("t-1", refundText, `"replayed":false`, "Authorization", "Bearer b")
	two.send("t-1", refundText, "401 ", "Authorization", "Bearer c")
	two.send("t-1", refundText, "401 ")
}

func TestBrowsersAreKeptOut(t *testing.T) {
	s := startDev(t)
	s.send("t-1", refundText, "403 ", "Host", "rebound.example")
	s.send("t-1", refundText, "403 ", "Host", "127.0.0.1.example:8080")
	s.send("t-1", refundText, "403 ", "Origin", "https://site.example")
	s.send("t-1", refundText, "403 ", "Origin", "null")
	s.send("t-1", refundText, "403 ", "Sec-Fetch-Site", "cross-site")
	s.await(`refused CROSS_SITE`)
	s.send("t-1", refundText, `"replayed":false`, "Origin", s.url)
	s.send("t-1", refundText, `"replayed":true`, "Host", "localhost:8080")
	s.send("t-1", refundText, `"replayed":true`, "Host", "[::1]")
}

func TestDevNamesWhatIsWrong(t *testing.T) {
	data := t.TempDir()
	taken := strings.TrimPrefix(startDev(t, "--data", data).url, "http://")
	var signed atomic.Value
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signed.Store(r.Header.Get("Authorization"))
		http.NotFound(w, r)
	}))
	defer other.Close()
	for _, c := range []struct {
		code       int
		says, args string
	}{
		{2, "not a duration", "--retention 3d"},
		{2, "at least 1s", "--retention 999ms"},
		{2, "at least 1s", "--lease 0"},
		{2, "at least 1s", "--sweep -5s"},
		{2, "at least 1ms", "--retry-base 0s"},
		{2, "at least 1", "--max-attempts 0"},
		{2, "HOST:PORT", "--addr 8080"},
		{2, "HOST:PORT", "--addr 127.0.0.1:65536"},
		{2, "add --token", "--addr :0"},
		{2, "NAME=SECRET", "--token hush"},
		{2, "NAME=SECRET", "--token hush=="},
		{2, "only flags", "--token a=b c=hush"},
		{2, "named twice", "--token a=hush1 --token a=hush2"},
		{2, "same secret", "--token a=hush --token b=hush"},
		{2, "http or https URL", "--dynamodb localhost:8000"},
		{2, "3 to 255", "--table a"},
		{2, "unknown flag", "--nope"},
		{1, "payment service's URL", "--payments nowhere"},
		{1, "already in use", "--addr " + taken},
		{1, "in use by another dev", "--data " + data},
		{1, "in use by another dev", "--dynamodb local --data " + data},
		{1, "cannot reach DynamoDB at " + other.URL, "--dynamodb " + other.URL},
	} {
		run(t, nil, c.code, c.says, strings.Fields("dev --addr 127.0.0.1:0 "+c.args)...)
	}
	if got, _ := signed.Load().(string); !strings.Contains(got, "Credential=local/") {
		t.Errorf("a DynamoDB URL was sent %q, not the dummy credentials", got)
	}
}

func TestEachNewDataDirectoryOrTableHasKeysOfItsOwn(t *testing.T) {
	keys := make(chan string, 10)
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		fmt.Fprint(w, `{"id":"p1"}`)
	}))
	t.Cleanup(payments.Close)
	// This is what the first release leaves in a data directory.
	existing := t.TempDir()
	if err := os.WriteFile(filepath.Join(existing, "settings.json"), []byte(`{"format":1,"retentionNanos":1,"tombstoneNanos":1,"namespace":"dev"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for i, args := range [][]string{
		{"--data", existing}, {"--data", t.TempDir()}, {"--data", t.TempDir()}, {"--dynamodb", storetest.Endpoint(t), "--table", storetest.TableName(t)},
	} {
		s := startDev(t, append(args, "--payments", payments.URL)...)
		s.send("t-1", refundText, `"replayed":false`)
		key := <-keys
		if seen[key] || (i == 0) != (key == step.Key("dev", task.Key{Caller: "local", ID: "t-1"}, "pay")) {
			t.Errorf("%v paid under %s, after %v", args, key, seen)
		}
		seen[key] = true
		s.await(`working → completed`)
		if args[0] == "--data" {
			_ = s.stop(syscall.SIGTERM)
		}
		if shown := run(t, nil, 0, "", append([]string{"tasks", "show", "t-1"}, args...)...); !strings.Contains(shown, key) {
			t.Errorf("tasks show lacks the key %s:\n%s", key, shown)
		}
	}
}
