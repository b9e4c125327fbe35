package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// RevocationDelay is how long a function trusts a key that it has read, and so how long a revoked one may work.
const RevocationDelay = 30 * time.Second

const maxCachedKeys = 1024

// ItemGetter is the part of *dynamodb.Client that checking a key needs.
type ItemGetter interface {
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
}

// APIKeys checks the keys that a Keyring made.
type APIKeys struct {
	client ItemGetter
	table  string
	now    func() time.Time

	mu sync.Mutex
	// cache holds only keys that exist, so that made-up ones cannot push them out.
	cache map[string]cachedKey
}

type cachedKey struct {
	storedKey
	until time.Time
}

// NewAPIKeys returns an Authenticator for the keys in a task table. It sends no request.
func NewAPIKeys(client ItemGetter, table string) *APIKeys {
	return &APIKeys{client: client, table: table, now: wallClock, cache: map[string]cachedKey{}}
}

// Caller implements Authenticator.
func (a *APIKeys) Caller(r *http.Request) (string, error) {
	secret := presentedKey(r)
	id, ok := keyID(secret)
	if !ok {
		return "", ErrUnauthenticated
	}
	key, err := a.load(r.Context(), id)
	if err != nil {
		return "", err
	}
	hash := sha256.Sum256([]byte(secret))
	if subtle.ConstantTimeCompare(hash[:], key.hash) != 1 || !key.RevokedAt.IsZero() {
		return "", ErrUnauthenticated
	}
	return key.Caller, nil
}

// Scheme implements Authenticator.
func (*APIKeys) Scheme() Scheme { return Scheme{Kind: KindAPIKey} }

// presentedKey returns "" for two different keys, rather than guess whose request it is. A bearer token
// that is no key of ours may be meant for a proxy.
func presentedKey(r *http.Request) string {
	key := bearer(r)
	if !strings.HasPrefix(key, keyPrefix) {
		key = ""
	}
	for _, value := range r.Header.Values(APIKeyHeader) {
		if value = strings.TrimSpace(value); key == "" {
			key = value
		} else if value != key {
			return ""
		}
	}
	return key
}

func (a *APIKeys) load(ctx context.Context, id string) (storedKey, error) {
	now := a.now()
	a.mu.Lock()
	cached := a.cache[id]
	a.mu.Unlock()
	if now.Before(cached.until) {
		return cached.storedKey, nil
	}
	out, err := a.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &a.table, Key: keyAddress(id), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return storedKey{}, fmt.Errorf("read an API key: %w", err)
	}
	if len(out.Item) == 0 {
		return storedKey{}, ErrUnauthenticated
	}
	key, err := decodeKey(out.Item)
	if err != nil {
		return storedKey{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for other := range a.cache {
		if len(a.cache) < maxCachedKeys {
			break
		}
		delete(a.cache, other)
	}
	a.cache[id] = cachedKey{key, now.Add(RevocationDelay)}
	return key, nil
}
