package api

import (
	"net/http"
	"net/url"
	"strings"
)

// match takes the path as it was sent, in which an escaped colon or slash is part of an ID. A POST always ends in
// a fixed word, so there a client that escapes every colon is understood too.
//
// Regular expressions would do the same, but compiling them would slow every cold start.
func (r *route) match(path string, tenanted bool) (url.Values, bool) {
	if r.path == "" {
		return nil, false
	}
	if tenanted {
		tenant, _, found := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if !found || tenant == "" || path[0] != '/' {
			return nil, false
		}
		path = path[1+len(tenant):]
	}
	if _, word, found := strings.Cut(r.path, ":"); found && r.verb == http.MethodPost {
		rest, ends := strings.CutSuffix(path, word)
		if ends && (strings.HasSuffix(rest, "%3A") || strings.HasSuffix(rest, "%3a")) {
			path = rest[:len(rest)-len("%3A")] + ":" + word
		}
	}
	return matchPattern(r.path, path)
}

// matchPattern gives each {name} as much of the path as it can take, and at least a byte.
func matchPattern(pattern, path string) (url.Values, bool) {
	literal, pattern, hasName := strings.Cut(pattern, "{")
	path, ok := strings.CutPrefix(path, literal)
	switch {
	case !ok || (!hasName && path != ""):
		return nil, false
	case !hasName:
		return url.Values{}, true
	}
	name, pattern, _ := strings.Cut(pattern, "}")
	for end := len(path); end > 0; end-- {
		if values, ok := matchPattern(pattern, path[end:]); ok {
			value, _ := url.PathUnescape(path[:end]) // EscapedPath's escapes are valid
			values.Set(name, value)
			return values, true
		}
	}
	return nil, false
}
