package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/task"
)

func TestCountingRefusesNoMessageThatFits(t *testing.T) {
	var members strings.Builder
	for i := 0; i < (task.MaxValueBytes-8)/len(`"k00000":0,`); i++ {
		fmt.Fprintf(&members, `"\u006b%05x" : 0, `, i)
	}
	for name, parts := range map[string]string{
		"the most parts":   strings.Repeat(`{"text":""},`, maxElements-1) + `{"text":""}`,
		"the most members": `{"data":{` + members.String() + `"":0}}`,
	} {
		params, err := Read(strings.NewReader(`{"message":{"role":"user","parts" : [` + parts + `]}}`))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		send, err := parseSend10(params)
		if size := send.Message.Size(); err != nil || size > task.MaxValueBytes || size < task.MaxValueBytes-16 {
			t.Errorf("%s: %d bytes, %v", name, size, err)
		}
	}
}

func TestAReplyWithADuplicateKeyInItsDataIsRefused(t *testing.T) {
	_, err := ParseReply([]byte(`{"role":"agent","parts":[{"data":{"a":1,"a":2}}]}`))
	if err == nil || !strings.Contains(err.Error(), "duplicate") {
		t.Errorf("got %v", err)
	}
}
