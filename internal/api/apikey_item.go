package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/onceward/onceward/internal/store/ddb"
)

// Every instance of a function reads each key that it is shown twice a minute, which could be more than one
// partition serves. So there is one for each first digit of an ID, few enough to list the keys by queries.
const idDigits = "0123456789abcdef"

func keyPK(id string) string { return "apikey#" + id[:1] }

// A key is ow_ID_SECRET. The ID finds its item, and may be shown. The secret is 256 random bits, so a
// plain hash is as good as a slow one.
const keyPrefix = "ow_"

func newKey() (id, secret string) {
	var random [40]byte
	rand.Read(random[:])
	id = hex.EncodeToString(random[:8])
	return id, keyPrefix + id + "_" + hex.EncodeToString(random[8:])
}

func keyID(secret string) (string, bool) {
	rest, prefixed := strings.CutPrefix(secret, keyPrefix)
	id, random, _ := strings.Cut(rest, "_")
	if !prefixed || !isKeyID(id) || !isHex(random, 64) {
		return "", false
	}
	return id, true
}

func isKeyID(s string) bool { return isHex(s, 16) }

func isHex(s string, digits int) bool {
	return len(s) == digits && strings.Trim(s, "0123456789abcdef") == ""
}

// APIKey is what is known of an API key, without its secret.
type APIKey struct {
	ID        string    `json:"id"`
	Caller    string    `json:"caller"`
	CreatedAt time.Time `json:"createdAt"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`
}

type storedKey struct {
	APIKey
	hash []byte
}

// keyItem is a key's stored form. Times are in milliseconds.
type keyItem struct {
	PK        string `dynamodbav:"pk"`
	ID        string `dynamodbav:"sk"`
	Format    int64  `dynamodbav:"format"`
	Caller    string `dynamodbav:"caller"`
	Hash      []byte `dynamodbav:"hash"`
	CreatedAt int64  `dynamodbav:"createdAt"`
	RevokedAt int64  `dynamodbav:"revokedAt,omitempty"`
}

func keyAddress(id string) ddb.Item {
	return ddb.Item{ddb.PK: ddb.S(keyPK(id)), ddb.SK: ddb.S(id)}
}

func decodeKey(item ddb.Item) (storedKey, error) {
	var it keyItem
	err := attributevalue.UnmarshalMap(item, &it)
	if err == nil {
		err = ddb.CheckFormat(it.Format)
	}
	if err == nil {
		err = CheckCallerName(it.Caller)
	}
	if err == nil && len(it.Hash) != sha256.Size {
		err = errors.New("its hash is damaged")
	}
	if err != nil {
		return storedKey{}, fmt.Errorf("API key %q: %w", it.ID, err)
	}
	key := storedKey{APIKey{ID: it.ID, Caller: it.Caller, CreatedAt: time.UnixMilli(it.CreatedAt).UTC()}, it.Hash}
	if it.RevokedAt != 0 {
		key.RevokedAt = time.UnixMilli(it.RevokedAt).UTC()
	}
	return key, nil
}
