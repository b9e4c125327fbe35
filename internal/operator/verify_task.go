package operator

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

const (
	noDeduplication = "Keep callers away: a retry can do its work twice. Look for a proxy that rewrites requests, or replicas with different tables, and check what the tasks did."
	sameKey         = "The message may have been accepted. Run it again with this run's key as --key: a new key is new work."
	pollEvery       = 200 * time.Millisecond
)

func replayed(reply wire.Reply) bool {
	return reply.Onceward.Replayed != nil && *reply.Onceward.Replayed
}

func (r *run) race(ctx context.Context) VerifyResult {
	if len(r.Message.Parts) == 0 {
		return unsure("Name a message to check the rest. It makes one real task.", "there is no message to send")
	}
	r.Sending()
	r.Key = r.Message.ID
	replies, failures := make([]wire.Reply, r.Copies), make([]error, r.Copies)
	start := make(chan struct{})
	var racers sync.WaitGroup
	for i := range replies {
		racers.Go(func() {
			<-start
			replies[i], failures[i] = r.send(ctx, wire.Send{Message: r.Message})
		})
	}
	close(start)
	racers.Wait()

	var answered, fresh int
	var refusal *wire.Error
	for i, reply := range replies {
		if refusal = cmp.Or(refusal, wire.RefusalOf(failures[i])); failures[i] != nil {
			continue
		}
		r.note(reply)
		if answered++; !replayed(reply) {
			fresh++
		}
	}
	fault := cmp.Or(failures...)
	switch {
	case answered == 0 && refusal != nil:
		return unsure("Name a message that the agent takes, under a key that other content has not used.", "the message was refused: %s: %.300q", refusal.Cause, refusal.Text)
	case answered == 0:
		return fail(sameKey, "no send was answered: %v", fault)
	case !slices.Equal(r.Tasks, []string{r.taskID}):
		return fail(noDeduplication, "%d sends of one key gave the tasks [%s], and not just %s", answered, strings.Join(r.Tasks, " "), r.taskID)
	case fresh > 1:
		return fail(noDeduplication, "%d of %d sends of one key were taken as new", fresh, answered)
	case refusal != nil:
		return fail(seeLogs, "a copy of an accepted message was refused: %s: %.300q", refusal.Cause, refusal.Text)
	}
	r.exists, r.made = true, fresh == 1
	switch {
	case fault != nil:
		return unsure("A throttled stack does this. Try fewer --copies.", "only %d of %d sends were answered, all with one task: %v", answered, r.Copies, fault)
	case fresh == 0:
		return unsure("Leave out --key to race for a new task.", "the key's task was there already, so every send was a replay")
	case r.Copies == 1:
		return VerifyResult{Outcome: Skipped, Detail: "one copy was sent, so nothing raced"}
	}
	return pass("%d sends at once made one task: 1 new, %d replayed", answered, answered-1)
}

func (r *run) conflict(ctx context.Context) VerifyResult {
	if err := refused(r.probe(ctx, r.taskID, r.Message.ID), r.taskID, task.KeyConflict); err != nil {
		return fail(noDeduplication, "other content under the key: %v", err)
	}
	return pass("other content under the key is KEY_CONFLICT")
}

// replay comes after conflict, which has shown that the task remembers the key.
func (r *run) replay(ctx context.Context) VerifyResult {
	reply, err := r.send(ctx, wire.Send{Message: r.Message})
	r.note(reply)
	copies := slices.DeleteFunc(reply.History, func(m task.Message) bool { return m.ID != r.Message.ID })
	switch {
	case err != nil:
		return fail(seeLogs, "a resend: %v", err)
	case reply.TaskID != r.taskID || !replayed(reply):
		return fail(noDeduplication, "a resend was taken as new, for task %.300q", reply.TaskID)
	case len(copies) != 1:
		return fail(noDeduplication, "the task's history holds the message %d times", len(copies))
	case copies[0].Check() != nil || copies[0].Digest() != r.Message.Digest():
		return fail("Something on the way changes bodies, large numbers perhaps. Check what the task did.", "the task holds other content than was sent")
	}
	return pass("a resend is a replay, and the task holds the message once, as it was sent")
}

func (r *run) isolation(ctx context.Context) VerifyResult {
	if r.Other == nil {
		return VerifyResult{Outcome: Skipped, Detail: "it needs a second caller: --other-token, or --other-profile with --sigv4"}
	}
	get := rpc("GetTask", r.taskID)
	if resp, err := r.do(ctx, *r.Other, get); err == nil && denied(resp.failure()) {
		return unsure("Give credentials that work, of another caller.", "the second caller's credentials were not accepted (HTTP %d)", resp.status)
	}
	for _, q := range []request{get, {verb: http.MethodGet, path: "/tasks/" + r.taskID}} {
		// The owner reads first, so that a cache on the way has something to leak.
		_, err := r.do(ctx, r.Caller, q)
		if err = cmp.Or(err, r.absent(ctx, *r.Other, q, r.taskID)); err != nil {
			return fail("Two keys of one caller, and two sessions of one role, are one caller. If these are two, look for a cache or a proxy that replaces credentials.",
				"%s by the second caller: %v", q, err)
		}
	}
	return pass("to the second caller the task does not exist")
}

func (r *run) ended(ctx context.Context) VerifyResult {
	t, err := r.settle(ctx)
	if err == nil && t.State.Waiting() && r.made {
		t, err = r.about(ctx, r.conn.Cancel)
	}
	switch {
	case err != nil:
		return fail(seeLogs, "following the task to its end: %v", err)
	case t.Onceward.Parked != nil && !t.State.Ended():
		return unsure("An operator must finish it: see tasks show.", "the task is parked: %s", t.Onceward.Parked.Reason)
	case t.State.Waiting():
		return unsure("Answer or cancel it, and run this again with its --key.", "the task waits for an answer, and is not this run's to cancel")
	case !t.State.Ended():
		return unsure("Run this again with the key as --key, or raise --patience. A task that stays submitted is not reaching the worker.",
			"the task is still %s after %s", t.State, r.Patience)
	}
	if err := refused(r.probe(ctx, r.taskID, unused()), r.taskID, task.Terminal); err != nil {
		return fail(seeLogs, "a new message for the %s task: %v", t.State, err)
	}
	return pass("a new message for the %s task is TASK_TERMINAL", t.State)
}

// settle returns the task once it has ended, asks or parks, or as it is when patience runs out.
func (r *run) settle(ctx context.Context) (wire.Reply, error) {
	for until := time.Now().Add(r.Patience); ; {
		t, err := r.about(ctx, r.conn.Get)
		if err != nil || t.State.Ended() || t.State.Waiting() || t.Onceward.Parked != nil || time.Now().After(until) {
			return t, err
		}
		select {
		case <-ctx.Done():
			return t, ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}
