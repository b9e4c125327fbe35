package witness

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Heard is what a receiver knows of one task.
type Heard struct {
	// Seq is the highest number so far, and State the latest state.
	Seq   int64
	State string
	// Gaps counts the events that came ahead of an earlier one, and Repeats those that came again.
	Gaps, Repeats int
}

// Receiver takes the webhooks of A2A 0.1.
type Receiver struct {
	// After, if set, is called between taking an event and answering.
	After func(taskID string, seq int64)

	verifier *webhooks.Webhook
	mu       sync.Mutex
	heard    map[string]Heard
	refused  int
}

// NewReceiver returns a receiver of what is signed with secret.
func NewReceiver(secret string) (*Receiver, error) {
	verifier, err := webhooks.NewWebhook(secret)
	return &Receiver{verifier: verifier, heard: map[string]Heard{}}, err
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	var e Task
	valid := r.verifier.Verify(body, req.Header) == nil && json.Unmarshal(body, &e) == nil &&
		req.Header.Get("Onceward-Sequence") == strconv.FormatInt(e.Metadata.Onceward.Seq, 10)
	if !valid {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.refused++
		http.Error(w, "The signature or the sequence number is wrong.", http.StatusBadRequest)
		return
	}
	r.take(e)
	if r.After != nil {
		r.After(e.ID, e.Metadata.Onceward.Seq)
	}
}

func (r *Receiver) take(e Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h, seq := r.heard[e.ID], e.Metadata.Onceward.Seq
	if seq > h.Seq+1 {
		h.Gaps++
	}
	if seq <= h.Seq {
		h.Repeats++
	} else if h.Seq = seq; e.Status.State != "" {
		h.State = e.Status.State
	}
	r.heard[e.ID] = h
}

// Heard returns what has come about a task.
func (r *Receiver) Heard(taskID string) Heard {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard[taskID]
}

// Refused counts the requests with a wrong signature, or whose header and body name different numbers.
func (r *Receiver) Refused() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refused
}
