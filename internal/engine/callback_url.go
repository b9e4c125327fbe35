package engine

import (
	"crypto/rand"
	"encoding/base64"
	"strings"

	"github.com/onceward/onceward/internal/task"
)

// CallbackPrefix starts the path of every callback.
const CallbackPrefix = "/callbacks/"

// NewCallbackURL returns a URL for the task under baseURL, and the 130-bit secret in it. The URL also spells out the
// task's key, so that finding the task takes no item that would have to outlive it.
func NewCallbackURL(baseURL string, key task.Key) (url, secret string) {
	secret = rand.Text()
	return strings.TrimRight(baseURL, "/") + CallbackPrefix + base64.RawURLEncoding.EncodeToString([]byte(key.Caller+"\x00"+key.ID)) + "." + secret, secret
}

func ParseCallbackPath(path string) (key task.Key, secret string, ok bool) {
	encoded, secret, _ := strings.Cut(strings.TrimPrefix(path, CallbackPrefix), ".")
	decoded, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	key.Caller, key.ID, _ = strings.Cut(string(decoded), "\x00")
	return key, secret, err == nil && secret != "" && task.CheckKey("", key.ID) == nil && task.CheckKey("", key.Caller) == nil
}
