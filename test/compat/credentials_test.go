package compat

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/webhook"
)

// writeCredentials does nothing with files: only a table holds API keys and signing secrets.
func (d *deployment) writeCredentials() {
	if d.dynamo == nil {
		return
	}
	t, ctx, h := d.t, d.t.Context(), &d.handouts
	keys, vault := api.Keyring{Client: d.dynamo, Table: d.table}, webhook.Vault{Client: d.dynamo, Table: d.table}
	var err error
	_, h.APIKey, err = keys.Create(ctx, caller)
	must(t, err)
	_, h.RevokedKey, err = keys.Create(ctx, caller)
	must(t, err)
	_, err = keys.Revoke(ctx, h.RevokedKey)
	must(t, err)
	first, _, err := vault.Ring(ctx, caller)
	must(t, err)
	second, err := vault.Rotate(ctx, caller, 24*time.Hour)
	must(t, err)
	h.SigningSecrets = []string{second.Secret, first.Secret}
}

func (d *deployment) readCredentials() {
	if d.dynamo == nil {
		return
	}
	t, ctx := d.t, d.t.Context()
	present := func(secret string) (string, error) {
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		r.Header.Set(api.APIKeyHeader, secret)
		return api.NewAPIKeys(d.dynamo, d.table).Caller(r)
	}
	name, err := present(d.handouts.APIKey)
	must(t, err)
	equal(t, "the key's caller", name, caller)
	if _, err := present(d.handouts.RevokedKey); !errors.Is(err, api.ErrUnauthenticated) {
		t.Errorf("the revoked key: %v", err)
	}
	keys, err := api.Keyring{Client: d.dynamo, Table: d.table}.List(ctx)
	must(t, err)
	equal(t, "keys listed", len(keys), 2)

	ring, _, err := webhook.Vault{Client: d.dynamo, Table: d.table}.Ring(ctx, caller)
	must(t, err)
	signing := []string{ring.Secret}
	for _, old := range ring.At(time.Now()).Retiring {
		signing = append(signing, old.Secret)
	}
	equal(t, "signing secrets", signing, d.handouts.SigningSecrets)
}
