package api

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
)

// pager makes and reads the page tokens of one caller's query. A token is a bookmark sealed under a key
// that derives from both, so any other caller or query finds it as meaningless as a made-up one.
//
// The key is no secret, and no access depends on it: a position only narrows the caller's own list.
type pager struct{ cipher.AEAD }

func newPager(caller string, query ...string) pager {
	key := task.Derive("page token", append([]string{caller}, query...)...)
	block, _ := aes.NewCipher(key[:]) // a UUID has the size of a key
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return pager{aead}
}

// bookmark is where a page starts. The zero value is the first page's.
type bookmark struct {
	after *store.Position
	// given counts what the earlier pages held.
	given int
}

func (p pager) token(b bookmark) string {
	plain := binary.BigEndian.AppendUint64(nil, uint64(b.after.StatusAt))
	plain = append(binary.BigEndian.AppendUint32(plain, uint32(b.given)), b.after.ID...)
	return base64.RawURLEncoding.EncodeToString(p.Seal(nil, nil, plain, nil))
}

// bookmark reverses token. The empty token asks for the first page.
func (p pager) bookmark(token string) (bookmark, error) {
	if token == "" {
		return bookmark{}, nil
	}
	const timeBytes, fixedBytes = 8, 12
	refusal := task.Invalid("The pageToken does not continue this list. Give the nextPageToken of the page before with the same filters, or leave it out.").In("pageToken")
	if len(token) > base64.RawURLEncoding.EncodedLen(p.Overhead()+fixedBytes+task.MaxKeyBytes) {
		return bookmark{}, refusal
	}
	sealed, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return bookmark{}, refusal
	}
	plain, err := p.Open(nil, nil, sealed, nil)
	if err != nil || len(plain) <= fixedBytes {
		return bookmark{}, refusal
	}
	// Anyone can make a token, so the count is kept to what a reply's 32-bit total has room for.
	given := min(binary.BigEndian.Uint32(plain[timeBytes:]), math.MaxInt32-countAhead)
	return bookmark{&store.Position{StatusAt: task.Time(binary.BigEndian.Uint64(plain)), ID: string(plain[fixedBytes:])}, int(given)}, nil
}
