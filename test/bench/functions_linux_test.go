package bench

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/test/emulated"
)

var checkout = filepath.Join("..", "..")

// deployed is the compiled send and get, as the template sets them up by default, and a caller's API key.
type deployed struct {
	send, get emulated.Function
	apiKey    string
}

func deployFunctions(b *testing.B) deployed {
	binaries, err := emulated.Build(b.Context(), checkout, b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	stack, err := emulated.Start(b.Context(), emulated.Config{Binaries: binaries, DynamoDB: storetest.Endpoint(b), Table: storetest.TableName(b), NoSweep: true})
	if err != nil {
		b.Fatal(err)
	}
	// Left running, the stack would start workers on the cores that are being measured.
	defer stack.Close()
	apiKey, _, err := stack.Enroll(b.Context(), "bench")
	if err != nil {
		b.Fatal(err)
	}
	return deployed{stack.Function(emulated.Send), stack.Function(emulated.Get), apiKey}
}

// event returns a request as API Gateway delivers it.
func (d deployed) event(b *testing.B, method, path, body string) []byte {
	r := httptest.NewRequest(method, path, nil)
	r.Header.Set("Authorization", "Bearer "+d.apiKey)
	r.Header.Set("Content-Type", "application/json")
	event, err := json.Marshal(dev.GatewayEvent(r, []byte(body)))
	if err != nil {
		b.Fatal(err)
	}
	return event
}

// sendEvent returns a send in A2A 1.0 that does not block. content is the message's members from "parts" on.
func (d deployed) sendEvent(b *testing.B, messageID, content string) []byte {
	return d.event(b, http.MethodPost, "/", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"configuration":{"returnImmediately":true},`+
		`"message":{"messageId":"`+messageID+`","role":"ROLE_USER",`+content+`}}}`)
}

func launchFunction(b *testing.B, f emulated.Function) *emulated.Instance {
	instance, err := emulated.Launch(b.Context(), f)
	if err != nil {
		b.Fatal(err)
	}
	return instance
}

// submittedTask returns the body of a reply, which must be a submitted task.
func submittedTask(b *testing.B, reply []byte) string {
	response, err := emulated.Response(reply)
	if err != nil {
		b.Fatal(err)
	}
	body, _ := io.ReadAll(response.Body) // It is in memory.
	if response.StatusCode != http.StatusOK || !strings.Contains(string(body), `submitted"`) && !strings.Contains(string(body), `SUBMITTED"`) {
		b.Fatalf("the reply is no submitted task: %d %.300s", response.StatusCode, body)
	}
	return string(body)
}
