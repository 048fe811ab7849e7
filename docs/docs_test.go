// Package docs_test keeps the manual true to the code.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/golci/golci/lci"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// pages returns the paths of the manual's pages.
func pages(t *testing.T) (paths []string) {
	for _, pattern := range []string{"../*.md", "*.md", "../examples/*.md"} {
		found, err := filepath.Glob(pattern)
		if len(found) == 0 {
			t.Fatalf("no pages match %s: %v", pattern, err)
		}
		paths = append(paths, found...)
	}
	return paths
}

// block is a fenced block of a page.
type block struct {
	language, text string
	line           int // of its text's start
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

func blocks(page string) (all []block) {
	for _, at := range fence.FindAllStringSubmatchIndex(page, -1) {
		all = append(all, block{page[at[2]:at[3]], page[at[4]:at[5]], 1 + strings.Count(page[:at[4]], "\n")})
	}
	return all
}

// output runs a command that must succeed.
func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func TestSettingsAreListed(t *testing.T) {
	rt, err := lci.Init()
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	var want, listed []string
	for _, setting := range rt.Settings() {
		name, _, _ := strings.Cut(setting, "=")
		want = append(want, name)
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(LCI_\\w+)`").FindAllStringSubmatch(read(t, "settings.md"), -1) {
		listed = append(listed, row[1])
	}
	slices.Sort(want)
	slices.Sort(listed)
	if !slices.Equal(listed, want) {
		t.Errorf("settings.md lists\n%v\nbut the settings are\n%v", listed, want)
	}
}
