package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for content, want := range map[string]string{
		`"é"`:                          `"é"`,
		"\uFEFF\"é\uFFFD\"\r\n":        "\"é\uFFFD\"",
		"\xff\xfe\"\x00\xe9\x00\"\x00": `"é"`,
		"\xfe\xff\x00\"\x00\xe9\x00\"": `"é"`,
		"\"\xe9\"":                     "invalid UTF-8 at line 1, column 2",
		"\uFEFF\"\xe9\"":               "invalid UTF-8 at line 1, column 2",
		"\xff\xfe\"\x00\x00\xd8\"\x00": "unpaired surrogate",
		"1\x00":                        "not JSON in UTF-8",
	} {
		path := filepath.Join(t.TempDir(), "order")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := &cobra.Command{}
		cmd.SetIn(strings.NewReader(content))
		for _, value := range []string{"@" + path, "@-"} {
			if got, err := jsonFlag(cmd, "--data", value); string(got) != want && !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%q in %s gave %s, %v; want %s", content, value, got, err, want)
			}
		}
		if got, err := (&partFlags{files: []string{path}}).parts(cmd, nil); err != nil || !bytes.Equal(got[0].Raw, []byte(content)) {
			t.Errorf("%q as a file part gave %v, %v", content, got, err)
		}
	}
}
