package sim

import (
	"container/heap"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// scheduler runs events in the order of their times. Only its goroutine touches the world.
type scheduler struct {
	start  time.Time
	events agenda
	serial int
	steps  atomic.Uint64
	// digest sums up the schedule, and trace spells it out if verbose is set.
	digest  uint64
	verbose bool
	trace   []string

	mu      sync.Mutex
	arrived []*call
	poke    chan struct{}
}

type event struct {
	at     time.Time
	serial int
	do     func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at.Before(a[j].at) || (a[i].at.Equal(a[j].at) && a[i].serial < a[j].serial)
}
func (a *agenda) Push(e any) { *a = append(*a, e.(event)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (s *scheduler) after(d time.Duration, do func()) {
	s.serial++
	heap.Push(&s.events, event{time.Now().Add(d), s.serial, do})
}

// note adds a line to the schedule's story.
func (s *scheduler) note(who, what string) {
	h := fnv.New64a()
	_, _ = h.Write([]byte(who + what)) // a hash takes everything
	s.digest = mix(s.digest, h.Sum64(), uint64(time.Since(s.start)))
	if s.verbose {
		s.trace = append(s.trace, fmt.Sprintf("%12.4f  %-14s %s", time.Since(s.start).Seconds(), who, what))
	}
}

// arrive is how a process's goroutine hands over a call.
func (s *scheduler) arrive(c *call) {
	s.mu.Lock()
	s.arrived = append(s.arrived, c)
	s.mu.Unlock()
	select {
	case s.poke <- struct{}{}:
	default:
	}
}

// step lets every goroutine run until it blocks, hands their calls to admit, and runs the next event. If a
// process's own timer comes before that event, it only moves the clock.
func (s *scheduler) step(admit func(*call)) {
	synctest.Wait()
	s.mu.Lock()
	arrived := s.arrived
	s.arrived = nil
	s.mu.Unlock()
	select {
	case <-s.poke:
	default:
	}
	// The order of arrival is the Go runtime's, and must not count.
	slices.SortFunc(arrived, (*call).compare)
	for _, c := range arrived {
		admit(c)
	}
	if wait := time.Until(s.events[0].at); wait > 0 {
		timer := time.NewTimer(wait)
		select {
		case <-s.poke:
			timer.Stop()
		case <-timer.C:
		}
		return
	}
	s.steps.Add(1)
	heap.Pop(&s.events).(event).do()
}

// mix is SplitMix64's finaliser, folded over the values.
func mix(values ...uint64) (x uint64) {
	for _, v := range values {
		x += v + 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		x ^= x >> 31
	}
	return x
}
