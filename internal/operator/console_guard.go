package operator

import (
	"crypto/subtle"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// stranger says why a request is not from a browser on this machine, or returns "".
func stranger(r *http.Request) string {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	// A link from a runbook or a chat may open the page. Opening it changes nothing.
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	switch {
	case !loopback(r.RemoteAddr):
		return "The console answers only to this machine. From another, forward its port with ssh -L."
	case !loopback(r.Host):
		return "The console answers only to localhost and loopback addresses."
	case proxied(r):
		return "The console does not answer through a proxy. Open it on its own machine, or forward its port with ssh -L."
	case origin != "" && !strings.EqualFold(origin, "http://"+r.Host),
		site != "" && site != "same-origin" && site != "none" && !followsLink:
		return "The console refuses requests from other sites' pages."
	}
	return ""
}

func loopback(address string) bool { return IsLoopback((&url.URL{Host: address}).Hostname()) }

// IsLoopback reports whether host names this machine. It asks no resolver, whose answer could change.
func IsLoopback(host string) bool {
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || net.ParseIP(host).IsLoopback()
}

// proxied looks for the traces of a reverse proxy, which makes anyone a loopback peer with a loopback Host.
// No browser speaks HTTP/1.0, and some proxies do. One that leaves no trace is stopped only by a token.
func proxied(r *http.Request) bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Forwarded-") || slices.Contains([]string{"Forwarded", "Via", "X-Real-Ip"}, name) {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1)
}

// guardAPI takes the token from a header. A cookie would also go to every other port of this machine.
func (c Console) guardAPI(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		switch {
		case c.Token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.Token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Open the address that was printed when the console started. It holds a token, which is new on each start.", http.StatusUnauthorized)
		case kind != "application/json": // which no form can send, in a browser too old to name its origin
			http.Error(w, "The request's Content-Type must be application/json.", http.StatusUnsupportedMediaType)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
