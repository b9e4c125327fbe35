package compat

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/pkg/agent"
)

const caller = "acme"

var errDown = errors.New("the service is down")

func key(id string) task.Key { return task.Key{Caller: caller, ID: id} }

// agent plans, pays, does what its message names, and notifies. Its receipt says who ran each step.
func (d *deployment) agent(ctx context.Context, t agent.Task) error {
	if t.Caller != caller {
		return nil
	}
	story := t.Message.Text()
	plan, err := agent.Record(ctx, "plan", func(context.Context) (string, error) {
		d.called("task %s: plan", story)
		if story == "paged" {
			return d.age + strings.Repeat(".", 3<<10), nil
		}
		return d.age, nil
	})
	if err != nil {
		return err
	}
	paid, err := d.effect(ctx, story, "pay", 24*time.Hour)
	if err == nil {
		err = agent.Progress(ctx, agent.Text("paid"))
	}
	if err != nil {
		return err
	}
	heard, err := d.play(ctx, story)
	if err != nil {
		return err
	}
	notified, err := d.effect(ctx, story, "notify", 24*time.Hour)
	if err != nil {
		return err
	}
	return agent.Artifact(ctx, "receipt", agent.Text(strings.Join([]string{strings.TrimRight(plan, "."), paid, heard, notified}, " ")))
}

func (d *deployment) effect(ctx context.Context, story, name string, keyTTL time.Duration) (string, error) {
	return agent.Effect[string, string]{KeyTTL: keyTTL, Do: func(ctx context.Context, k agent.Key, _ string) (string, error) {
		d.called("task %s: %s %s %s", story, name, k, k.UUID())
		switch d.age + " " + story + " " + name {
		case "old crashed notify":
			d.Kill()
		case "old backing-off notify", "old exhausted notify", "old in-doubt wire":
			return "", errDown
		case "old canceled notify":
			_, err := d.Service.Cancel(ctx, key(story))
			return "late", err
		case "old failed notify":
			return "", &agent.Failure{Code: "DECLINED", Message: "declined"}
		}
		return d.age, nil
	}}.Once(ctx, name, story)
}

func (d *deployment) play(ctx context.Context, story string) (heard string, err error) {
	switch story {
	case "input-required", "paged":
		m, err := agent.Ask(ctx, "sure", 24*time.Hour, agent.Text("sure?"))
		return m.Text(), err
	case "auth-required":
		m, err := agent.AskAuth(ctx, "sign in", 0, agent.Text("who?"))
		return m.Text(), err
	case "sleeping", "child":
		return "slept", agent.Sleep(ctx, "nap", time.Hour)
	case "in-doubt":
		return d.effect(ctx, story, "wire", 0)
	case "rejected":
		return "", agent.Reject("not today")
	case "parent":
		child, err := agent.Delegate(ctx, "child", agent.Peer{}, 24*time.Hour, agent.Text("child"))
		if err != nil {
			return "", err
		}
		e, err := agent.Wait(ctx, child)
		if err != nil || len(e.Artifacts) == 0 {
			return "", err
		}
		return "(" + e.Artifacts[0].Parts[0].Text + ")", nil
	case "callback":
		url, approver, err := agent.Callback(ctx, "approval", 0)
		if err != nil {
			return "", err
		}
		if d.age == "old" {
			d.handouts.CallbackURL = url
		}
		e, err := agent.Wait(ctx, approver)
		return e.Message.Text(), err
	}
	return "-", nil
}
