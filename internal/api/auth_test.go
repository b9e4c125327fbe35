package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testkit/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func request(header ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	for i := 0; i < len(header); i += 2 {
		r.Header.Add(header[i], header[i+1])
	}
	return r
}

func withBearer(token string) *http.Request { return request("Authorization", "Bearer "+token) }

// expect checks the verdict on r: a caller's name, "401" or "fault".
func expect(t *testing.T, a Authenticator, r *http.Request, want string) {
	t.Helper()
	got, err := a.Caller(r)
	if err != nil {
		if token := bearer(r); got != "" || (token != "" && strings.Contains(err.Error(), token)) {
			t.Errorf("error %q holds the credential, or comes with the caller %q", err, got)
		}
		if got = "fault"; errors.Is(err, ErrUnauthenticated) {
			got = "401"
		}
	}
	if got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestStatic(t *testing.T) {
	expect(t, Static{}, request(), LocalCaller)
	expect(t, Static{}, withBearer("anything"), LocalCaller)
	s, err := NewStatic(StaticToken{"alice", "s3cret=="}, StaticToken{"bob", "other"})
	if err != nil || s.Scheme().Kind != KindBearer || (Static{}).Scheme().Kind != KindNone {
		t.Fatal(s.Scheme(), err)
	}
	expect(t, s, withBearer("s3cret=="), "alice")
	expect(t, s, request("authorization", "bEARER  other"), "bob")
	expect(t, s, request(), "401")
	expect(t, s, withBearer(""), "401")
	expect(t, s, withBearer("s3cret"), "401")
	expect(t, s, request("Authorization", "Basic other"), "401")
	expect(t, s, request("Authorization", "Bearer other", "Authorization", "Bearer s3cret=="), "401")
}

func TestBadTokensAreRefusedWithoutTheirSecrets(t *testing.T) {
	for want, tokens := range map[string][]StaticToken{
		"twice":       {{"a", "hush1"}, {"a", "hush2"}},
		"same secret": {{"a", "hush"}, {"b", "hush"}},
		"ASCII":       {{"a", "hush hush"}},
		"one or more": {{"a", ""}},
		"empty":       {{"", "hush"}},
		"colon":       {{"iam:111122223333:root", "hush"}},
		"printable":   {{"a\x1b[2J", "hush"}},
		"UTF-8":       {{"a\xff", "hush"}},
		"limit":       {{strings.Repeat("a", 256), "hush"}},
	} {
		if _, err := NewStatic(tokens...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestIAM(t *testing.T) {
	for userARN, want := range map[string]string{
		"arn:aws:sts::111122223333:assumed-role/billing/session-1": "iam:111122223333:role/billing",
		"arn:aws:sts::111122223333:assumed-role/billing/session-2": "iam:111122223333:role/billing",
		"arn:aws:iam::111122223333:role/team/billing":              "iam:111122223333:role/billing",
		"arn:aws-cn:iam::111122223333:user/team/billing":           "iam:111122223333:user/billing",
		"arn:aws:sts::111122223333:federated-user/ann":             "iam:111122223333:federated-user/ann",
		"arn:aws:iam::111122223333:root":                           "iam:111122223333:root",
		"arn:aws:iam::444455556666:root":                           "401",
		"arn:aws:sts::111122223333:assumed-role/billing":           "401",
		"arn:aws:iam::111122223333:user/":                          "401",
		"arn:aws:s3::111122223333:user/a":                          "401",
		"":                                                         "401",
	} {
		r := request()
		expect(t, IAM{}, r.WithContext(WithIAM(r.Context(), "111122223333", userARN)), want)
	}
	expect(t, IAM{}, request(), "401")
}

func TestDerivedNamesAreBoundedAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 300)
	seen := map[string]bool{}
	for _, mode := range []SchemeKind{KindJWT, KindIAM} {
		for _, identity := range []string{"a", "a\n", "a\xff", "a\xfe", long, long + "y", derived(mode, long)[len(mode)+1:]} {
			name := derived(mode, identity)
			if seen[name] || len(name) > MaxCallerBytes || !printable(name) || CheckCallerName(name) == nil {
				t.Errorf("%q became %q", identity, name)
			}
			seen[name] = true
		}
	}
}
