//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

func TestKeys(t *testing.T) {
	client, table := storetest.Client(t), storetest.TableName(t)
	keys := func(code int, says string, args ...string) string {
		t.Helper()
		return run(t, nil, code, says, append([]string{"keys", "--dynamodb", storetest.Endpoint(t), "--table", table}, args...)...)
	}
	keys(3, "does not exist", "list")
	if err := ddbregistry.CreateTable(t.Context(), client, table); err != nil {
		t.Fatal(err)
	}
	keys(0, "no keys", "list")
	keys(0, "[]", "list", "--json")
	keys(2, "the caller's name", "create")
	keys(2, "colon", "create", "jwt:x")

	r := httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(keys(0, "cannot be shown again", "create", "billing")))
	if caller, err := api.NewAPIKeys(client, table).Caller(r); caller != "billing" {
		t.Fatal(caller, err)
	}
	var second struct{ ID, Key string }
	if err := json.Unmarshal([]byte(keys(0, `"caller": "billing"`, "create", "billing", "--json")), &second); err != nil {
		t.Fatal(err)
	}
	if listed := keys(0, second.ID+"  billing", "list"); strings.Contains(listed, second.Key) {
		t.Errorf("list shows a key:\n%s", listed)
	}
	keys(0, "Revoked key "+second.ID, "revoke", second.ID)
	keys(0, "revokedAt", "list", "--json")
	keys(3, "no such API key", "revoke", "0123456789abcdef")
	keys(3, "16 hexadecimal digits", "revoke", "ow_hush")
	keys(2, "leave out", "list", "--stack", "prod")
	run(t, nil, 2, "say where", "keys", "list")

	cloudFormation := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const reply = `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs><member><OutputKey>%s</OutputKey>` +
			`<OutputValue>%s</OutputValue></member></Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`
		if got := r.Header.Get("Authorization"); !strings.Contains(got, "Credential=operator/") {
			t.Errorf("signed with %q, not the operator's credentials", got)
		}
		switch r.FormValue("StackName") {
		case "prod":
			fmt.Fprintf(w, reply, "TableName", table)
		case "other":
			fmt.Fprintf(w, reply, "Bucket", "b")
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>ValidationError</Code><Message>Stack with id gone does not exist</Message></Error></ErrorResponse>`)
		}
	}))
	defer cloudFormation.Close()
	env := []string{"AWS_ENDPOINT_URL=" + cloudFormation.URL, "AWS_ENDPOINT_URL_DYNAMODB=" + storetest.Endpoint(t)}
	run(t, env, 2, "no AWS region", "keys", "list", "--stack", "prod")
	run(t, env, 0, second.ID, "keys", "list", "--stack", "prod", "--region", "us-east-1")
	env = append(env, "AWS_REGION=eu-west-1")
	run(t, env, 1, "no output TableName", "keys", "list", "--stack", "other")
	run(t, env, 3, "no stack gone in eu-west-1", "keys", "list", "--stack", "gone")
}
