package api

import (
	"encoding/base64"
	"fmt"
	"math"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// pager makes and reads the page tokens of one list, which it names by its caller and its query. A token is a
// bookmark and a checksum of both, so that it is refused for another list. Anyone can make one, and no access
// depends on it: a position only narrows the caller's own list.
type pager []string

// bookmark is where a page starts. The zero value is the first page's.
type bookmark struct {
	after *store.Position
	// given counts what the earlier pages held.
	given int
}

const tokenFormat = "%d %d %q %s"

func (p pager) token(b bookmark) string {
	sum := task.Derive("page token", append([]string{fmt.Sprint(int64(b.after.StatusAt), b.given), b.after.ID}, p...)...)
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, tokenFormat, b.after.StatusAt, b.given, b.after.ID, sum))
}

// bookmark reverses token. The empty token asks for the first page.
func (p pager) bookmark(token string) (bookmark, error) {
	if token == "" {
		return bookmark{}, nil
	}
	// Whatever cannot be read gives a bookmark whose token is another.
	b := bookmark{after: &store.Position{}}
	plain, _ := base64.RawURLEncoding.DecodeString(token)
	_, _ = fmt.Sscanf(string(plain), tokenFormat, &b.after.StatusAt, &b.given, &b.after.ID, new(string))
	// The count must leave room in a reply's 32-bit total.
	if task.CheckKey("", b.after.ID) != nil || b.given < 0 || b.given > math.MaxInt32-countAhead || p.token(b) != token {
		return bookmark{}, task.Invalid("The pageToken does not continue this list. Give the nextPageToken of the page before with the same filters, or leave it out.").In("pageToken")
	}
	return b, nil
}
