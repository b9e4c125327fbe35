package step

import (
	"context"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/task"
)

// Ask returns the journal's answer to the question, or ends the run to wait for one in the given state.
// An answer belongs to the name and the content of the question that was asked, wherever the agent now asks it.
func (r *Run) Ask(ctx context.Context, name string, state task.State, timeout time.Duration, parts []task.Part) (*task.Message, error) {
	nested, parts := inside(ctx), task.Repaired(parts)
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.admit(nested, task.QuestionStep, name)
	if err != nil {
		return nil, err
	}
	if len(parts) > 0 {
		if err := said(parts).Check(); err != nil {
			return nil, r.refuseOutput(err)
		}
	}
	asked, content := r.questions[id.Name], said(parts).Digest()
	if i := slices.IndexFunc(asked, func(q *question) bool { return q.content == content && r.unreached[q.id] != nil }); i >= 0 {
		return r.answerTo(asked[:i+1])
	}
	if id.Index = 0; len(asked) > 0 {
		id.Index = asked[len(asked)-1].id.Index + 1
	}
	if err := r.checkReworded(id); err != nil {
		return nil, err
	}
	// A turn that has ended never runs again, so no later run would miss what this one has not reached.
	if name == task.TurnQuestion {
		if err := r.checkEnd(); err != nil {
			return nil, err
		}
	}
	if r.Dry {
		return nil, r.stopShort(id)
	}
	// The caller is about to look at the artifacts. Unless the run has come past all that binds it, more may follow.
	if len(r.inTheWay(binds, 1)) == 0 {
		if err := r.settleArtifacts(); err != nil {
			return nil, err
		}
	}
	if err := r.countContent(said(parts).Size()); err != nil {
		return nil, err
	}
	end := task.Ending{Kind: task.Pause, Step: id, State: state, Parts: parts}
	if timeout != 0 {
		end.At = r.Store.Time().Add(timeout)
	}
	return nil, r.stop(end)
}

// answerTo replays the last of the questions, which have one name. It stands in for those before it that the run has
// passed over, so they hold nothing up. The caller holds mu.
func (r *Run) answerTo(asked []*question) (*task.Message, error) {
	q := asked[len(asked)-1]
	r.tick(q.id)
	for _, earlier := range asked {
		if m := r.unreached[earlier.id]; m != nil {
			m.excused = true
			m.clear()
		}
	}
	switch timedOut := r.steps[q.id]; {
	case timedOut != nil:
		return nil, &Failed{*timedOut.Failure}
	case q.answer == nil:
		return nil, r.stopShort(q.id)
	}
	return q.answer, nil
}

// checkReworded decides on a new question while one of its name, with other content, is unreached. If the task has done
// nothing since that one, the caller is simply asked the new one. Otherwise the caller would be asked about something
// that is already done, or with content that differs in every run, for ever. The caller holds mu.
func (r *Run) checkReworded(id task.StepID) error {
	var passed []*mark
	for _, q := range r.questions[id.Name] {
		if m := r.unreached[q.id]; m != nil && !m.waived() {
			passed = append(passed, m)
		}
	}
	complaint := "has other content than was asked under its name, and the task has gone on since: the run has not reached %s. " +
		"Deploy a version that asks the same, built only from the task and from recorded results"
	if r.Dry {
		complaint = "has other content than was asked as %s. That answer does not count for it: the caller is asked again, " +
			"or the task parks if it has gone on since"
	}
	return r.hold(task.Parked{Step: id}, func(m *mark) bool {
		passed = slices.DeleteFunc(passed, func(m *mark) bool { return m.reached || m.waived() })
		if len(passed) == 0 || !binds(m) {
			return false
		}
		return m.place > passed[0].place || (m == passed[0] && (r.Dry || r.wentOn(m)))
	}, complaint)
}

// wentOn reports whether anything that binds the run comes after m and is unreached. The caller holds mu.
func (r *Run) wentOn(m *mark) bool {
	return slices.ContainsFunc(r.marks, func(later *mark) bool { return later.place > m.place && !later.reached && binds(later) })
}

// Sleep returns once d has passed since the first run came here, and until then ends the run.
func (r *Run) Sleep(ctx context.Context, name string, d time.Duration) error {
	nested := inside(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.admit(nested, task.SleepStep, name)
	if err != nil {
		return err
	}
	r.tick(id)
	timer := r.steps[id]
	if timer == nil {
		if err := r.checkShift(id); err != nil {
			return err
		}
		if err := r.countStep(id); err != nil {
			return err
		}
		timer = &task.Step{ID: id, Until: r.Store.Time().Add(max(d, 0))}
		r.writer.queue(task.Entry{Step: timer})
	}
	if r.Dry || r.Store.Time() >= timer.Until {
		return nil
	}
	return r.stop(task.Ending{Kind: task.Pause, Step: id, At: timer.Until})
}
