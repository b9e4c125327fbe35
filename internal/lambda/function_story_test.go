package lambda_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward/examples/refund/card"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
	"github.com/onceward/onceward/pkg/agent"
)

const (
	// canary is in everything that a caller, an agent, a peer or a receiver says.
	canary      = "CANARY4111"
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	callersSpan = "00f067aa0ba902b7"
	traceState  = "shop=1"
)

// must keeps set-up short. A failure here is the test's own.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// line is one line of the log.
type line struct {
	Msg, Caller, Task, State, Reason, Method, TraceID string
	Fence                                             int64
	AWS                                               struct {
		CloudWatchMetrics []struct {
			Namespace  string
			Dimensions [][]string
			Metrics    []telemetry.Metric
		}
	} `json:"_aws"`

	text string
}

// story is a stack that has been through every kind of ending, and what it told the outside.
type story struct {
	t     *testing.T
	stack *dev.Stack
	url   string
	peer  agent.Peer
	skew  atomic.Int64
	spans *tracetest.InMemoryExporter
	// paying is closed when the slow effect has begun, and canceled when it may return.
	paying, canceled chan struct{}

	mu      sync.Mutex
	lines   []line
	changed chan struct{}
	// headers holds those of each request to the receiver that works and to the peer, and contexts what
	// each task's effect was given.
	headers  map[string][]http.Header
	contexts map[string]trace.SpanContext
}

func (s *story) Write(p []byte) (int, error) {
	l := line{text: string(p)}
	if err := json.Unmarshal(p, &l); err != nil {
		s.t.Errorf("%v: %s", err, p)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, l)
	close(s.changed)
	s.changed = make(chan struct{})
	return len(p), nil
}

// await waits for n lines about the task that hold text.
func (s *story) await(id, text string, n int) {
	s.t.Helper()
	for deadline := time.After(time.Minute); ; {
		s.mu.Lock()
		lines, changed := slices.Clone(s.lines), s.changed
		s.mu.Unlock()
		if len(slices.DeleteFunc(lines, func(l line) bool { return l.Task != id || !strings.Contains(l.text, text) })) >= n {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			s.t.Fatalf("task %s has not logged %s %d times", id, text, n)
		}
	}
}

func (s *story) post(body, want string) {
	s.t.Helper()
	req := must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+canary)
	req.Header.Set("Traceparent", "00-"+traceID+"-"+callersSpan+"-01")
	req.Header.Set("Tracestate", traceState)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	if got := must(io.ReadAll(resp.Body)); !bytes.Contains(got, []byte(want)) {
		s.t.Fatalf("%s got %s, want %s", body, got, want)
	}
}

func (s *story) send(id, text, hook, want string) {
	s.t.Helper()
	if hook != "" {
		hook = fmt.Sprintf(`,"pushNotification":{"url":"%s?key=%s","token":%[2]q}`, hook, canary)
	}
	s.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%[1]q,"method":"tasks/send","params":{"id":%[2]q,"message":{"role":"user",`+
		`"parts":[{"type":"text","text":"%[3]s %[1]s"}],"metadata":{%[1]q:%[1]q}}%[4]s}}`, canary, id, text, hook), want)
}

func (s *story) cancel(id string) {
	s.t.Helper()
	s.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tasks/cancel","params":{"id":%q}}`, id), `"canceled"`)
}

func (s *story) run(ctx context.Context, t agent.Task) error {
	mode, _, _ := strings.Cut(t.Message.Text(), " ")
	pay := agent.Effect[string, string]{Do: func(ctx context.Context, _ agent.Key, in string) (string, error) {
		switch mode {
		case "doubt":
			return "", errors.New(in)
		case "slow":
			close(s.paying)
			<-s.canceled
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.contexts[mode] = trace.SpanContextFromContext(ctx)
		return in, nil
	}}
	switch mode {
	case "fail":
		return &agent.Failure{Code: canary, Message: canary}
	case "error":
		return errors.New(canary)
	case "panic":
		panic(canary)
	case "ask":
		if _, err := agent.Ask(ctx, "sure", time.Hour, agent.Text(canary)); err != nil {
			return err
		}
	case "parent", "remote":
		to, text := agent.Peer{}, "child "
		if mode == "remote" {
			to, text = s.peer, "ask "
		}
		child, err := agent.Delegate(ctx, "child", to, time.Hour, agent.Text(text+canary))
		if err == nil {
			err = agent.Progress(ctx, agent.Text(canary))
		}
		for e := (agent.Event{}); err == nil && e.State != agent.Completed; {
			if e, err = agent.Wait(ctx, child); err == nil && e.Question() {
				_, err = agent.Ask(ctx, "pass on", time.Hour, e.Message.Parts...)
			}
		}
		return err
	}
	out, err := pay.Once(ctx, "pay", canary)
	if err != nil {
		return err
	}
	return errors.Join(agent.Artifact(ctx, canary, agent.Text(out)), agent.Complete(ctx, agent.Text(out)))
}

// outside plays the receivers, and a peer that is this same stack but takes no cancel.
func (s *story) outside(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	s.headers[r.URL.Path] = append(s.headers[r.URL.Path], r.Header.Clone())
	s.mu.Unlock()
	switch {
	case r.URL.Path == "/hook":
	case r.URL.Path == "/dead":
		http.Error(w, canary, http.StatusInternalServerError)
	case bytes.Contains(body, []byte("CancelTask")) || strings.HasSuffix(r.URL.Path, ":cancel"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":%q}}`, canary)
	default:
		s.stack.ServeHTTP(w, r)
	}
}

// tell runs the story to its end. A traced one has a provider that exports only when it is flushed.
func tell(t *testing.T, traced bool) *story {
	s := &story{
		t: t, spans: tracetest.NewInMemoryExporter(), paying: make(chan struct{}), canceled: make(chan struct{}),
		changed: make(chan struct{}), headers: map[string][]http.Header{}, contexts: map[string]trace.SpanContext{},
	}
	api, outside := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(http.HandlerFunc(s.outside))
	s.url, s.peer = "http://"+api.Listener.Addr().String(), agent.Peer{URL: "http://" + outside.Listener.Addr().String(), Token: canary}
	table := must(dev.OpenEmbedded(filepath.Join(t.TempDir(), "tasks.db")))
	defer func() { _ = table.Close() }()
	log := telemetry.NewLog(s, namespace(t))
	c := dev.Config{
		Table: table, Agent: agent.Agent{Run: s.run, Peers: []agent.Peer{s.peer}}, Card: card.Refund(), BaseURL: s.url, Policy: task.DefaultPolicy(),
		Log: log, Observe: telemetry.LogChanges(log),
	}
	c.Policy.MaxAttempts, c.Policy.RetryBase = 2, time.Millisecond
	if traced {
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(s.spans, sdktrace.WithBatchTimeout(time.Hour)))
		t.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
		c.TracerProvider = provider
	}
	s.stack = must(dev.New(c))
	s.stack.Store.Now = func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }
	if err := s.stack.Follow(t.Context()); err != nil {
		t.Fatal(err)
	}
	api.Config.Handler = s.stack
	api.Start()
	outside.Start()
	defer outside.Close()
	defer api.Close()
	defer s.stack.Close()
	release := sync.OnceFunc(func() { close(s.canceled) })
	defer release()

	s.send("pay", "pay", s.peer.URL+"/hook", `"replayed":false`)
	for _, id := range []string{"ask", "fail", "error", "panic", "doubt", "parent", "remote", "slow"} {
		s.send(id, id, "", `"replayed":false`)
	}
	s.await("pay", `"state":"completed"`, 1)
	s.await("pay", `"delivered"`, 3)
	s.send("pay", "pay", "", `"replayed":true`)
	s.send("pay", "something else", "", `"error"`)
	s.post(`{"jsonrpc":"2.0","id":1,"method":"`+canary+`"}`, `"error"`)
	s.post(`{"`+canary+`": `+canary, `"error"`)

	s.await("ask", `"input-required"`, 1)
	s.send("ask", "yes", "", `"replayed":false`)
	s.await("ask", `"completed"`, 1)
	s.await("fail", `"failed"`, 1)
	s.await("parent", `"completed"`, 1)
	for _, id := range []string{"error", "panic", "doubt"} {
		s.await(id, `"msg":"parked"`, 1)
	}

	s.await("remote", `"input-required"`, 1)
	s.cancel("remote")
	s.await("remote", "errand failed", 1)

	select {
	case <-s.paying:
	case <-time.After(time.Minute):
		t.Fatal("the slow effect has not begun")
	}
	s.cancel("slow")
	release()
	s.await("slow", "run fenced", 1)

	// By the second failure, the time of the first is stored.
	s.send("unheard", "fail", s.peer.URL+"/dead", `"replayed":false`)
	s.await("unheard", `"failed"`, 1)
	s.await("unheard", "delivery failed", 2)
	s.skew.Add(int64(task.GiveUpAfter + time.Hour))
	if err := s.stack.Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.await("unheard", "delivery given up", 1)
	return s
}
