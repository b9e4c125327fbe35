package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/test/emulated"
)

// BenchmarkPeakMemory reads the most that a process has had resident, after several requests with a message at the
// limit: the collector lets a process that has served one grow further. Of a row's shapes, the worst counts.
func BenchmarkPeakMemory(b *testing.B) {
	const requests = 4
	d := deployFunctions(b)
	peak := func(f emulated.Function, event func(n int) []byte) float64 {
		instance := launchFunction(b, f)
		defer instance.Close()
		for n := range requests {
			reply, err := instance.Invoke(b.Context(), event(n))
			if err != nil {
				b.Fatal(err)
			}
			if body := submittedTask(b, reply); len(body) < task.MaxValueBytes/2 {
				b.Fatalf("%s did not give the message back: %.300s", f.ID, body)
			}
		}
		resident, err := instance.PeakMemory()
		if err != nil {
			b.Fatal(err)
		}
		return float64(resident) / 1e6
	}
	for _, kind := range largeMessages() {
		var sends, gets float64
		for _, shape := range kind.shapes {
			// Every other send is a duplicate, which holds the stored message beside its own.
			id := func(n int) string { return shape.name + strconv.Itoa(n/2) }
			send := peak(d.send, func(n int) []byte { return d.sendEvent(b, id(n), shape.content) })
			get := peak(d.get, func(n int) []byte { return d.event(b, http.MethodGet, "/tasks/"+task.IDForMessage(id(n)), "") })
			b.Logf("%s: send %.0f MB, get %.0f MB", shape.name, send, get)
			sends, gets = max(sends, send), max(gets, get)
		}
		report(b, row{measure: "peak memory of send, 2 MiB of " + kind.name, value: figure{sends, "MB"}, target: atMost(96)})
		report(b, row{measure: "peak memory of get, 2 MiB of " + kind.name, value: figure{gets, "MB"}, target: atMost(96)})
	}
}

type messageShape struct{ name, content string }

type messageKind struct {
	name   string
	shapes []messageShape
}

func largeMessages() []messageKind {
	const size = task.MaxValueBytes
	// fill returns as many elements as fit the limit, where each counts as its length and extra.
	fill := func(extra int, element func(n int) string) string {
		var elements []string
		for n, left := 0, size-64; ; n++ {
			e := element(n)
			if left -= len(e) + extra; left < 0 {
				return strings.Join(elements, ",")
			}
			elements = append(elements, e)
		}
	}
	// Scattered names neither come sorted nor compress to nothing.
	name := func(n int) string { return strconv.FormatUint(uint64(uint32(n)*2654435761), 36) }
	members := fill(1, func(n int) string { return `"` + name(n) + `":1` })
	const depth = task.MaxDepth - 1
	return []messageKind{
		{"text", []messageShape{
			{"text", `"parts":[{"text":"` + fill(1, name) + `"}]`},
		}},
		{"structured data", []messageShape{
			{"records", `"parts":[{"data":[` + fill(1, func(n int) string {
				return fmt.Sprintf(`{"sku":%q,"price":{"cents":%d,"taxes":[1.5,{"on":true}]}}`, name(n), n)
			}) + `]}]`},
			{"nested", `"parts":[{"data":[` + fill(1, func(n int) string {
				return strings.Repeat(`{"a":`, depth) + `"` + name(n) + `"` + strings.Repeat("}", depth)
			}) + `]}]`},
			{"members", `"parts":[{"data":{` + members + `}}]`},
			{"metadata", `"parts":[{"text":"x"}],"metadata":{` + members + `}`},
			{"part-metadata", `"parts":[{"text":"x","metadata":{` + members + `}}]`},
		}},
		{"tiny parts", []messageShape{
			// A part counts as its content and 16 bytes.
			{"parts", `"parts":[` + fill(16-len(`{"data":}`), func(int) string { return `{"data":1}` }) + `]`},
		}},
	}
}
