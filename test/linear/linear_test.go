package linear

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/agent"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	callers, workers = 5, 3
	callsEach        = 12
	// Rounds go on past the least until every outcome has been seen, which depends on the scheduler.
	leastRounds, mostRounds = 8, 100
)

var (
	quiet = slog.New(slog.DiscardHandler)
	// padding makes a message move the journal to a page, so that transactions and page reads race too.
	padding = strings.Repeat(" ", 4<<10)
)

// history is what happened to one task. Its times are a counter, so they order calls exactly.
type history struct {
	key   task.Key
	clock atomic.Int64
	mu    sync.Mutex
	ops   []porcupine.Operation
}

func (h *history) add(began, ended int64, in input, out output) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, porcupine.Operation{Input: in, Output: out, Call: began, Return: ended})
}

func (h *history) String() string {
	slices.SortFunc(h.ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var b strings.Builder
	for _, op := range h.ops {
		fmt.Fprintf(&b, "%4d..%-4d %+v -> %+v\n", op.Call, op.Return, op.Input, op.Output)
	}
	return b.String()
}

// replica shares only the table with the others, and makes one call at a time.
type replica struct {
	*store.Store
	dice      *rand.Rand
	impatient bool
	// cutOff loses the reply to every write. Otherwise one in eight is lost.
	cutOff atomic.Bool
	lost   atomic.Int64
}

func newReplica(t *testing.T, table string, seed uint64, now time.Time) *replica {
	r, tap, faults := &replica{dice: rand.New(rand.NewPCG(seed, 1))}, &storetest.Tap{}, rand.New(rand.NewPCG(seed, 2))
	tap.Inject(func(req storetest.Request) storetest.Fault {
		if !req.IsWrite() || (!r.cutOff.Load() && faults.IntN(8) != 0) {
			return nil
		}
		r.lost.Add(1)
		return storetest.LoseReply()
	})
	r.Store = &store.Store{Registry: store.RegistryOf(ddbregistry.New(storetest.Client(t, tap.Install), table)), Policy: task.DefaultPolicy(), Now: func() time.Time { return now }}
	return r
}

// pick draws from few message IDs and contents, so that callers repeat and contradict each other.
func (r *replica) pick(seen view, mayCancel bool) input {
	content := []string{"a", "a", "large"}[r.dice.IntN(3)]
	switch n := r.dice.IntN(20); {
	case seen.State == "" && n < 14, n < 2:
		return input{Verb: send, ID: "m0", Content: content}
	case n < 11:
		return input{Verb: answer, ID: fmt.Sprint("m", 1+r.dice.IntN(6)), Content: content}
	case n < 14:
		// The seq is part of a message's content.
		return input{Verb: answer, ID: fmt.Sprint("q", seen.Seq), Content: "a", Answers: seen.Seq}
	case n == 19 && mayCancel:
		return input{Verb: cancel}
	}
	return input{Verb: get}
}

func (r *replica) call(ctx context.Context, h *history, in input) view {
	svc, out := &api.Service{Store: r.Store, Log: quiet}, output{Verdict: ok}
	r.cutOff.Store(r.dice.IntN(25) == 0)
	lost, began := r.lost.Load(), h.clock.Add(1)
	var rec *store.Record
	var err error
	switch in.Verb {
	case get:
		rec, err = svc.Get(ctx, h.key)
	case cancel:
		rec, err = svc.Cancel(ctx, h.key)
	default:
		req := api.Send{Caller: h.key.Caller, TaskID: h.key.ID, Dialect: task.V10, Message: task.Message{
			ID: in.ID, Role: task.User, Answers: in.Answers, Parts: []task.Part{{Kind: task.TextPart, Text: in.Content}},
		}}
		if in.Verb == send {
			req.Dialect = task.V01
		}
		if in.Content == "large" {
			req.Message.Parts[0].Text += padding
		}
		var sent api.Sent
		if sent, err = svc.Send(ctx, req); sent.Outcome == task.Replayed {
			out.Verdict = replayed
		}
		rec = sent.Record
	}
	ended := h.clock.Add(1)
	if err != nil {
		out.Verdict = string(task.CauseOf(err))
		if out.Verdict == unknown && r.lost.Load() == lost {
			out.Verdict = "unavailable for no reason"
		}
		h.add(began, ended, in, out)
		return view{}
	}
	seen := viewOf(rec)
	if r.lost.Load() == lost {
		out.View = seen
	} else {
		// The call found its own write in a later version of the task: it wrote at one moment and read at another.
		h.add(began, ended, input{Verb: get}, output{ok, seen})
	}
	h.add(began, ended, in, out)
	return seen
}

func viewOf(rec *store.Record) view {
	v := view{State: string(rec.State), Seq: rec.Seq}
	for _, m := range rec.History() {
		if m.Role == task.User {
			v.Messages += m.ID + "=" + strings.TrimSpace(m.Parts[0].Text) + ";"
		}
	}
	return v
}

func (r *replica) wake(ctx context.Context, h *history) error {
	var started int64
	runner := engine.New(engine.Config{Store: r.Store, Agent: agent.Agent{Run: func(ctx context.Context, _ agent.Task) error {
		started = h.clock.Add(1)
		for range questions {
			if _, err := agent.Record(ctx, "think", func(context.Context) (int, error) { return 1, nil }); err != nil {
				return err
			}
			if _, err := agent.Ask(ctx, "more", 0, agent.Text("more?")); err != nil {
				return err
			}
		}
		return nil
	}}})
	lost, began := r.lost.Load(), h.clock.Add(1)
	err := runner.Wake(ctx, h.key)
	ended, in := h.clock.Add(1), input{Verb: claim, Run: began, Impatient: r.impatient}
	switch {
	case started != 0:
		h.add(began, started, in, output{Verdict: ok})
		h.add(started, ended, input{Verb: finish, Run: began}, output{Verdict: ok})
	case r.lost.Load() != lost:
		// Its claim may have been stored, and fenced before it learned of that.
		h.add(began, ended, in, output{Verdict: unknown})
	default:
		h.add(began, ended, in, output{Verdict: idle})
	}
	return err
}

func race(t *testing.T, replicas []*replica, round int) *history {
	h := &history{key: task.Key{Caller: "acme", ID: fmt.Sprint("t-", round)}}
	replicas[0].call(t.Context(), h, input{Verb: answer, ID: "m1", Content: "a"}) // before there is a task
	var calling, working sync.WaitGroup
	var done atomic.Bool
	for _, r := range replicas[:callers] {
		calling.Go(func() {
			var seen view
			for range callsEach {
				seen = cmp.Or(r.call(t.Context(), h, r.pick(seen, round%2 == 1)), seen)
			}
		})
	}
	for _, r := range replicas[callers:] {
		working.Go(func() {
			for i := 0; i < 3*callsEach && !done.Load(); i++ {
				if err := r.wake(t.Context(), h); err != nil {
					t.Errorf("wake: %v", err)
				}
			}
		})
	}
	calling.Wait()
	done.Store(true)
	working.Wait()
	replicas[0].call(t.Context(), h, input{Verb: get})
	return h
}

// overlapping counts the callers' calls during which another caller's changed the task.
func overlapping(ops []porcupine.Operation) (n, of int) {
	for _, a := range ops {
		if a.Input.(input).Run != 0 {
			continue
		}
		of++
		if slices.ContainsFunc(ops, func(b porcupine.Operation) bool {
			in := b.Input.(input)
			return in.Run == 0 && in.Verb != get && b.Output.(output).Verdict == ok && a.Call != b.Call && a.Call < b.Return && b.Call < a.Return
		}) {
			n++
		}
	}
	return n, of
}

func TestHistoriesAreLinearizable(t *testing.T) {
	table, now := storetest.TableName(t), time.Now()
	if err := ddbregistry.CreateTable(t.Context(), storetest.Client(t), table); err != nil {
		t.Fatal(err)
	}
	var replicas []*replica
	for i := range callers + workers - 1 {
		replicas = append(replicas, newReplica(t, table, uint64(i), now))
	}
	impatient := newReplica(t, table, callers+workers, now.Add(time.Hour))
	impatient.impatient, replicas = true, append(replicas, impatient)

	seen := map[string]int{}
	unseen := func() []string {
		return slices.DeleteFunc([]string{
			"send ok", "send replayed", "send KEY_CONFLICT", "answer ok", "answer replayed", "answer TASK_BUSY", "answer STALE_ANSWER",
			"answer TASK_TERMINAL", "answer TASK_UNKNOWN", "cancel ok", "claim ok", "claim idle", unknown, "completed", "canceled", "forgery",
		}, func(outcome string) bool { return seen[outcome] > 0 })
	}
	var round, ops, raced, calls int
	for ; round < leastRounds || (len(unseen()) > 0 && round < mostRounds); round++ {
		h := race(t, replicas, round)
		if !porcupine.CheckOperations(model, h.ops) {
			t.Fatalf("the history of round %d is not linearizable:\n%s", round, h)
		}
		n, of := overlapping(h.ops)
		ops, raced, calls = ops+len(h.ops), raced+n, calls+of
		for _, op := range h.ops {
			out := op.Output.(output)
			seen[fmt.Sprint(op.Input.(input).Verb, " ", out.Verdict)]++
			seen[out.Verdict]++
			seen[out.View.State]++
		}
		// Overlap and unknown outcomes give the checker freedom, but not enough to explain a message taken twice.
		if forged := takenTwice(h.ops); forged != nil {
			if seen["forgery"]++; porcupine.CheckOperations(model, forged) {
				t.Fatalf("round %d passes with its replays forged into acceptances:\n%s", round, h)
			}
		}
	}
	var lost int64
	for _, r := range replicas {
		lost += r.lost.Load()
	}
	t.Logf("%d histories, %d operations, %d replies lost; %d of %d calls overlapped another caller's change", round, ops, lost, raced, calls)
	if missing := unseen(); len(missing) > 0 {
		t.Errorf("no history had %q", missing)
	}
	if raced*10 < calls {
		t.Errorf("only %d of %d calls overlapped another caller's change", raced, calls)
	}
}

// takenTwice returns ops with a replay of an accepted message turned into a second acceptance, or nil.
func takenTwice(ops []porcupine.Operation) []porcupine.Operation {
	for i, op := range ops {
		if op.Output.(output).Verdict == replayed && slices.ContainsFunc(ops, func(o porcupine.Operation) bool {
			return o.Input == op.Input && o.Output.(output).Verdict == ok
		}) {
			forged := slices.Clone(ops)
			forged[i].Output = output{Verdict: ok}
			return forged
		}
	}
	return nil
}
