//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/pkg/client"
)

// counter is a dev server behind a proxy that can fail, with one outbox and a count of payments.
type counter struct {
	t           *testing.T
	dev         *server
	url, outbox string
	paid        atomic.Int32
	// rotate restarts dev with another token for alice.
	rotate func(token string)
	// cut swaps the reply to each POST for one at which a client gives up at once. down lets no request through.
	cut, down atomic.Bool
}

func newCounter(t *testing.T) *counter {
	c := &counter{t: t, outbox: filepath.Join(t.TempDir(), "it's an outbox.db")}
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		c.paid.Add(1)
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(payments.Close)
	var target atomic.Pointer[url.URL]
	data := t.TempDir()
	c.rotate = func(token string) {
		if c.dev != nil {
			_ = c.dev.stop(os.Interrupt)
		}
		c.dev = startDev(t, "--data", data, "--token", "alice="+token, "--token", "bob=hush-bob", "--payments", payments.URL)
		dev, _ := url.Parse(c.dev.url)
		target.Store(dev)
	}
	c.rotate("hush")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forward := httputil.NewSingleHostReverseProxy(target.Load())
		switch {
		case c.down.Load():
			w.WriteHeader(http.StatusUnauthorized)
		case c.cut.Load() && r.Method == http.MethodPost:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusTeapot)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	c.url = proxy.URL
	return c
}

func (c *counter) send(code int, says string, args ...string) string {
	c.t.Helper()
	return run(c.t, callerEnv(c.url), code, says, slices.Concat([]string{"send", "--outbox", c.outbox}, args)...)
}

// lose sends a message that arrives, and whose reply does not.
func (c *counter) lose(args ...string) {
	c.t.Helper()
	c.cut.Store(true)
	defer c.cut.Store(false)
	c.send(6, "is pending", args...)
}

func (c *counter) wantPaid(want int32) {
	c.t.Helper()
	if got := c.paid.Load(); got != want {
		c.t.Fatalf("%d payments, want %d", got, want)
	}
}

func TestARepeatedSendFinishesItsPendingMessage(t *testing.T) {
	c := newCounter(t)
	c.lose(refundText)
	c.lose("--token", "hush-bob", "refund 13.00 for order A-2")
	c.send(4, "pending for "+c.url, "--url", c.dev.url, refundText)
	c.send(0, "(replayed)", "--wait", refundText)
	c.send(0, "(replayed)", "--token", "hush-bob", "--wait", "refund 13.00 for order A-2")
	c.wantPaid(2)
	c.send(0, "completed", "--wait", refundText)
	c.wantPaid(3)
}

func TestAMessageStaysWithItsCaller(t *testing.T) {
	c := newCounter(t)
	c.lose("--key", "k", refundText)
	c.send(6, "another caller", "--recover", "--token", "hush-bob")
	c.send(3, "No message", "--discard", "--key", "k", "--token", "hush-bob")
	c.send(6, "k is pending for "+c.url, "--recover", "--url", c.dev.url)
	c.send(0, "k is pending for "+c.url, "--pending", "--url", c.dev.url)
	run(t, callerEnv(c.url), 0, "completed", "get", "--wait", "--key", "k")
	c.rotate("hush-rotated")
	c.send(0, "(replayed)", "--recover", "--wait", "--token", "hush-rotated")
	c.wantPaid(1)

	// Bob's key k is his own.
	for range 2 {
		c.send(0, "completed", "--key", "k", "--wait", "--token", "hush-bob", refundText)
		c.send(0, "(replayed)", "--key", "k", "--wait", "--token", "hush-rotated", refundText)
		c.wantPaid(2)
	}

	c.down.Store(true)
	c.send(6, "is pending", "--key", "unsent", "--token", "hush-rotated", refundText)
	c.rotate("hush")
	c.down.Store(false)
	c.send(6, "another caller", "--recover", "--token", "hush-bob")
	c.send(0, "completed", "--recover", "--wait")
	c.wantPaid(3)

	c.send(6, "is pending", "--key", "mistyped", "--token", "hush-wrong", refundText)
	c.send(0, "completed", "--recover", "--wait")
	c.wantPaid(4)
	if stored, err := os.ReadFile(c.outbox); err != nil || bytes.Contains(stored, []byte("hush")) {
		t.Errorf("the outbox holds a token, or cannot be read: %v", err)
	}
}

func TestThePrintedAnswerCanBePastedTwice(t *testing.T) {
	c := newCounter(t)
	out := c.send(9, "waits for an answer", "--url", c.url, "--key", "k", "--wait", "refund 90000.00 for order A-1")
	id := client.TaskID("k")
	c.send(2, "onceward get -- "+id, "--task", id, "approve")
	run(t, callerEnv(c.url), 9, "--task "+id+" --answers 3 TEXT", "get", "--wait", id)
	line := regexp.MustCompile(`answer +onceward (.*) TEXT`).FindStringSubmatch(out)
	if line == nil {
		t.Fatalf("no command in %s", out)
	}
	words, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+line[1]).Output()
	want := []string{"send", "--url", c.url, "--outbox", c.outbox, "--task", id, "--answers", "3"}
	if err != nil || string(words) != strings.Join(want, "\n")+"\n" {
		t.Fatalf("a shell reads %s as %q (%v)", line[1], words, err)
	}
	answer := append(want[1:], "--wait", "approve")
	c.lose(answer...)
	c.send(0, "(replayed)", answer...)
	c.send(0, "(replayed)", append(answer, "--outbox", filepath.Join(t.TempDir(), "other.db"))...)
	c.wantPaid(1)
	run(t, callerEnv(c.url), 0, "answer: onceward send --task "+id+" --answers 3 TEXT", "watch", id)
}

func TestCancelSaysWhatHappened(t *testing.T) {
	c := newCounter(t)
	env := callerEnv(c.url)
	c.send(9, "input-required", "--key", "asks", "--wait", "refund 90000.00 for order A-1")
	for range 2 {
		run(t, env, 0, "No effect happened", "cancel", "--key", "asks")
	}
	run(t, env, 7, "canceled", "get", "--wait", "--key", "asks")
	c.send(0, "completed", "--key", "paid", "--wait", refundText)
	if out := run(t, env, 4, "TASK_TERMINAL", "cancel", "--key", "paid"); !strings.Contains(out, "completed") {
		t.Errorf("cancel of a completed task printed %s", out)
	}
	run(t, env, 3, "TASK_UNKNOWN", "cancel", "none")
}

func TestEachOutcomeHasItsExitCode(t *testing.T) {
	const parked = `"parked":{"reason":"IN_DOUBT"}`
	for _, c := range []struct {
		command, state, onceward, says string
		code                           int
	}{
		{"get --wait", "working", parked, "parked", 10},
		{"send --wait", "working", parked, "parked", 10},
		{"get --wait", "auth-required", `"seq":2`, "--answers 2", 9},
		{"watch", "failed", `"seq":2`, "failed", 7},
		{"cancel", "canceled", parked + `,"effects":{"happened":["reserve"],"inDoubt":["pay"]}`, "may have happened: pay", 10},
		{"cancel", "working", `"seq":2`, "not ended", 11},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				_, _ = io.WriteString(w, `{"url":"http://`+r.Host+`"}`)
				return
			}
			_, _ = fmt.Fprintf(w, `{"result":{"id":"t","status":{"state":%q},"metadata":{"onceward":{%s}}}}`, c.state, c.onceward)
		}))
		run(t, callerEnv(server.URL), c.code, c.says, append(strings.Fields(c.command), "t")...)
		server.Close()
	}
}

func TestAKeyThatReadsLikeAnotherIsRefused(t *testing.T) {
	c := newCounter(t)
	c.send(4, "U+0020 at character 2", "--key", "K ", refundText)
	c.send(4, "U+2060 at character 2", "--key", "K\u2060", refundText)
	c.send(0, "Nothing is pending", "--pending")
	c.dev.send("K ", refundText, "U+0020 at character 2", "Authorization", "Bearer hush")
	for _, params := range []string{
		`"message/send","params":{"message":{"messageId":"K ","role":"user","parts":[{"kind":"text","text":"x"}]}}`,
		`"SendMessage","params":{"message":{"messageId":"K ","role":"ROLE_USER","parts":[{"text":"x"}]}}`,
	} {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, c.url, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":`+params+`}`))
		r.Header.Set("Authorization", "Bearer hush")
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(reply.Body)
		if _ = reply.Body.Close(); !bytes.Contains(body, []byte("U+0020 at character 2")) {
			t.Errorf("%s: %s", params, body)
		}
	}
	c.send(0, "completed", "--key", "می\u200cخواهم", "--wait", refundText)
	c.wantPaid(1)
}

func TestATruncatedFileIsNamed(t *testing.T) {
	c := newCounter(t)
	c.lose("--key", "k", refundText)
	whole, err := os.ReadFile(c.outbox)
	if err != nil {
		t.Fatal(err)
	}
	page := os.Getpagesize()
	for _, n := range []int{0, 100, page, 2 * page, 3*page + 1, 4 * page} {
		data := t.TempDir()
		for path, args := range map[string][]string{
			c.outbox:                           {"send", "--outbox", c.outbox, "--recover"},
			filepath.Join(data, "registry.db"): {"dev", "--addr", "127.0.0.1:0", "--data", data},
		} {
			if err := os.WriteFile(path, whole[:n], 0o600); err != nil {
				t.Fatal(err)
			}
			run(t, callerEnv(c.url), 1, path+": the file is truncated or damaged", args...)
			if after, _ := os.ReadFile(path); !bytes.Equal(after, whole[:n]) {
				t.Errorf("%s, cut to %d bytes, was written to", path, n)
			}
		}
	}
}
