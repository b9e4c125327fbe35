package client

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/pkg/agent"
)

// cutAfterAnEvent ends a stream in the middle of what follows its first numbered event.
func cutAfterAnEvent(forward func() (*http.Response, error)) (*http.Response, error) {
	resp, err := forward()
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	kept, lines := "", bufio.NewScanner(resp.Body)
	for lines.Scan() {
		if kept += lines.Text() + "\n"; lines.Text() == "" && strings.Contains(kept, "id: ") {
			break
		}
	}
	resp.Body = io.NopCloser(strings.NewReader(kept + "id: 99\ndata: {\"res"))
	return resp, nil
}

func TestWatchResumesByLastEventID(t *testing.T) {
	w := newWorld(t)
	c, ctx := w.client(), t.Context()
	w.on(streamCall, 100, cutAfterAnEvent)
	sent, err := c.Send(ctx, text("k", "ask"))
	is(t, err, nil)
	var story []string
	for e, err := range c.Watch(ctx, sent.ID, 0) {
		is(t, err, nil)
		equal(t, "Last-Event-ID", w.seen(streamCall)[len(story)].header.Get("Last-Event-ID"), fmt.Sprint(len(story)))
		story = append(story, string(e.State))
		equal(t, "seq", int(e.Seq), len(story))
		if e.Artifact != nil {
			story[len(story)-1] = e.Artifact.Parts[0].Text
		}
		if e.State.Waiting() {
			_, err = c.Answer(ctx, e.TaskID, e.Seq, text("", "yes"))
			is(t, err, nil)
		}
	}
	equal(t, "events", strings.Join(story, " "), "submitted working input-required working yes completed")

	w.fault = nil
	for after, want := range map[int64]int{0: 6, 4: 2, 6: 0} {
		n := 0
		for _, err := range c.Watch(ctx, sent.ID, after) {
			is(t, err, nil)
			n++
		}
		equal(t, fmt.Sprint("events after ", after), n, want)
	}
	var last error
	for _, last = range c.Watch(ctx, "none", 0) {
	}
	is(t, last, ErrTaskUnknown)
}

func TestWatchLeavesASilentStream(t *testing.T) {
	w := newWorld(t)
	asking := w.settle(text("k", "ask"))
	c := w.client()
	_, err := c.Get(t.Context(), asking.ID)
	is(t, err, nil)
	c.config.Timeout = 50 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	second := len(w.seen(streamCall)) + 2
	w.fault = func(_ request, n int, forward func() (*http.Response, error)) (*http.Response, error) {
		if n == second {
			cancel()
		}
		return forward()
	}
	for _, err = range c.Watch(ctx, asking.ID, asking.Seq) {
	}
	is(t, err, context.Canceled)
}

// official points the world at the official SDK's server, which starts a task for every send.
func (w *world) official() *atomic.Int32 {
	var started atomic.Int32
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	w.t.Cleanup(server.Close)
	mux.Handle("/", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(
		func(_ context.Context, e *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
			started.Add(1)
			return func(yield func(a2a.Event, error) bool) {
				_ = yield(a2a.NewSubmittedTask(e, e.Message), nil) && yield(a2a.NewArtifactEvent(e, a2a.NewTextPart("done")), nil) &&
					yield(a2a.NewStatusUpdateEvent(e, a2a.TaskStateCompleted, nil), nil)
			}
		}))))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(server.URL, a2a.TransportProtocolJSONRPC)},
	}))
	w.config.URL = server.URL
	return &started
}

func TestAServerThatDoesNotDeduplicateGetsOneSend(t *testing.T) {
	onBothOutboxes(t, func(t *testing.T, w *world) {
		started := w.official()
		w.on(sendCall, 1, loseReply)
		_, first := w.client().Send(t.Context(), text("k", "go"))
		_, again := w.client().Send(t.Context(), text("k", "go"))
		_, recovered := w.recoverOne()
		for _, err := range []error{first, again, recovered} {
			is(t, as[*PendingError](t, err), ErrInDoubt)
		}
		equal(t, "started", started.Load(), 1)

		// A 429 is known to have started nothing, and the outbox answers for a key that was accepted.
		w.on(sendCall, 2, answer(http.StatusTooManyRequests, "1", ""))
		c := w.client()
		c.sleep = func(ctx context.Context, _ time.Duration) error { return store.Sleep(ctx, time.Millisecond) }
		sent, err := c.Send(t.Context(), text("k2", "go"))
		is(t, err, nil)
		repeated, err := c.Send(t.Context(), text("k2", "go"))
		is(t, err, nil)
		equal(t, "task", repeated.ID, sent.ID)
		equal(t, "started", started.Load(), 2)

		var last Event
		artifacts := 0
		for last, err = range c.Watch(t.Context(), sent.ID, 0) {
			if is(t, err, nil); last.Artifact != nil {
				artifacts++
			}
		}
		equal(t, "artifacts", artifacts, 1)
		equal(t, "state", last.State, agent.Completed)
		_, err = c.Get(t.Context(), "none")
		is(t, err, ErrTaskUnknown)
	})
}

func TestEachBindingSendsAndStreams(t *testing.T) {
	for name, reach := range map[string]string{
		"1.0 HTTP+JSON": `"supportedInterfaces":[{"url":%q,"protocolBinding":"HTTP+JSON","protocolVersion":"1.0"}]`,
		"0.3 JSON-RPC":  `"url":%q`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.on(cardCall, 100, answer(http.StatusOK, "", fmt.Sprintf(
				`{`+reach+`,"capabilities":{"streaming":true,"extensions":[{"uri":%q,"params":{"retentionSeconds":3600}}]}}`, w.config.URL, wire.ExtensionURI)))
			const body = `{"n":9007199254740993}`
			done, echoed := w.settle(data("k", body)), ""
			for e, err := range w.client().Watch(t.Context(), done.ID, 1) {
				if is(t, err, nil); e.Artifact != nil {
					echoed += string(e.Artifact.Parts[0].Data)
				}
			}
			equal(t, "echo", echoed, body)
			for e, err := range w.client().Watch(t.Context(), done.ID, done.Seq) {
				t.Errorf("after the last event: %+v, %v", e, err)
			}
		})
	}
}
