package webhook

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testkit/storetest"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func newVault(t *testing.T) Vault {
	v := Vault{Client: storetest.Client(t), Table: storetest.TableName(t)}
	if err := ddbregistry.CreateTable(t.Context(), v.Client, v.Table); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestRivalsGetOneSecret(t *testing.T) {
	v, secrets := newVault(t), make([]string, 16)
	var rivals sync.WaitGroup
	for i := range secrets {
		rivals.Go(func() {
			ring, _, err := v.Ring(t.Context(), "ann")
			if secrets[i] = ring.Secret; err != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	other, made, err := v.Ring(t.Context(), "jwt:https://id.example#bob")
	if secrets = slices.Compact(secrets); len(secrets) != 1 || err != nil || !made || other.Secret == secrets[0] {
		t.Fatalf("ann has %d secrets; bob's was made: %t, %v", len(secrets), made, err)
	}
	if stored, err := v.replace(t.Context(), "ann", "", other); stored || err != nil {
		t.Errorf("a late rival stored its own: %t, %v", stored, err)
	}
	if stored, err := v.replace(t.Context(), "ann", "", Ring{Secret: secrets[0]}); !stored || err != nil {
		t.Errorf("the winner's retry was refused: %v", err)
	}
}

func TestRotationOverlapsAndEnds(t *testing.T) {
	v, now := newVault(t), time.Now()
	if _, err := v.Rotate(t.Context(), "ann", time.Hour); !errors.Is(err, ErrNoSecret) {
		t.Fatalf("rotating nothing: %v", err)
	}
	secrets := v.Secrets(func() time.Time { return now })
	signAfter := func(d time.Duration, want ...string) {
		t.Helper()
		now = now.Add(d)
		if got, err := secrets(t.Context(), "ann"); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
	rotate := func(overlap time.Duration) string {
		t.Helper()
		ring, err := v.Rotate(t.Context(), "ann", overlap)
		if err != nil {
			t.Fatal(err)
		}
		return ring.Secret
	}
	first, err := secrets(t.Context(), "ann")
	if err != nil {
		t.Fatal(err)
	}
	second := rotate(time.Hour)
	signAfter(0, first[0])
	signAfter(RotationDelay, second, first[0])
	third := rotate(3 * time.Hour)
	signAfter(RotationDelay, third, second, first[0])
	signAfter(2*time.Hour, third, second)

	rotate(3 * time.Hour)
	rotate(3 * time.Hour)
	if _, err := v.Rotate(t.Context(), "ann", time.Hour); err == nil {
		t.Error("a fifth earlier secret was kept, or dropped in silence")
	}
	signAfter(RotationDelay, rotate(0))
}
