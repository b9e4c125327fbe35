package e2e

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/task"
)

// callers holds the headers of each party.
type callers struct {
	// owner and renewed are one caller, before and after its credentials changed.
	owner, renewed []string
	ownerName      string
	others         [][]string
	strangers      [][]string
}

func (c callers) mustBeKeptApart(t *testing.T, w *world, r *replica) {
	probes := onTask(form10.taskID("hers"))
	var absent []string
	for _, e := range probes {
		absent = append(absent, r.whole(t, e, c.others[0]...))
		mustHold(t, absent[len(absent)-1], "TASK_UNKNOWN")
	}
	send := form10.message(false, "", "hers", needsApproval)
	mustHold(t, r.whole(t, send, c.owner...), `"replayed":false`)
	if got := w.reaches(form10.taskID("hers"), task.InputRequired).Key.Caller; got != c.ownerName {
		t.Errorf("the caller is %q, want %q", got, c.ownerName)
	}
	for _, other := range c.others {
		for i, e := range probes {
			if got := r.whole(t, e, other...); got != absent[i] {
				t.Errorf("%v\nwas %s\nand with the owner's task is %s", e, absent[i], got)
			}
		}
		mustHold(t, r.whole(t, exchange{http.MethodGet, "/tasks", ""}, other...), `"totalSize":0`)
	}
	for _, stranger := range append(c.strangers, nil) {
		mustHold(t, r.whole(t, send, stranger...), "401 map[", "UNAUTHENTICATED")
		mustHold(t, r.whole(t, exchange{http.MethodGet, "/tasks", ""}, stranger...), "401 map[", "UNAUTHENTICATED")
	}
	mustHold(t, r.whole(t, send, c.renewed...), `"replayed":true`, "INPUT_REQUIRED")
	mustHold(t, r.whole(t, exchange{http.MethodGet, "/tasks", ""}, c.renewed...), `"totalSize":1`)
	mustHold(t, r.whole(t, send, c.others[0]...), `"replayed":false`)
}

func TestJWTCallersAreKeptApart(t *testing.T) {
	_, private, _ := ed25519.GenerateKey(nil)
	key := &jose.JSONWebKey{Key: private, KeyID: "k", Algorithm: string(jose.EdDSA)}
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
			return
		}
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys"}`, r.Host)
	}))
	t.Cleanup(issuer.Close)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	token := func(subject, audience string, life time.Duration) []string {
		raw, err := jwt.Signed(signer).Claims(jwt.Claims{
			Issuer: issuer.URL, Subject: subject, Audience: jwt.Audience{audience}, Expiry: jwt.NewNumericDate(time.Now().Add(life)),
		}).Serialize()
		if err != nil {
			t.Fatal(err)
		}
		return []string{"Authorization", "Bearer " + raw}
	}
	authenticator, err := api.NewJWT(issuer.URL, "refunds")
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, nil)
	callers{
		owner: token("ann", "refunds", time.Hour), renewed: token("ann", "refunds", 2*time.Hour), ownerName: "jwt:" + issuer.URL + "#ann",
		others:    [][]string{token("bob", "refunds", time.Hour), token("Ann", "refunds", time.Hour)},
		strangers: [][]string{token("ann", "refunds", -time.Hour), token("ann", "payroll", time.Hour)},
	}.mustBeKeptApart(t, w, w.replica(dev.Config{Auth: authenticator}))
}

func TestIAMCallersAreKeptApart(t *testing.T) {
	const signedBy = "Signed-By"
	w := newWorld(t, nil)
	worker := w.replica(dev.Config{Auth: api.IAM{}})
	api := lambda.API{Store: worker.Store, Auth: api.IAM{}, Log: slog.New(slog.DiscardHandler)}
	send, get := lambda.Send(api), lambda.Get(api)
	// This stands in for API Gateway, which checks the signature and names the signer in the event.
	server := httptest.NewServer(dev.Gateway(func(ctx context.Context, e events.APIGatewayProxyRequest) (*events.APIGatewayProxyStreamingResponse, error) {
		if arn := e.Headers[signedBy]; arn != "" {
			e.RequestContext.Identity.AccountID, e.RequestContext.Identity.UserArn = strings.Split(arn, ":")[4], arn
		}
		if e.HTTPMethod == http.MethodGet {
			return get(ctx, e)
		}
		return send(ctx, e)
	}))
	t.Cleanup(server.Close)
	c := callers{
		owner:     []string{signedBy, "arn:aws:sts::111111111111:assumed-role/billing/first"},
		renewed:   []string{signedBy, "arn:aws:sts::111111111111:assumed-role/billing/second"},
		ownerName: "iam:111111111111:role/billing",
		others: [][]string{
			{signedBy, "arn:aws:sts::111111111111:assumed-role/support/first"},
			{signedBy, "arn:aws:sts::222222222222:assumed-role/billing/first"},
			{signedBy, "arn:aws:iam::111111111111:user/billing"},
		},
	}
	c.mustBeKeptApart(t, w, &replica{t: t, server: server})
	// Without the gateway's word in the event, a header names nobody.
	mustHold(t, worker.whole(t, exchange{http.MethodGet, "/tasks", ""}, c.owner...), "401 map[")
}
