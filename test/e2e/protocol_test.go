package e2e

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
)

// officialClients returns the SDK's client for each version and binding that it has.
func (r *replica) officialClients() map[string]*a2aclient.Client {
	clients := map[string]*a2aclient.Client{}
	for name, endpoint := range map[string]*a2a.AgentInterface{
		"JSON-RPC":  a2a.NewAgentInterface(r.server.URL, a2a.TransportProtocolJSONRPC),
		"HTTP+JSON": a2a.NewAgentInterface(r.server.URL, a2a.TransportProtocolHTTPJSON),
		"0.3":       {URL: r.server.URL, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
	} {
		client, err := a2aclient.NewFromEndpoints(r.t.Context(), []*a2a.AgentInterface{endpoint}, a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}))
		if err != nil {
			r.t.Fatal(err)
		}
		clients[name] = client
	}
	return clients
}

func TestFiftySendsOfOneMessageInEachDialect(t *testing.T) {
	w := newWorld(t, nil)
	r := w.replica(dev.Config{})
	clients := r.officialClients()
	// race checks that of 50 sends one was new, and that it ran and paid once.
	race := func(name, id string, send func() (replayed bool)) {
		before := len(w.paid())
		var made atomic.Int32
		var racers sync.WaitGroup
		for range 50 {
			racers.Go(func() {
				if !send() {
					made.Add(1)
				}
			})
		}
		racers.Wait()
		w.reaches(id, task.Completed)
		if paid := len(w.paid()) - before; made.Load() != 1 || w.runsOf(id) != 1 || paid != 1 {
			t.Errorf("%s: %d new tasks, %d runs, %d payments", name, made.Load(), w.runsOf(id), paid)
		}
	}
	// send blocks, so every reply is the completed task.
	send := func(client *a2aclient.Client, messageID string) (replayed bool) {
		message := &a2a.Message{ID: messageID, Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart(small)}}
		result, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: message})
		got, ok := result.(*a2a.Task)
		if !ok || string(got.ID) != task.IDForMessage(messageID) || got.Status.State != a2a.TaskStateCompleted || len(got.Artifacts) != 1 {
			t.Errorf("%s: %+v, %v", messageID, result, err)
			return true
		}
		return got.Metadata["onceward"].(map[string]any)["replayed"] == true
	}

	race("0.1", "t-1", func() bool { return r.send("t-1", small).Result.Metadata.Onceward.Replayed })
	if state := r.send("t-1", small).wantTask(t, true).Result.Status.State; state != task.Completed {
		t.Errorf("0.1: the retry found the task %s", state)
	}
	for name, client := range clients {
		race(name, task.IDForMessage(name), func() bool { return send(client, name) })
		for other, client := range clients {
			if !send(client, name) {
				t.Errorf("the message of %s was no replay in %s", name, other)
			}
		}
	}
	if page, err := clients["HTTP+JSON"].ListTasks(t.Context(), &a2a.ListTasksRequest{}); err != nil || page.TotalSize != 4 || len(page.Tasks) != 4 || len(w.paid()) != 4 {
		t.Errorf("%d payments, and the list %+v, %v", len(w.paid()), page, err)
	}
}
