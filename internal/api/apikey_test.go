package api

import (
	"bytes"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

type keyFixture struct {
	Keyring
	tap   storetest.Tap
	check *APIKeys
	now   time.Time
}

func newKeyFixture(t *testing.T) *keyFixture {
	f := &keyFixture{now: time.Now()}
	f.Keyring = Keyring{Client: storetest.Client(t, f.tap.Install), Table: storetest.TableName(t)}
	if err := ddbregistry.CreateTable(t.Context(), f.Client, f.Table); err != nil {
		t.Fatal(err)
	}
	f.check = NewAPIKeys(f.Client, f.Table)
	f.check.now = func() time.Time { return f.now }
	return f
}

func (f *keyFixture) create(t *testing.T, caller string) (APIKey, string) {
	t.Helper()
	key, secret, err := f.Create(t.Context(), caller)
	if err != nil {
		t.Fatal(err)
	}
	return key, secret
}

func TestKeyIsReadOnceAndNeverStored(t *testing.T) {
	f := newKeyFixture(t)
	f.tap.Inject(storetest.Once(storetest.Request.IsWrite, storetest.LoseReply()))
	key, secret := f.create(t, "billing")
	_, unknown := newKey()
	forged := keyPrefix + key.ID + unknown[len(keyPrefix)+len(key.ID):]

	expect(t, f.check, withBearer(secret), "billing")
	expect(t, f.check, request("x-api-key", secret), "billing")
	expect(t, f.check, request("x-api-key", secret, "Authorization", "Bearer for-a-proxy"), "billing")
	expect(t, f.check, request("x-api-key", secret, "Authorization", "Bearer "+unknown), "401")
	expect(t, f.check, withBearer(forged), "401")
	expect(t, f.check, withBearer("malformed"), "401")
	expect(t, f.check, request(), "401")
	if n := f.tap.Count("GetItem"); n != 1 {
		t.Errorf("%d reads, want 1", n)
	}
	expect(t, f.check, withBearer(unknown), "401")
	for _, r := range f.tap.Requests() {
		if bytes.Contains(r.Body, []byte(secret[len(secret)-64:])) {
			t.Errorf("%s carried the secret", r.Operation)
		}
	}
}

func TestRotatedKeyKeepsItsCaller(t *testing.T) {
	f := newKeyFixture(t)
	old, oldSecret := f.create(t, "billing")
	_, newSecret := f.create(t, "billing")
	expect(t, f.check, withBearer(oldSecret), "billing")
	first, err := f.Revoke(t.Context(), old.ID)
	if err != nil || first.RevokedAt.IsZero() {
		t.Fatal(first, err)
	}
	if again, err := f.Revoke(t.Context(), oldSecret); err != nil || again != first {
		t.Errorf("revoking again gave %v, %v", again, err)
	}
	if _, err := f.Revoke(t.Context(), "0123456789abcdef"); !errors.Is(err, ErrNoKey) {
		t.Errorf("revoking an unknown key gave %v", err)
	}
	f.now = f.now.Add(RevocationDelay)
	expect(t, f.check, withBearer(oldSecret), "401")
	expect(t, f.check, withBearer(newSecret), "billing")
	if keys, err := f.List(t.Context()); err != nil || len(keys) != 2 || f.tap.Count("Scan") != 0 {
		t.Errorf("listed %v, %v", keys, err)
	}
}

func TestStoreFaultsFailClosed(t *testing.T) {
	f := newKeyFixture(t)
	key, secret := f.create(t, "billing")
	expect(t, f.check, withBearer(secret), "billing")
	f.now = f.now.Add(RevocationDelay)
	f.tap.Inject(func(storetest.Request) storetest.Fault { return storetest.Fail("InternalServerError") })
	expect(t, f.check, withBearer(secret), "fault")

	f.tap.Inject(nil)
	out, err := f.Client.GetItem(t.Context(), &dynamodb.GetItemInput{TableName: &f.Table, Key: keyAddress(key.ID)})
	if err != nil {
		t.Fatal(err)
	}
	out.Item[ddb.Format] = ddb.N(99)
	if _, err := f.Client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &f.Table, Item: out.Item}); err != nil {
		t.Fatal(err)
	}
	expect(t, f.check, withBearer(secret), "fault")
}

func TestKeyCacheIsBounded(t *testing.T) {
	f := newKeyFixture(t)
	for i := range maxCachedKeys {
		f.check.cache[strconv.Itoa(i)] = cachedKey{}
	}
	_, secret := f.create(t, "billing")
	expect(t, f.check, withBearer(secret), "billing")
	if len(f.check.cache) != maxCachedKeys {
		t.Errorf("the cache holds %d keys", len(f.check.cache))
	}
}
