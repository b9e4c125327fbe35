package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/task"
)

const hello = `{"text":"hello"}`

func TestOneKeyFromSendToExpiry(t *testing.T) {
	w := newWorld(t)
	first := send01("t-1", `{"type":"data","data":{"order":"A-1","amountCents":1200}}`)
	w.rpc("tasks/send", first).want(200, "result.id=t-1", "result.status.state=submitted", "result.kind=", "result.history=",
		`result.metadata.onceward={"seq":1,"fence":1,"replayed":false}`)
	w.rpc("tasks/send", send01("t-1", `{"kind":"data","text":null,"data":{"amountCents":1200.0,"order":"\u0041-1"}}`)).
		want(200, "result.metadata.onceward.replayed=true")
	w.rpc("tasks/send", send01("t-1", hello)).want(200, "error.code=-32004", `error.data={"cause":"TASK_BUSY","taskId":"t-1","state":"submitted"}`)

	w.run("t-1", asks)
	w.rpc("tasks/get", `{"id":"t-1","historyLength":1.0}`).want(200, "result.status.state=input-required", "result.metadata.onceward.seq=3",
		`result.status.message.parts=[{"type":"text","text":"Approve?"}]`, "result.history.0.role=agent", "result.history.1=", "result.metadata.onceward.replayed=")
	answer := `{"id":"t-1","message":{"role":"user","parts":[{"text":"approve"}],"metadata":{"onceward":{"answers":%s}}}}`
	w.rpc("tasks/send", fmt.Sprintf(answer, "2")).want(200, "error.code=-32602", "error.data.cause=STALE_ANSWER")
	w.rpc("tasks/send", fmt.Sprintf(answer, "0")).want(200, "error.data.cause=INVALID_INPUT")
	w.rpc("tasks/send", fmt.Sprintf(answer, "3.0")).want(200, "result.status.state=working", "result.metadata.onceward.fence=2")

	w.run("t-1", completes, task.Entry{Artifact: &task.Artifact{ID: "a", Name: "receipt", Parts: []task.Part{{Kind: task.DataPart, Data: json.RawMessage(`{"ok":true}`)}}}})
	w.rpc("tasks/send", first).want(200, "result.status.state=completed", "result.metadata.onceward.expiresAt~Z",
		`result.artifacts=[{"index":0,"name":"receipt","parts":[{"type":"data","data":{"ok":true}}]}]`)
	w.rpc("tasks/send", send01("t-1", hello)).want(200, "error.code=-32004", "error.data.cause=TASK_TERMINAL", "error.data.state=completed")
	w.rpc("tasks/cancel", `{"id":"t-1"}`).want(200, "error.code=-32002", "error.data.cause=TASK_TERMINAL")
	w.do("POST", "/tasks/t-1:cancel", "").want(400, "error.details.0.reason=TASK_NOT_CANCELABLE")
	w.rpc("tasks/get", `{"id":"t-1"}`, "Authorization", "Bearer secret-of-bob").want(200, "error.code=-32001", `error.data={"cause":"TASK_UNKNOWN","taskId":"t-1"}`)

	w.skew.Store(int64(73 * time.Hour))
	expired := `{"cause":"TASK_EXPIRED","taskId":"t-1","state":"completed"}`
	w.rpc("tasks/send", first).want(200, "error.code=-32001", "error.data="+expired)
	w.rpc("GetTask", `{"id":"t-1"}`).want(200, "error.code=-32001", "error.data.0.metadata="+expired)
	w.do("GET", "/tasks/t-1", "").want(404, "error.details.0.metadata="+expired)

	log := w.log.String()
	for _, line := range []string{
		"method=tasks/send caller=alice task=t-1 outcome=new state=submitted fence=1 status=200 duration=",
		"outcome=replayed state=submitted", "outcome=continued state=working", "outcome=refused cause=TASK_BUSY state=submitted", "caller=bob",
	} {
		if !strings.Contains(log, line) {
			t.Errorf("the log lacks %q:\n%s", line, log)
		}
	}
	if strings.Count(log, "\n") != 15 || strings.Contains(log, "A-1") || strings.Contains(log, "secret") {
		t.Errorf("want 15 lines with no content and no credentials:\n%s", log)
	}
}

func TestTaskMadeByMessageIDAnswersIn03Shape(t *testing.T) {
	w, id := newWorld(t), task.IDForMessage("m-1")
	w.rpc("SendMessage", send10("m-1", `{"data":[1]},{"raw":"","filename":"empty"}`, `"context_id":"c-1"`)).want(200, "result.task.id="+id, "result.task.contextId=c-1")
	w.rpc("SendMessage", send10("m-1", hello)).want(200, "error.code=-32602", "error.data.0.metadata.cause=KEY_CONFLICT")
	w.run(id, parks)
	w.rpc("tasks/get", `{"id":"`+id+`"}`).want(200, "result.kind=task", "result.contextId=c-1", "result.sessionId=", "result.history.0.kind=message",
		`result.history.0.parts=[{"kind":"data","data":{"value":[1]}},{"kind":"file","file":{"name":"empty","bytes":""}}]`,
		"result.status.state=working", `result.metadata.onceward.parked~{"reason":"EFFECT_IN_DOUBT","step":"pay","key":"k-1","since":"`)
	for range 2 {
		w.rpc("tasks/cancel", `{"id":"`+id+`"}`).want(200, "result.kind=task", "result.status.state=canceled")
	}
}

func TestNumbersStayExact(t *testing.T) {
	const exact = `{"n":[9007199254740993,18446744073709551615,1e999,0.10]}`
	w, params := newWorld(t), send10("m-1", `{"data":`+exact+`,"metadata":`+exact+`}`, `"metadata":`+exact)
	w.do("POST", "/", `{"jsonrpc":"2.0","id":9007199254740993,"method":"SendMessage","params":`+params+`}`).want(200, "id=9007199254740993",
		"result.task.history.0.parts.0.data="+exact, "result.task.history.0.parts.0.metadata="+exact, "result.task.history.0.metadata="+exact)
	w.do("POST", "/message:send", params).want(200, "task.history.0.parts.0.data="+exact, "task.metadata.onceward.replayed=true")
	w.do("POST", "/message:send", strings.Replace(params, "993", "992", 1)).want(400, "error.details.0.metadata.cause=KEY_CONFLICT")
	w.do("POST", "/", `{"jsonrpc":"2.0","id":9007199254740993,"method":"GetTask","params":{"id":"x"}}`).want(200, "id=9007199254740993", "error.code=-32001")
}

func TestIDsInPaths(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"a/b", "urn:x:1", "a b+c", "заказ/注文", "x:cancel", "x:subscribe", "100%", "a%2Fb", "..", "a/pushNotificationConfigs", "?#"} {
		w.rpc("tasks/send", send01(id, hello)).want(200, "result.id="+id)
		path := "/tasks/" + strings.ReplaceAll(url.PathEscape(id), ":", "%3A")
		w.do("GET", path, "").want(200, "id="+id, "status.state=TASK_STATE_SUBMITTED", "history.0.messageId~-")
		w.do("GET", path+"?history_length=0", "").want(200, "history=")
		w.do("POST", path+":cancel", "").want(200, "id="+id, "status.state=TASK_STATE_CANCELED")
	}
	w.do("GET", "/tasks/urn:x:1", "").want(200, "id=urn:x:1")
	w.do("GET", "/tasks/%FF", "").want(400, "error.message~invalid UTF-8")
	w.do("GET", "/tasks/x?historyLength=many", "").want(400, "error.message~whole number")
}

func TestPushConfigBecomesOneSubscription(t *testing.T) {
	w, id := newWorld(t), task.IDForMessage("m-1")
	const params = `{"configuration":{"return_immediately":true,"task_push_notification_config":{"url":%q,"token":"abc","authentication":{"scheme":"Bearer","credentials":"xyz"}}},
		"message":{"message_id":%q,"task_id":%q,"role":1,"parts":[{"text":"hi"}]}}`
	w.rpc("SendMessage", fmt.Sprintf(params, "/hook", "m-1", "")).want(200, "error.message~absolute HTTP URL")
	w.rpc("SendMessage", fmt.Sprintf(params, "http://127.0.0.1:9/hook", "m-1", "")).want(200, "result.task.id="+id)
	w.run(id, asks)
	w.rpc("SendMessage", fmt.Sprintf(params, "http://127.0.0.1:9/hook", "m-2", id)).want(200, "result.task.metadata.onceward.fence=2")
	if subs := w.load(id).Subscriptions(); len(subs) != 1 || fmt.Sprint(subs[0].Dialect, " ", subs[0].Token, subs[0].Schemes, subs[0].Credentials) != "1.0 abc[Bearer]xyz" {
		t.Errorf("subscriptions: %+v", subs)
	}
	w.rpc("tasks/send", `{"id":"t","message":{"role":"user","parts":[{"text":"hi"}]},"pushNotification":{"url":"http://127.0.0.1:9/hook"}}`).want(200, "result.id=t")
	if subs := w.load("t").Subscriptions(); len(subs) != 1 || subs[0].Dialect != task.V01 {
		t.Errorf("subscriptions: %+v", subs)
	}
}

func TestBlockingSend(t *testing.T) {
	for name, tc := range map[string]struct {
		end            *task.Ending
		deadline, took time.Duration
		state          string
	}{
		"until it ends":       {end: &completes, state: "COMPLETED"},
		"until it asks":       {end: &asks, state: "INPUT_REQUIRED"},
		"until it parks":      {end: &parks, state: "WORKING"},
		"until the limit":     {took: 4*time.Minute + 30*time.Second, state: "SUBMITTED"},
		"before the deadline": {deadline: 30 * time.Second, took: 28 * time.Second, state: "SUBMITTED"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, start, ctx := newWorld(t), time.Now(), t.Context()
				if tc.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, tc.deadline)
					defer cancel()
				}
				replied := make(chan reply)
				go func() {
					replied <- w.serve(httptest.NewRequestWithContext(ctx, "POST", "/message:send", strings.NewReader(`{"message":{"messageId":"m","role":"ROLE_USER","parts":[`+hello+`]}}`)))
				}()
				synctest.Wait()
				if tc.end != nil {
					w.run(task.IDForMessage("m"), *tc.end)
				}
				(<-replied).want(200, "task.status.state=TASK_STATE_"+tc.state, "task.metadata.onceward.replayed=false")
				if took := time.Since(start).Truncate(time.Second); took != tc.took {
					t.Errorf("waited %v, want %v", took, tc.took)
				}
			})
		})
	}
}

func TestFaultsShowNoInternalText(t *testing.T) {
	w := newWorld(t)
	each := func(status int, cause string, header ...string) []reply {
		return []reply{
			w.rpc("tasks/get", `{"id":"t"}`, header...).want(status, "error.data.cause="+cause),
			w.rpc("GetTask", `{"id":"t"}`, append(header, "A2A-Version", "1.0")...).want(status, "error.data.0.metadata.cause="+cause),
			w.do("GET", "/tasks/t", "", header...).want(status, "error.details.0.metadata.cause="+cause),
		}
	}
	for _, r := range each(401, "UNAUTHENTICATED", "Authorization", "Bearer wrong") {
		r.header("WWW-Authenticate", `Bearer realm="onceward"`)
	}
	w.registry.fails.Store(true)
	for _, r := range append(each(503, "UNAVAILABLE", "Authorization", "Bearer fault"), each(503, "UNAVAILABLE")...) {
		r.header("Retry-After", "1")
	}
	w.rpc("tasks/get", `{"id":"t"}`).want(503, "id=1", "error.code=-32603", "error.data.taskId=t")
	w.registry.panics.Store(true)
	each(500, "INTERNAL_ERROR")
	if !strings.Contains(w.log.String(), "panic: "+internalText) {
		t.Errorf("the panic is not in the log:\n%s", &w.log)
	}
	newWorld(t, func(c *api.Config) { c.Auth = nil }).rpc("tasks/send", send01("t", hello)).want(500)
}

func TestReadOnlyServesOnlyGET(t *testing.T) {
	w := newWorld(t, func(c *api.Config) { c.ReadOnly = true })
	w.rpc("tasks/send", send01("t", hello)).want(405)
	w.do("POST", "/message:send", send10("m", hello)).want(405)
	w.do("POST", "/tasks/t:cancel", "").want(405)
	w.do("GET", "/tasks/t", "").want(404, "error.details.0.metadata.cause=TASK_UNKNOWN")
	w.do("GET", "/healthz", "", "Authorization", "Bearer wrong").want(200)
}

func TestCards(t *testing.T) {
	const path = "/.well-known/agent-card.json"
	w := newWorld(t)
	card := w.do("GET", "http://agent.test"+path, "", "Authorization", "Bearer wrong").want(200, "name=Refunds", "skills.0.tags=[]",
		"supportedInterfaces.0.url=http://agent.test/", "supportedInterfaces.1.protocolBinding=HTTP+JSON",
		"securitySchemes.apiKey.apiKeySecurityScheme.name=X-API-Key", `securityRequirements.1={"schemes":{"bearer":{}}}`,
		"capabilities.extensions.0.uri=https://github.com/onceward/onceward/ext/idempotency/v1",
		`capabilities.extensions.0.params={"namesCaller":true,"retentionSeconds":259200,"tombstoneSeconds":31536000}`)
	card.header("Cache-Control", "public, max-age=300")
	w.do("GET", "http://agent.test"+path, "", "If-None-Match", card.Header().Get("ETag")).want(http.StatusNotModified)

	staged := httptest.NewRequestWithContext(api.WithBaseURL(t.Context(), "https://api.test/prod"), "GET", "/.well-known/agent.json", nil)
	w.serve(staged).want(200, "url=https://api.test/prod/", `authentication.schemes=["Bearer"]`)
	newWorld(t, func(c *api.Config) { c.PublicURL = "https://own.test/" }).serve(staged).want(200, "url=https://own.test/")
}
