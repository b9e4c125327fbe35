package witness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Task is what a witness reads of a task, or of an event about one, in any version of A2A.
type Task struct {
	ID        string
	Status    struct{ State string }
	Artifacts []struct {
		Parts []struct{ Data struct{ Payment Payment } }
	}
	Metadata struct {
		Onceward struct {
			Seq      int64
			Replayed bool
		}
	}
}

// Receipts returns the payments that the task's artifacts name.
func (t Task) Receipts() (payments []Payment) {
	for _, a := range t.Artifacts {
		for _, p := range a.Parts {
			payments = append(payments, p.Data.Payment)
		}
	}
	return payments
}

// Refusal is a reply that is not a task.
type Refusal struct {
	Status int
	Body   string
}

func (r *Refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.Status, r.Body) }

// Caller asks the refund agent for refunds. It never retries by itself.
type Caller struct {
	URL, APIKey string
	// Webhook is the URL that each task is to post its events to.
	Webhook string
	Client  *http.Client
}

// Send asks for a refund with tasks/send. The order, in printable ASCII, is the task's ID as well.
func (c Caller) Send(ctx context.Context, order string, guarded bool) (Task, error) {
	body, _, err := c.Do(ctx, http.MethodPost, "/", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tasks/send","params":{"id":%[1]q,
		"message":{"role":"user","parts":[{"type":"data","data":{"order":%[1]q,"amountCents":1200,"guarded":%t}}]},
		"pushNotification":{"url":%q}}}`, order, guarded, c.Webhook))
	if err != nil {
		return Task{}, err
	}
	var reply struct{ Result Task }
	if json.Unmarshal(body, &reply) != nil || reply.Result.ID != order {
		return Task{}, &Refusal{http.StatusOK, string(body)}
	}
	return reply.Result, nil
}

// Get reads a task over HTTP+JSON, which the get function serves.
func (c Caller) Get(ctx context.Context, id string) (t Task, _ error) {
	body, _, err := c.Do(ctx, http.MethodGet, "/tasks/"+url.PathEscape(id), "")
	if err == nil && json.Unmarshal(body, &t) != nil {
		err = &Refusal{http.StatusOK, string(body)}
	}
	return t, err
}

// Do returns the reply to a request if its status is 200. Any path but the root is asked for in A2A 1.0.
func (c Caller) Do(ctx context.Context, method, path, body string) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	if path != "/" {
		req.Header.Set("A2A-Version", "1.0")
	}
	resp, err := c.Client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = &Refusal{resp.StatusCode, string(reply)}
	}
	return reply, resp.Header, err
}
