package api_test

import (
	"errors"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/onceward/onceward/internal/task"
)

func TestOfficialClient(t *testing.T) {
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
		t.Run(string(binding), func(t *testing.T) {
			w, ctx := newWorld(t), t.Context()
			server := httptest.NewServer(w)
			defer server.Close()
			card, err := agentcard.NewResolver(server.Client()).Resolve(ctx, server.URL)
			if err != nil {
				t.Fatal(err)
			}
			client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithConfig(a2aclient.Config{PreferredTransports: []a2a.TransportProtocol{binding}}))
			if err != nil {
				t.Fatal(err)
			}
			send := func(m *a2a.Message) (*a2a.Task, error) {
				result, err := client.SendMessage(ctx, &a2a.SendMessageRequest{Message: m, Config: &a2a.SendMessageConfig{ReturnImmediately: true}})
				sent, _ := result.(*a2a.Task)
				return sent, err
			}

			first := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("refund"), a2a.NewRawPart([]byte{0xff}))
			id := a2a.TaskID(task.IDForMessage(first.ID))
			var made atomic.Int32
			var racers sync.WaitGroup
			for range 50 {
				racers.Go(func() {
					if sent, err := send(first); err != nil || sent.ID != id {
						t.Errorf("send: %+v, %v", sent, err)
					} else if sent.Metadata["onceward"].(map[string]any)["replayed"] == false {
						made.Add(1)
					}
				})
			}
			racers.Wait()
			if made.Load() != 1 {
				t.Fatalf("%d of 50 sends made the task", made.Load())
			}

			w.run(string(id), asks)
			asking, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: id})
			if err != nil || asking.Status.State != a2a.TaskStateInputRequired || asking.Status.Message.Parts[0].Text() != "Approve?" || len(asking.History) != 2 {
				t.Fatalf("get: %+v, %v", asking, err)
			}
			if sent, err := send(a2a.NewMessageForTask(a2a.MessageRoleUser, asking, a2a.NewTextPart("approve"))); err != nil || sent.Status.State != a2a.TaskStateWorking {
				t.Fatalf("answer: %+v, %v", sent, err)
			}
			if canceled, err := client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id}); err != nil || canceled.Status.State != a2a.TaskStateCanceled {
				t.Fatalf("cancel: %+v, %v", canceled, err)
			}

			_, err = send(a2a.NewMessageForTask(a2a.MessageRoleUser, asking, a2a.NewTextPart("more")))
			refusal, ok := errors.AsType[*a2a.Error](err)
			if !ok || !errors.Is(err, a2a.ErrUnsupportedOperation) {
				t.Fatalf("message for an ended task: %v", err)
			}
			if facts, _ := refusal.ErrorInfo().Value["metadata"].(map[string]string); facts["cause"] != "TASK_TERMINAL" || facts["state"] != "canceled" || facts["taskId"] != string(id) {
				t.Errorf("facts: %v", facts)
			}
			if _, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: "none"}); !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Errorf("get of an unknown task: %v", err)
			}
		})
	}
}
