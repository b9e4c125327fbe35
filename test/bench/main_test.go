package bench

import (
	"os"
	"testing"

	"github.com/onceward/onceward/internal/testkit/storetest"
)

// DynamoDB Local starts when the first benchmark or test asks for it.
func TestMain(m *testing.M) {
	storetest.Main(reported{m})
}

type reported struct{ *testing.M }

func (m reported) Run() int {
	code := m.M.Run()
	if len(rows) > 0 {
		_, _ = os.Stdout.WriteString("\n" + table(rows) + "\n" + hardware() + "\n")
	}
	return code
}
