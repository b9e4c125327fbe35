package onceward

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fenced    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	heading   = regexp.MustCompile(`(?m)^#+ +(.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
	link      = regexp.MustCompile(`\]\(([^) ]+)\)`)
	citedPath = regexp.MustCompile("`((?:internal|pkg|examples)/[\\w/.-]*\\w)/?`")
	// citedFunc is how a page names a function with its file, as in "`Store.Apply` in `internal/store/store.go`".
	citedFunc = regexp.MustCompile("`(?:\\w+\\.)?(\\w+)`\\s+in\\s+`([\\w/]+\\.go)`")
	// With func, a snippet declares a test of the reader's own.
	testName = regexp.MustCompile(`(func )?\b((?:Test|Fuzz|Benchmark|Example)[A-Z]\w*)`)
)

// published starts a link into this repository from a file that is read elsewhere.
const published = "https://github.com/onceward/onceward/blob/main/"

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(page string) (found []string) {
	seen := map[string]int{}
	for _, m := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
		if seen[slug]++; seen[slug] > 1 {
			slug = fmt.Sprintf("%s-%d", slug, seen[slug]-1)
		}
		found = append(found, slug)
	}
	return found
}

// dangling returns each link, anchor, path, function and test that a Markdown file cites and the tree lacks.
func dangling(t *testing.T, tree fs.FS) (missing []string) {
	pages, tests := map[string]string{}, map[string]bool{}
	err := fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		isPage := strings.HasSuffix(name, ".md") || strings.HasSuffix(name, ".md.in")
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name()[0] == '.' || d.Name() == "node_modules" || name == "dist"):
			return fs.SkipDir
		case !isPage && !strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if isPage {
			pages[name] = string(text)
			return err
		}
		for _, m := range testName.FindAllStringSubmatch(string(text), -1) {
			tests[m[2]] = tests[m[2]] || m[1] != ""
		}
		return err
	})
	if err != nil || pages["README.md"] == "" {
		t.Fatalf("no README.md was read: %v", err)
	}
	lacks := func(name string) bool {
		_, err := fs.Stat(tree, path.Clean(name))
		return err != nil
	}
	for name, page := range pages {
		prose := fenced.ReplaceAllString(page, "")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor, _ := strings.Cut(m[1], "#")
			switch {
			case strings.HasPrefix(target, published):
				target = strings.TrimPrefix(target, published)
			case strings.Contains(target, ":"):
				continue
			case target == "":
				target = name
			default:
				target = path.Join(path.Dir(name), target)
			}
			if lacks(target) || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				missing = append(missing, name+": "+m[1])
			}
		}
		for _, m := range citedPath.FindAllStringSubmatch(prose, -1) {
			if lacks(m[1]) {
				missing = append(missing, name+": "+m[1])
			}
		}
		for _, m := range citedFunc.FindAllStringSubmatch(prose, -1) {
			if code, _ := fs.ReadFile(tree, m[2]); !regexp.MustCompile(`(?m)^func (\(.*?\) )?` + m[1] + `\b`).Match(code) {
				missing = append(missing, name+": "+m[1]+" in "+m[2])
			}
		}
		for _, m := range testName.FindAllStringSubmatch(page, -1) {
			if m[1] == "" && !tests[m[2]] {
				missing = append(missing, name+": "+m[2])
			}
		}
	}
	slices.Sort(missing)
	return missing
}

func TestTheDocsCiteOnlyWhatExists(t *testing.T) {
	for _, m := range dangling(t, os.DirFS(".")) {
		t.Errorf("%s does not exist", m)
	}
}

func TestDanglingCitationsAreFound(t *testing.T) {
	got := dangling(t, fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs/a.md#did-once-pay) [b](docs/a.md#comment) [c](docs/b.md) [d](https://example.com)\n" +
			"`TestKept`, `TestKep`, `pkg/once` and `pkg/twice`; `TestKept` in `pkg/once/once_test.go`, `T.Gone` in `pkg/once/once_test.go`")},
		"docs/a.md":             {Data: []byte("## Did `once` pay?\n```sh\n# comment\n```\n[up](../README.md#top) [here](#top)")},
		"pkg/once/once_test.go": {Data: []byte("func TestKept(t *testing.T) {}")},
	})
	want := []string{
		"README.md: Gone in pkg/once/once_test.go", "README.md: TestKep", "README.md: docs/a.md#comment", "README.md: docs/b.md",
		"README.md: pkg/twice", "docs/a.md: #top",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
