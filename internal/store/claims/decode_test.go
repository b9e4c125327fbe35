package claims_test

import (
	"errors"
	"testing"

	"github.com/onceward/onceward/internal/store/claims"
)

// A version that took such a record over would write it back without the field.
func TestRecordWithAnUnknownFieldIsRefused(t *testing.T) {
	key := claims.Key{Space: claims.NewSpace("test"), ID: "k"}
	body, err := (&claims.Write{Record: claims.Record{Key: key, Version: 1, Run: "run", State: claims.InProgress}}).Encode()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := claims.Decode(key, body); err != nil {
		t.Fatal(err)
	}
	body[0]++ // the map's length
	if _, err := claims.Decode(key, append(body, 0x18, 99, 0xf5)); !errors.Is(err, claims.ErrFormat) {
		t.Errorf("with field 99: %v", err)
	}
}
