package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

// replica is one stack, called as an A2A 0.1 client would.
type replica struct {
	*dev.Stack
	t      *testing.T
	server *httptest.Server
}

// reply is a JSON-RPC reply, read with none of the product's own types.
type reply struct {
	HTTP   int
	Header http.Header
	Result struct {
		ID     string
		Status struct{ State task.State }
		// Artifacts and History are as A2A 0.1 and 0.3 both have them.
		Artifacts []struct {
			Name  string
			Parts []struct {
				Text string
				Data json.RawMessage
			}
		}
		Metadata struct {
			Onceward struct {
				Seq, Fence int64
				Replayed   bool
				ExpiresAt  string
			}
		}
	}
	Error struct {
		Code    int
		Message string
		Data    struct {
			Cause  task.Cause
			TaskID string
			State  task.State
		}
	}
}

func (r *replica) post(body string) reply {
	var out reply
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.server.URL, strings.NewReader(body))
	if err != nil {
		r.t.Error(err)
		return out
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := r.server.Client().Do(req)
	if err != nil {
		r.t.Error(err)
		return out
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err != nil || json.Unmarshal(data, &out) != nil {
		r.t.Errorf("HTTP %d, %.200s, %v", resp.StatusCode, data, err)
	}
	out.HTTP, out.Header = resp.StatusCode, resp.Header
	return out
}

func (r *replica) call(method, params string) reply {
	return r.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
}

func (r *replica) send(id, text string) reply {
	return r.call("tasks/send", fmt.Sprintf(`{"id":%q,"message":{"role":"user","parts":[{"type":"text","text":%q}]}}`, id, text))
}

func (r *replica) get(id string) reply { return r.call("tasks/get", fmt.Sprintf(`{"id":%q}`, id)) }

func (r reply) wantTask(t *testing.T, replayed bool) reply {
	t.Helper()
	if r.Error.Code != 0 || r.Result.Metadata.Onceward.Replayed != replayed {
		t.Fatalf("got error %+v and replayed=%t; want a task with replayed=%t", r.Error, r.Result.Metadata.Onceward.Replayed, replayed)
	}
	return r
}

func (r reply) wantRefusal(t *testing.T, code int, cause task.Cause, state task.State) {
	t.Helper()
	if e := r.Error; e.Code != code || e.Data.Cause != cause || e.Data.State != state || !strings.Contains(e.Message, string(state)) {
		t.Fatalf("got %+v; want %d %s naming the state %q", e, code, cause, state)
	}
}

// items returns everything in the table.
func (w *world) items() []map[string]types.AttributeValue {
	var items []map[string]types.AttributeValue
	for pages := dynamodb.NewScanPaginator(storetest.Client(w.t), &dynamodb.ScanInput{TableName: &w.name}); pages.HasMorePages(); {
		page, err := pages.NextPage(w.t.Context())
		if err != nil {
			w.t.Fatal(err)
		}
		items = append(items, page.Items...)
	}
	return items
}

func key(id string) task.Key { return task.Key{Caller: "local", ID: id} }

// peek returns a response's body and leaves it to be read again.
func peek(resp *http.Response) string {
	body, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	resp.Body = io.NopCloser(strings.NewReader(string(body)))
	return string(body)
}
