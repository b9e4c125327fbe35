//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/test/emulated"
)

// Random faults seldom meet the moments that matter, so some orders have one aimed at them. In every period
// of orders, a keyed and a guarded one stand at each of these places.
const (
	period            = 400
	killBeforePaying  = 10
	killAfterPaying   = 20
	freezeAfterPaying = 30
	killDelivering    = 40
	freezeDelivering  = 50

	fewestTasks = 200
	killEvery   = 10
)

var functions = [...]string{emulated.Send, emulated.Get, emulated.Worker, emulated.Webhook}

// struck counts the faults that took effect, and the signs that they did.
type struck struct {
	kills                            [len(functions)]atomic.Int64
	frozenRuns, frozenDeliveries     atomic.Int64
	restarts, unavailable, fenced    atomic.Int64
	resolvedAsDone, resolvedAsUndone atomic.Int64
}

// aim returns the instances that work on an order, if the order stands at place and has not yet been struck.
func (s *soak) aim(order string, place int, function string) (instances []*emulated.Instance) {
	var n int
	if _, err := fmt.Sscanf(order, orderFormat, &n); err != nil || n%period/2 != place/2 {
		return nil
	}
	if _, again := s.aimed.LoadOrStore(order, true); again {
		return nil
	}
	for _, i := range s.stack.Busy(function) {
		if bytes.Contains(i.Event(), []byte("task="+order+`"`)) {
			instances = append(instances, i)
		}
	}
	return instances
}

func (s *soak) beforePayment(order string) (proceed bool) {
	return !s.kill(s.aim(order, killBeforePaying, emulated.Worker)...)
}

func (s *soak) afterPayment(ctx context.Context, order string) {
	s.kill(s.aim(order, killAfterPaying, emulated.Worker)...)
	var first int64
	s.freeze(ctx, s.aim(order, freezeAfterPaying, emulated.Worker), &s.struck.frozenRuns, func() bool {
		report, err := s.admin.Show(ctx, operator.Ref{Caller: callerName, ID: order})
		if err == nil && first == 0 {
			first = report.Fence
		}
		return err == nil && report.Fence > first
	})
}

func (s *soak) afterEvent(ctx context.Context, order string, seq int64) {
	if seq != 2 {
		return
	}
	s.kill(s.aim(order, killDelivering, emulated.Webhook)...)
	s.freeze(ctx, s.aim(order, freezeDelivering, emulated.Webhook), &s.struck.frozenDeliveries, func() bool {
		return s.receiver.Heard(order).State == "completed"
	})
}

func (s *soak) kill(instances ...*emulated.Instance) (killed bool) {
	for _, i := range instances {
		// A frozen instance is spared, so that it lives to be a zombie.
		if _, frozen := s.frozen.Load(i); frozen || i.Signal(syscall.SIGKILL) != nil {
			continue
		}
		killed = true
		for n, id := range functions {
			if id == i.Function.ID {
				s.struck.kills[n].Add(1)
			}
		}
	}
	return killed
}

// freeze stops the instances until a lease has passed and another has taken their work over. It counts a freeze
// only if it lasted that long, and its process lived to be thawed.
func (s *soak) freeze(ctx context.Context, instances []*emulated.Instance, count *atomic.Int64, takenOver func() bool) {
	if len(instances) == 0 {
		return
	}
	for _, i := range instances {
		s.frozen.Store(i, true)
		_ = i.Signal(syscall.SIGSTOP) // If it has died, so will the thaw fail.
	}
	s.striking.Go(func() {
		since, lease, over := time.Now(), task.DefaultPolicy().Lease, false
		for !over && time.Since(since) < patience && store.Sleep(ctx, time.Second) == nil {
			over = takenOver() && time.Since(since) > lease
		}
		for _, i := range instances {
			event := i.Event()
			if i.Signal(syscall.SIGCONT) == nil && over {
				count.Add(1)
			}
			for event != nil && bytes.Equal(i.Event(), event) && ctx.Err() == nil {
				_ = store.Sleep(ctx, 10*time.Millisecond)
			}
			s.frozen.Delete(i)
		}
	})
}

// killAtRandom is called for each order. At every tenth it takes the next of the targets, and kills one of its
// instances that is at work. Counting orders and not seconds gives a slow machine the same share of kills.
func (s *soak) killAtRandom(ctx context.Context, order int, targets ...string) {
	if order%killEvery != 0 {
		return
	}
	target := targets[order/killEvery%len(targets)]
	s.striking.Go(func() {
		for since := time.Now(); time.Since(since) < time.Second && store.Sleep(ctx, rand.N(20*time.Millisecond)) == nil; {
			if busy := s.stack.Busy(target); len(busy) > 0 && s.kill(busy[rand.N(len(busy))]) {
				return
			}
		}
	})
}

// restartDatabase kills DynamoDB Local with SIGKILL, and starts it again on the same files and port.
func (s *soak) restartDatabase(ctx context.Context) error {
	address, err := url.Parse(s.database.URL)
	if err != nil {
		return err
	}
	log.Print("killing the database")
	_ = s.database.Close()
	// The outage must outlast the functions' own retries.
	if err := store.Sleep(ctx, 5*time.Second); err != nil {
		return err
	}
	if err := s.startDatabase(ctx, address.Port()); err != nil {
		return err
	}
	log.Print("the database is back")
	s.struck.restarts.Add(1)
	return nil
}
