package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
)

// LocalCaller is everyone's name where there are no tokens.
const LocalCaller = "local"

// StaticToken is a caller and its bearer token.
type StaticToken struct{ Caller, Secret string }

// Static checks bearer tokens against a fixed list. The zero value has none, and calls everyone LocalCaller.
type Static struct{ tokens []hashedToken }

type hashedToken struct {
	caller string
	hash   [sha256.Size]byte
}

// NewStatic returns an Authenticator for tokens. No two may share a caller or a secret.
func NewStatic(tokens ...StaticToken) (Static, error) {
	var s Static
	for _, t := range tokens {
		if err := CheckCallerName(t.Caller); err != nil {
			return Static{}, err
		}
		if t.Secret == "" || strings.ContainsFunc(t.Secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return Static{}, fmt.Errorf("the secret of caller %q must be one or more ASCII characters, none a space", t.Caller)
		}
		hash := sha256.Sum256([]byte(t.Secret))
		for _, earlier := range s.tokens {
			if earlier.caller == t.Caller {
				return Static{}, fmt.Errorf("caller %q is named twice", t.Caller)
			}
			if earlier.hash == hash {
				return Static{}, fmt.Errorf("callers %q and %q have the same secret", earlier.caller, t.Caller)
			}
		}
		s.tokens = append(s.tokens, hashedToken{t.Caller, hash})
	}
	return s, nil
}

// Caller compares hashes, and all of them, so that its time tells nothing about a secret or its length.
func (s Static) Caller(r *http.Request) (string, error) {
	if len(s.tokens) == 0 {
		return LocalCaller, nil
	}
	hash, found := sha256.Sum256([]byte(bearer(r))), -1
	for i, t := range s.tokens {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], t.hash[:]), i, found)
	}
	if found < 0 {
		return "", ErrUnauthenticated
	}
	return s.tokens[found].caller, nil
}

// Scheme implements Authenticator.
func (s Static) Scheme() Scheme {
	if len(s.tokens) == 0 {
		return Scheme{Kind: KindNone}
	}
	return Scheme{Kind: KindBearer}
}
