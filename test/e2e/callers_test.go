package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit/storetest"
)

const (
	// pushSecret is in the URL, token and credentials of pushFields. Nothing is delivered to that URL.
	pushSecret = "hush-hush"
	pushFields = `"url":"https://127.0.0.1/hush-hush","token":"hush-hush-token",` +
		`"authentication":{"scheme":"Bearer","schemes":["Bearer"],"credentials":"hush-hush-credentials"}`
)

// onPushConfig returns every request that reads or deletes one push config.
func onPushConfig(id, config string) []exchange {
	old, current := fmt.Sprintf(`{"id":%q,"pushNotificationConfigId":%q}`, id, config), fmt.Sprintf(`{"taskId":%q,"id":%q}`, id, config)
	path := "/tasks/" + id + "/pushNotificationConfigs"
	return []exchange{
		overRPC("tasks/pushNotification/get", old), overRPC("tasks/pushNotificationConfig/get", old),
		overRPC("tasks/pushNotificationConfig/list", old), overRPC("tasks/pushNotificationConfig/delete", old),
		overRPC("GetTaskPushNotificationConfig", current), overRPC("ListTaskPushNotificationConfigs", current),
		overRPC("DeleteTaskPushNotificationConfig", current),
		{http.MethodGet, path + "/" + config, ""}, {http.MethodGet, path, ""}, {http.MethodDelete, path + "/" + config, ""},
	}
}

func setPushConfig(id, config, fields string) []exchange {
	old := fmt.Sprintf(`{"id":%q,"taskId":%[1]q,"pushNotificationConfig":{"id":%q,%s}}`, id, config, fields)
	current := fmt.Sprintf(`{"taskId":%q,"id":%q,%s}`, id, config, fields)
	return []exchange{
		overRPC("CreateTaskPushNotificationConfig", current), {http.MethodPost, "/tasks/" + id + "/pushNotificationConfigs", current},
		overRPC("tasks/pushNotification/set", old), overRPC("tasks/pushNotificationConfig/set", old),
	}
}

// onTask returns every request, of every version and binding, that needs the task to exist.
func onTask(id string) []exchange {
	params := fmt.Sprintf(`{"id":%q}`, id)
	all := slices.Concat(onPushConfig(id, "hook"), setPushConfig(id, "hook", pushFields), []exchange{
		overRPC("tasks/get", params), overRPC("tasks/cancel", params), overRPC("GetTask", params), overRPC("CancelTask", params),
		{http.MethodGet, "/tasks/" + id, ""}, {http.MethodPost, "/tasks/" + id + ":cancel", "{}"}, {http.MethodPost, "/tasks/" + id + ":subscribe", "{}"},
	})
	for _, f := range forms {
		all = append(all, f.subscription(id))
		if f != form01 { // there, a message for an unknown task makes it
			all = append(all, f.message(false, id, "answer", "approve"), f.message(true, id, "answer", "approve"))
		}
	}
	return all
}

func listings(token string) []exchange {
	return []exchange{
		overRPC("ListTasks", fmt.Sprintf(`{"pageSize":1,"pageToken":%q}`, token)),
		{http.MethodGet, "/tasks?pageSize=1&pageToken=" + url.QueryEscape(token), ""},
	}
}

// logBook is a log that a test may read while it is written.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// keyed is a replica that takes API keys, with one each for ann and bob.
type keyed struct {
	*replica
	world    *world
	keyring  api.Keyring
	ann, bob []string // headers
	log      logBook
}

func newKeyed(t *testing.T) *keyed {
	w := newWorld(t, nil)
	k := &keyed{world: w, keyring: api.Keyring{Client: storetest.Client(t), Table: w.name}}
	k.replica = w.replica(dev.Config{
		Auth: api.NewAPIKeys(storetest.Client(t, w.tap.Install), w.name),
		Log:  slog.New(slog.NewTextHandler(&k.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	k.ann, k.bob = []string{"authorization", "bearer " + k.mint("ann")}, []string{"x-api-KEY", k.mint("bob")}
	return k
}

func (k *keyed) mint(caller string) string {
	_, secret, err := k.keyring.Create(k.t.Context(), caller)
	if err != nil {
		k.t.Fatal(err)
	}
	return secret
}

const needsApproval = "refund 500.00 for order A-1"

func TestAnotherCallersThingsDoNotExist(t *testing.T) {
	k := newKeyed(t)
	// Bob has a task of his own under the ID of one of Ann's, so that only her push config is foreign.
	mustHold(t, k.whole(t, form01.message(true, "", "shared", needsApproval), k.bob...), "input-required")
	unknown := slices.Concat(onTask("hers"), onTask(task.IDForMessage("hers")))
	probes := slices.Concat(unknown, onPushConfig("shared", "hook"), listings(""))
	var before []string
	for i, e := range probes {
		if before = append(before, k.whole(t, e, k.bob...)); i < len(unknown) {
			mustHold(t, before[i], "TASK_UNKNOWN")
		}
	}

	for _, made := range []struct {
		form form
		key  string
	}{{form01, "hers"}, {form10, "hers"}, {form01, "shared"}} {
		mustHold(t, k.whole(t, made.form.message(true, "", made.key, needsApproval), k.ann...), `"replayed":false`)
		mustHold(t, k.whole(t, setPushConfig(made.form.taskID(made.key), "hook", pushFields)[0], k.ann...), `"id":"hook"`)
	}
	for i, e := range probes {
		if after := k.whole(t, e, k.bob...); after != before[i] {
			t.Errorf("%v\nwas %s\nand with Ann's tasks is %s", e, before[i], after)
		}
	}

	token := regexp.MustCompile(`"nextPageToken":"([^"]+)"`).FindStringSubmatch(k.whole(t, listings("")[0], k.ann...))
	if token == nil {
		t.Fatal("Ann has no second page")
	}
	for i, e := range listings(token[1]) {
		mustHold(t, k.whole(t, e, k.ann...), `"totalSize":3`)
		hers, madeUp := k.whole(t, e, k.bob...), k.whole(t, listings(strings.Repeat("A", len(token[1])))[i], k.bob...)
		if mustHold(t, hers, "INVALID_INPUT"); hers != madeUp {
			t.Errorf("Ann's page token gives %s\nand a made-up one %s", hers, madeUp)
		}
	}

	// Her keys are free for him, with other content too, and nothing that he did touched her tasks.
	for _, f := range []form{form01, form10} {
		mustHold(t, k.whole(t, f.message(true, "", "hers", "refund 1.00 for order B-1"), k.bob...), `"replayed":false`)
		mustHold(t, k.whole(t, overRPC("GetTask", `{"id":"`+f.taskID("hers")+`"}`), k.ann...), "INPUT_REQUIRED")
	}
	mustHold(t, k.whole(t, exchange{http.MethodGet, "/tasks/shared/pushNotificationConfigs/hook", ""}, k.ann...), `"id":"hook"`)
}

func everyRequest(id string) []exchange {
	all := slices.Concat(listings(""), onTask(id), []exchange{
		overRPC("GetExtendedAgentCard", "{}"), overRPC("agent/getAuthenticatedExtendedCard", "{}"),
		{http.MethodGet, "/extendedAgentCard", ""}, {http.MethodGet, "/caller", ""}, overRPC("no/such/method", "{}"),
	})
	for _, f := range forms {
		all = append(all, f.message(false, "", "first", needsApproval), f.message(true, "", "first", needsApproval))
	}
	return all
}

func TestOnlyTheCardsArePublic(t *testing.T) {
	k := newKeyed(t)
	revoked, good := k.mint("ann"), k.bob[1]
	if _, err := k.keyring.Revoke(t.Context(), revoked); err != nil {
		t.Fatal(err)
	}
	for _, headers := range [][]string{
		nil, {"Authorization", "Bearer " + revoked}, {"Authorization", "Basic " + good},
		{"X-API-Key", good[:len(good)-8] + "aaaaaaaa"}, slices.Concat(k.ann, k.bob),
	} {
		for _, e := range everyRequest("t") {
			if got := k.whole(t, e, headers...); !strings.HasPrefix(got, "401 ") || !strings.Contains(got, "Www-Authenticate:[Bearer") {
				t.Errorf("%v: %s", e, got)
			}
		}
		for _, path := range []string{"/.well-known/agent-card.json", "/.well-known/agent.json"} {
			mustHold(t, k.whole(t, exchange{http.MethodGet, path, ""}, headers...), "200 map[", `"skills"`)
		}
	}
	if n := k.world.tap.Count("PutItem", "UpdateItem", "TransactWriteItems"); n != 0 {
		t.Errorf("strangers caused %d writes", n)
	}
}

func TestARotatedKeyKeepsItsCaller(t *testing.T) {
	k, send := newKeyed(t), form10.message(false, "", "k", needsApproval)
	mustHold(t, k.whole(t, send, k.ann...), `"replayed":false`)
	mustHold(t, k.whole(t, send, "X-API-Key", k.mint("ann")), `"replayed":true`)
}

func TestCredentialsReachNoLogAndNoError(t *testing.T) {
	k := newKeyed(t)
	unread := k.mint("cy") // no function has read it when the table fails
	secrets := []string{pushSecret, strings.TrimPrefix(k.ann[1], "bearer "), k.bob[1], unread}
	requests := setPushConfig("t", "hook", pushFields)
	for _, spoiled := range []*strings.Replacer{
		strings.NewReplacer("https:", "ftp:"), strings.NewReplacer("127.0.0.1", "%zz"), strings.NewReplacer("-token", `-token\r\n`),
		strings.NewReplacer("-token", strings.Repeat("x", 20<<10)), strings.NewReplacer("-token", "-token\xff"), strings.NewReplacer("-token", `-token\x`),
		strings.NewReplacer(`"hush-hush-token"`, `["hush-hush-token"]`), strings.NewReplacer(`"token":`, `"token":"hush-hush","token":`),
		strings.NewReplacer(`"authentication":{`, `"authentication":"hush-hush","other":{`),
	} {
		fields := spoiled.Replace(pushFields)
		requests = append(append(requests, setPushConfig("t", "hook", fields)...),
			overRPC("tasks/send", `{"id":"u","message":{"role":"user","parts":[{"type":"text","text":"x"}]},"pushNotification":{`+fields+`}}`))
	}
	mustHold(t, k.whole(t, form01.message(true, "", "t", needsApproval), k.ann...), "input-required")
	var refusals strings.Builder
	try := func(requests []exchange, headers ...string) {
		for _, e := range requests {
			if got := k.whole(t, e, headers...); strings.Contains(got, `"error"`) {
				refusals.WriteString(got)
			}
		}
	}
	try(requests, k.ann...)
	try(requests, k.bob...)
	try(everyRequest("t"), "Authorization", "Bearer "+pushSecret)
	try(everyRequest("t"), "Authorization", k.bob[1])
	k.world.tap.Inject(func(storetest.Request) storetest.Fault { return storetest.Fail("AccessDeniedException") })
	try(everyRequest("t"), k.ann...)
	try(everyRequest("t"), "X-API-Key", unread)

	k.Close()
	mustHold(t, k.log.String(), "caller=ann", "status=401", "store fault", "read an API key")
	mustHold(t, refusals.String(), "UNAUTHENTICATED", "INVALID_INPUT", "TOO_LARGE", "UNAVAILABLE")
	for line := range strings.Lines(k.log.String() + refusals.String()) {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(line, secret) }) {
			t.Errorf("a credential is in %.400s", line)
		}
	}
}
