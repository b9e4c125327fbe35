package task

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTasksThatAreToldOneDelayReturnApartAndNoSooner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for asked, most := range map[time.Duration]time.Duration{
		time.Second: 11 * time.Second, time.Minute: 90 * time.Second, 24 * time.Hour: 24*time.Hour + MaxBackoff,
	} {
		bySecond := map[time.Duration]int{}
		for range 500 {
			wait := DefaultPolicy().Delay(1, asked, Nonce(random.Uint64()))
			second := wait.Truncate(time.Second)
			if bySecond[second]++; wait < asked || wait > most || bySecond[second] > 75 {
				t.Fatalf("asked for %s: a task waits %s, as %d do", asked, wait, bySecond[second])
			}
		}
	}
}
