package template_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestTheManualListsEachParameterAndOutputOnce(t *testing.T) {
	var template map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(readFile(t, "template.yaml")), &template); err != nil {
		t.Fatal(err)
	}
	for _, heading := range []string{"Parameters", "Outputs"} {
		var declared map[string]yaml.Node
		if err := new(template[heading]).Decode(&declared); err != nil {
			t.Fatal(err)
		}
		_, section, _ := strings.Cut(readFile(t, "docs/deploying.md"), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		var listed []string
		for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]+").FindAllString(section, -1) {
			listed = append(listed, regexp.MustCompile(`\w+`).FindAllString(cell, -1)...)
		}
		equal(t, heading, slices.Sorted(slices.Values(listed)), slices.Sorted(maps.Keys(declared)))
	}
}
