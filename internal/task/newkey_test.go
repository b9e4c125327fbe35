package task

import (
	"strings"
	"testing"
)

func TestCheckNewKey(t *testing.T) {
	for _, key := range []string{
		"refund A-1", "é", "返金\u3000一", "葛\U000E0100", "می\u200cخواهم", "क्\u200dष", "അവന്\u200d", "👩\u200d💻", "👩🏽\u200d💻", "❤\ufe0f\u200d🔥",
		"1\ufe0f\u20e3", "🏴\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F",
	} {
		if err := CheckNewKey("The key", key); err != nil {
			t.Errorf("%+q: %v", key, err)
		}
	}
	for key, want := range map[string]string{
		"K ": "ends with a space (U+0020 at character 2)", " K": "starts with a space", "K\u3000": "U+3000 at character 2",
		"A\u00a0B": "U+00A0 at character 2", "é\u00adB": "U+00AD at character 2", "K\u2060": "U+2060", "K\u3164": "U+3164", "K\u2800": "U+2800",
		"A\u200dB": "U+200D", "A\u200cB": "U+200C", "\u200cمی": "U+200C at character 1", "می\u200c": "U+200C at character 3", "👩\u200d": "U+200D",
		"می\u200c\u200cخ": "U+200C", "K\ufe0f": "U+FE0F", "❤\ufe0f\ufe0f": "character 3", "K\U000E0067": "U+E0067", "K\u034f": "U+034F",
	} {
		if err := CheckNewKey("The key", key); err == nil || !strings.Contains(err.Error(), want) || CheckKey("The key", key) != nil {
			t.Errorf("%+q: want %q, and only for a new key; got %v", key, want, err)
		}
	}
}

func TestAStoredKeyWithASpaceReplays(t *testing.T) {
	const now = Time(1_700_000_000_000)
	for _, origin := range []Origin{ByTaskID, ByMessageID} {
		m := Message{ID: "K ", Role: User, Parts: []Part{{Kind: TextPart, Text: "go"}}}
		send := Send{Key: Key{Caller: "c", ID: "K "}, Origin: origin, Message: m, Digest: m.Digest(), Request: 2}
		if origin == ByMessageID {
			send.Key.ID = IDForMessage(m.ID)
		}
		if _, err := Decide(&Task{Head: Head{Key: send.Key}}, send, now, DefaultPolicy()); err == nil || !strings.Contains(err.Error(), "ends with a space") {
			t.Errorf("as a new key: %v", err)
		}
		stored := Task{
			Head:    Head{Key: send.Key, Version: 1, Fence: 1, Origin: origin, Digest: send.Digest, State: Submitted},
			Journal: []Entry{{Accepted: &Accepted{Message: m, Request: 1}}},
		}
		if change, err := Decide(&stored, send, now, DefaultPolicy()); err != nil || change.Outcome != Replayed {
			t.Errorf("as a stored key: %+v, %v", change, err)
		}
	}
}
