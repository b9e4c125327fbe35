package engine

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/task"
)

func (f *fixture) createSleeping(id string, d time.Duration) {
	f.create(id, task.Claim{Run: 7}, task.Advance{Run: 7, Fence: 1, Serial: 1, End: &task.Ending{Kind: task.Pause, At: f.Store.Time().Add(d)}})
}

func TestSweepWakesWhatIsOverdueOrSoonDue(t *testing.T) {
	f := setUp(t)
	f.create("lost")
	f.createSleeping("soon", 50*time.Second)
	f.createSleeping("later", time.Hour)
	f.pass(10 * time.Second)
	equal(t, "sweep", f.sweep(), SweepReport{Seen: 2, Woken: 2, Overdue: 10 * time.Second})
	equal(t, "runs", f.runs.take(), []Wakeup{{Key: key("lost")}, {Key: key("soon"), Delay: 40 * time.Second}})
	equal(t, "the same sweep again", f.sweep(), SweepReport{})
}

func TestSweepLeavesALiveLeaseAlone(t *testing.T) {
	f := setUp(t)
	f.create("running", task.Claim{Run: 7})
	f.table.commits.Store(0)
	f.pass(f.Store.Policy.Lease - time.Millisecond)
	equal(t, "under the lease", f.sweep(), SweepReport{Seen: 1})
	equal(t, "writes", f.table.commits.Load(), 0)
	f.pass(time.Millisecond)
	equal(t, "after the lease", f.sweep(), SweepReport{Seen: 1, Woken: 1})
}

func TestSweepTrustsTheHeadOverTheIndex(t *testing.T) {
	f := setUp(t)
	f.create("woken")
	f.sweep()
	f.createSleeping("asleep", time.Hour)
	f.table.commits.Store(0)
	f.table.due = func() ([]task.Key, error) { return []task.Key{key("woken"), key("asleep"), key("deleted")}, nil }
	equal(t, "sweep", f.sweep(), SweepReport{Seen: 3})
	equal(t, "writes", f.table.commits.Load(), 0)
}

func TestBacklogDoesNotMultiplyWakeups(t *testing.T) {
	const tasks = 2*sweepPage + 10
	f := setUp(t)
	for i := range tasks {
		f.create(fmt.Sprint(i))
	}
	var minutes []int
	for minute := range 60 {
		f.sweep()
		if sent := len(f.runs.take()); sent > 0 {
			equal(t, "wake-ups", sent, tasks)
			minutes = append(minutes, minute)
		}
		f.pass(time.Minute)
	}
	equal(t, "minutes with wake-ups", minutes, []int{0, 1, 4, 11, 26, 57})
}

func TestSweepMarksOnlyWhatItSent(t *testing.T) {
	f := setUp(t)
	f.create("a")
	f.create("b")
	f.runs.refuse = "a"
	equal(t, "first sweep", f.sweep(), SweepReport{Seen: 2, Woken: 1, Failed: 1})
	f.runs.refuse = ""
	equal(t, "second sweep", f.sweep(), SweepReport{Seen: 1, Woken: 1})
	equal(t, "runs", f.runs.take(), []Wakeup{{Key: key("b")}, {Key: key("a")}})
}

func TestUnreadableTasksStarveNoOther(t *testing.T) {
	const unreadable = sweepPage + 1
	f := setUp(t)
	for i := range unreadable {
		f.create(fmt.Sprint(i))
	}
	f.pass(time.Second)
	f.create("good")
	f.table.load = func(k task.Key) error {
		if k.ID == "good" {
			return nil
		}
		f.pass(time.Second)
		return errDown
	}
	equal(t, "a sweep that runs out of time", f.sweep(), SweepReport{Seen: sweepPage, Failed: sweepPage, Unfinished: true})
	f.sweep()
	equal(t, "runs", f.runs.take(), []Wakeup{{Key: key("good")}})
	f.table.load = nil
	equal(t, "woken once readable", f.sweep().Woken, unreadable)
}

func TestSweepFailsWithoutItsIndex(t *testing.T) {
	f := setUp(t)
	f.table.due = func() ([]task.Key, error) { return nil, errDown }
	if _, err := f.Sweep(t.Context()); !errors.Is(err, errDown) {
		t.Errorf("got %v", err)
	}
}
