package task

import (
	"testing"
	"time"
)

func TestResendUntil(t *testing.T) {
	const first Time = 1_000_000
	for keyTTL, want := range map[time.Duration]Time{0: 0, -time.Hour: 0, 10 * time.Second: first + 9_000, 10 * time.Hour: first.Add(9 * time.Hour)} {
		if got := ResendUntil(first, keyTTL); got != want {
			t.Errorf("with a KeyTTL of %s a key is sent until %d, want %d", keyTTL, got, want)
		}
	}
}
