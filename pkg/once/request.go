package once

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"regexp"
	"strings"

	"github.com/onceward/onceward/internal/task"
)

// A structured-field string, or the bare word that many clients send. Parameters are ignored, as RFC 8941
// asks of unknown ones.
const (
	quotedPattern = `"(?:[ !#-\[\]-~]|\\["\\])*"`
	barePattern   = `[!#-+\--:<-~]+`
)

var (
	keyField = regexp.MustCompile(`^(` + quotedPattern + `|` + barePattern + `)` +
		`(?:; *[a-z*][a-z0-9_.*-]*(?:=(?:` + quotedPattern + `|` + barePattern + `))?)*$`)
	unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

func parseKey(values []string) (string, bool) {
	if len(values) != 1 {
		return "", false
	}
	match := keyField.FindStringSubmatch(strings.Trim(values[0], " \t"))
	if match == nil {
		return "", false
	}
	key := match[1]
	if key[0] == '"' {
		key = unescaper.Replace(key[1 : len(key)-1])
	} else if key != match[0] {
		return "", false // cutting a bare key at a semicolon would make one key of two
	}
	return key, task.CheckKey("Idempotency-Key", key) == nil
}

// fingerprint covers the method, the path with its query, and the body. JSON counts by value and a multipart body by
// its parts, because an honest retry may encode them again in another order or with another boundary. The second
// digest takes the body as bytes.
func fingerprint(r *http.Request, body []byte) (digest, byBytes task.Digest) {
	of := func(kind string, body task.Digest) task.Digest {
		return sha256.Sum256(fmt.Appendf(nil, "%s %q %s %x", r.Method, r.URL.RequestURI(), kind, body))
	}
	byBytes = of("bytes", sha256.Sum256(body))
	switch media, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case media == "application/json" || strings.HasSuffix(media, "+json"):
		if d, err := task.DigestJSON(body); err == nil {
			return of("json", d), byBytes
		}
	case strings.HasPrefix(media, "multipart/"):
		if d, err := digestParts(body, params["boundary"]); err == nil {
			return of(media, d), byBytes
		}
	}
	return byBytes, byBytes
}

// digestParts covers the headers and content of each part, in order.
func digestParts(body []byte, boundary string) (task.Digest, error) {
	parts, sum := multipart.NewReader(bytes.NewReader(body), boundary), sha256.New()
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut short
			return task.Digest(sum.Sum(nil)), nil
		} else if err != nil {
			return task.Digest{}, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return task.Digest{}, err
		}
		fmt.Fprintf(sum, "%q %x\n", part.Header, sha256.Sum256(content))
	}
}
