package api

import (
	"errors"
	"net/http"
	"strings"
	"time"
)

// ErrUnauthenticated means that a request has no credentials, or wrong ones: HTTP 401. Any other error
// from an Authenticator is a fault, HTTP 503. Neither kind holds a credential.
var ErrUnauthenticated = errors.New("missing or invalid credentials")

// An Authenticator checks credentials. It is safe for concurrent use.
type Authenticator interface {
	// Caller returns the name of a request's caller. It does not read the body. Keys belong to the caller,
	// so a name must be the same on every retry, and no two parties may share one.
	Caller(*http.Request) (string, error)
	// Scheme returns what the agent card should declare.
	Scheme() Scheme
}

// SchemeKind is a way to present credentials.
type SchemeKind string

// The kinds of Scheme.
const (
	KindNone   SchemeKind = "none"   // no credentials; only the dev server has it
	KindBearer SchemeKind = "bearer" // an opaque token in Authorization: Bearer
	KindAPIKey SchemeKind = "apikey" // a key in Authorization: Bearer, or in APIKeyHeader
	KindJWT    SchemeKind = "jwt"    // a JWT from Scheme.Issuer in Authorization: Bearer
	KindIAM    SchemeKind = "iam"    // AWS Signature Version 4, which API Gateway checks
)

// APIKeyHeader is the header that takes an API key in place of Authorization.
const APIKeyHeader = "X-API-Key"

// Scheme tells a caller how to authenticate.
type Scheme struct {
	Kind   SchemeKind
	Issuer string // the OIDC issuer's URL, for KindJWT
}

// DiscoveryURL returns the address of the issuer's OpenID configuration, for KindJWT.
func (s Scheme) DiscoveryURL() string {
	return strings.TrimSuffix(s.Issuer, "/") + "/.well-known/openid-configuration"
}

// wallClock times every cache here. The monotonic clock may stand still while Lambda has the process frozen,
// and a revoked credential would then outlive its bound.
func wallClock() time.Time { return time.Now().Round(0) }

// bearer returns a request's bearer token, or "". Of two Authorization headers neither counts,
// because a proxy in front might have judged the other.
func bearer(r *http.Request) string {
	values := r.Header.Values("Authorization")
	if len(values) != 1 {
		return ""
	}
	fields := strings.Fields(values[0])
	if len(fields) != 2 || !strings.EqualFold(fields[0], "Bearer") {
		return ""
	}
	return fields[1]
}
