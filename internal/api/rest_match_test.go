package api

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRoutesMatchAsTheirRegularExpressionsDo(t *testing.T) {
	piece := rapid.SampledFrom([]string{"", "", "/", "/t", "a", ":", "%3A", "%3a", "%2F", "/tasks/", "/pushNotificationConfigs", "cancel", ":subscribe"})
	noise := rapid.Map(rapid.SliceOfN(piece, 0, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	name := regexp.MustCompile(`\{(\w+)\}`)
	for i := range 2 * len(methods) {
		r, tenanted := methods[i/2].route, i%2 == 1
		if r.path == "" {
			continue
		}
		source := name.ReplaceAllString(r.path, `(?P<$1>.+)`)
		if r.verb == http.MethodPost {
			source = strings.Replace(source, ":", "(?::|%3[Aa])", 1)
		}
		if tenanted {
			source = "/[^/]+" + source
		}
		pattern := regexp.MustCompile("^" + source + "$")
		rapid.Check(t, func(t *rapid.T) {
			path := strings.Replace(r.path, ":", rapid.SampledFrom([]string{":", "%3A", "%3a", ""}).Draw(t, "colon"), 1)
			path = name.ReplaceAllStringFunc(path, func(string) string { return noise.Draw(t, "value") })
			path = piece.Draw(t, "before") + path + piece.Draw(t, "after")
			found, want := pattern.FindStringSubmatch(path), url.Values{}
			for i := 1; i < len(found); i++ {
				value, _ := url.PathUnescape(found[i])
				want.Set(pattern.SubexpNames()[i], value)
			}
			if got, ok := r.match(path, tenanted); ok != (found != nil) || got.Encode() != want.Encode() {
				t.Fatalf("%s against %s: got %v, %v, want %v, %v", path, pattern, got, ok, want, found != nil)
			}
		})
	}
}
