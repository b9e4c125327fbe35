package api

import (
	"mime"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// extensionsHeader03 is A2A 0.3's name for a2a.SvcParamExtensions.
const extensionsHeader03 = "X-A2A-Extensions"

// serviceParam returns the comma-separated values of a header, and of a query parameter of that name.
func (c *call) serviceParam(name string) []string {
	lists := slices.Clone(c.r.Header.Values(name))
	for key, values := range c.r.URL.Query() {
		if strings.EqualFold(key, name) {
			lists = append(lists, values...)
		}
	}
	var values []string
	for value := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// versions returns each version of A2A that the request names, without its patch number.
func (c *call) versions() []string {
	named := c.serviceParam(a2a.SvcParamVersion)
	for i, v := range named {
		numbers := strings.SplitN(v, ".", 3)
		named[i] = strings.Join(numbers[:min(len(numbers), 2)], ".")
	}
	return named
}

// negotiate settles the version and the extensions of a call whose method is known.
func (c *call) negotiate() error {
	if err := c.checkVersion(); err != nil {
		return err
	}
	declared := c.extensions(&c.Card)
	if c.ExtendedCard != nil {
		declared = append(declared, c.ExtendedCard.Capabilities.Extensions...)
	}
	var active []string
	for _, header := range []string{a2a.SvcParamExtensions, extensionsHeader03} {
		known := slices.DeleteFunc(c.serviceParam(header), func(uri string) bool {
			return !slices.ContainsFunc(declared, func(e a2a.AgentExtension) bool { return e.URI == uri })
		})
		if slices.Sort(known); len(known) > 0 {
			c.w.Header().Set(header, strings.Join(slices.Compact(known), ", "))
		}
		active = append(active, known...)
	}
	// A2A 0.1 knows no extensions, and shares the names of 0.3's other methods.
	if c.dialect != task.V10 && !strings.HasPrefix(c.method, "message/") {
		return nil
	}
	for _, e := range c.extensions(&c.Card) {
		if e.Required && !slices.Contains(active, e.URI) {
			return wire.Errorf(wire.ExtensionRequired, "This agent requires the extension %s. Name it in the header %s.", e.URI, a2a.SvcParamExtensions)
		}
	}
	return nil
}

// checkVersion lets the method's name stand for a missing version, since A2A 1.0 renamed every method.
func (c *call) checkVersion() error {
	for _, v := range c.versions() {
		switch old := v == "0.1" || v == "0.2" || v == "0.3"; {
		case !old && v != string(task.V10):
			return wire.Errorf(wire.VersionUnsupported, "A2A version %s is not served. Send the header A2A-Version: 1.0.", wire.Quote(v))
		case old && c.dialect == task.V10:
			return wire.Errorf(wire.VersionUnsupported, "%s belongs to A2A 1.0, not to %s. Send the header A2A-Version: 1.0.", c.method, v)
		}
	}
	return nil
}

// restMediaType is A2A's own, unless the client shows that it knows only plain JSON.
func (c *call) restMediaType() string {
	const own, plain = "application/a2a+json", "application/json"
	accepted := map[string]bool{}
	for mediaRange := range strings.SplitSeq(strings.Join(c.r.Header.Values("Accept"), ","), ",") {
		if mediaType, params, _ := mime.ParseMediaType(mediaRange); mediaType == own || mediaType == plain {
			weight, err := strconv.ParseFloat(params["q"], 64)
			accepted[mediaType] = err != nil || weight > 0
		}
	}
	sent, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type"))
	if !accepted[own] && (accepted[plain] || sent == plain) {
		return plain
	}
	return own
}

// body reads the request's body. As with wire.Read, text that is refused comes with its error.
func (c *call) body() ([]byte, error) {
	if err := c.checkMediaType(); err != nil {
		return nil, err
	}
	if c.r.ContentLength > wire.MaxBodyBytes {
		return nil, wire.BodyTooLarge()
	}
	if c.r.Body == nil {
		return wire.Read(strings.NewReader(""))
	}
	return wire.Read(c.r.Body)
}

func (c *call) checkMediaType() error {
	// HTTP+JSON must give this error the status 400. A2A leaves JSON-RPC's status open.
	kind := wire.WrongPartType
	if c.rpc {
		kind = wire.WrongMediaType
	}
	if coding := c.r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return wire.Errorf(kind, "The Content-Encoding %s is not supported. Send the body uncompressed.", wire.Quote(coding))
	}
	header := c.r.Header.Get("Content-Type")
	mediaType, _, _ := mime.ParseMediaType(header)
	if mediaType == "application/json" || mediaType == "application/json-rpc" || strings.HasSuffix(mediaType, "+json") {
		return nil
	}
	// Tools send these when told nothing. So can any web page, without asking first, and a dev server takes
	// no credentials: a browser, which names its origin, must say JSON.
	byDefault := header == "" || (c.rpc && (mediaType == "application/x-www-form-urlencoded" || mediaType == "text/plain"))
	if byDefault && c.r.Header.Get("Origin") == "" {
		return nil
	}
	return wire.Errorf(kind, "The Content-Type %s is not supported. Send Content-Type: application/json.", wire.Quote(header))
}
