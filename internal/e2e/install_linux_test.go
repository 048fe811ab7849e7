package e2e

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	module  = "github.com/golci/golci"
	release = "v0.1.0"
	nobody  = 65534
)

// libraryModules is all that a program gets by importing the library.
var libraryModules = []string{
	module, "golang.org/x/sys", "github.com/cloudwego/netpoll", "github.com/cloudwego/gopkg", "github.com/bytedance/gopkg",
}

// user is someone with an empty home, no C compiler and no network, who is not root.
type user struct {
	t    *testing.T
	home string
}

func newUser(t *testing.T) *user {
	home := get(os.MkdirTemp("", "golci-user-")) // only the owner can enter a t.TempDir
	t.Cleanup(func() { must(os.RemoveAll(home)) })
	u := &user{t, home}
	u.own(home)
	return u
}

func (u *user) own(path string) {
	if os.Geteuid() == 0 {
		must(os.Chown(path, nobody, nobody))
	}
}

// mkdir makes a folder in the home, and returns its whole path.
func (u *user) mkdir(dir string) string {
	path := u.home
	for name := range strings.SplitSeq(dir, "/") {
		path = filepath.Join(path, name)
		must(os.MkdirAll(path, 0o755))
		u.own(path)
	}
	return path
}

func (u *user) write(name string, content []byte) {
	path := filepath.Join(u.mkdir(filepath.Dir(name)), filepath.Base(name))
	must(os.WriteFile(path, content, 0o644))
	u.own(path)
}

// copy brings in a file, if there is one.
func (u *user) copy(name, from string) {
	if content, err := os.ReadFile(from); !errors.Is(err, fs.ErrNotExist) {
		u.write(name, get(content, err))
	}
}

func (u *user) run(dir string, env []string, line ...string) *job {
	u.t.Helper()
	cmd := command(line, append([]string{"HOME=" + u.home, "CGO_ENABLED=0", "GOFLAGS=-modcacherw -trimpath",
		"GOPROXY=file://" + u.home + "/proxy", "GOSUMDB=off", "GOTOOLCHAIN=local", "GIT_ALLOW_PROTOCOL=file"}, env...)...)
	cmd.Dir = u.mkdir(dir)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return start(u.t, cmd).exits(0)
}

// inCheckout runs a command as the test's own user, and returns its output.
func inCheckout(t *testing.T, line ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Stderr = checkout, &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", line, err, &complaints)
	}
	return string(out)
}

// publishRepository tags the working tree, uncommitted changes included, in "repo".
func (u *user) publishRepository() {
	for name := range strings.SplitSeq(inCheckout(u.t, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if name != "" {
			u.copy("repo/"+name, filepath.Join(checkout, name))
		}
	}
	u.write(".gitconfig", fmt.Appendf(nil, "[user]\nname = test\nemail = test@example.invalid\n[url \"file://%s/repo\"]\ninsteadOf = https://%s\n", u.home, module))
	for _, args := range []string{"init -q", "add -A", "commit -q -m release", "tag " + release} {
		u.run("repo", nil, strings.Fields("git "+args)...)
	}
}

// publishDependencies fills "proxy" from the module cache, with what go.sum lists.
func (u *user) publishDependencies() {
	inCheckout(u.t, "go", "mod", "download")
	inCheckout(u.t, "go", "mod", "graph")
	cache := filepath.Join(strings.TrimSpace(inCheckout(u.t, "go", "env", "GOMODCACHE")), "cache/download")
	capitals := regexp.MustCompile("[A-Z]")
	for line := range strings.Lines(string(get(os.ReadFile(filepath.Join(checkout, "go.sum"))))) {
		fields := strings.Fields(line)
		version, onlyMod := strings.CutSuffix(fields[1], "/go.mod")
		stem := strings.ToLower(capitals.ReplaceAllString(fields[0]+"/@v/"+version, "!$0"))
		kinds := []string{".zip", ".info"}
		if onlyMod {
			kinds = []string{".mod"}
		}
		for _, kind := range kinds {
			u.copy("proxy/"+stem+kind, filepath.Join(cache, stem+kind))
		}
	}
}

// publishZip adds the tagged tree to "proxy".
func (u *user) publishZip() {
	dir := "proxy/" + module + "/@v/"
	u.write(dir+"list", []byte(release+"\n"))
	u.write(dir+release+".info", fmt.Appendf(nil, `{"Version":%q}`, release))
	u.copy(dir+release+".mod", filepath.Join(checkout, "go.mod"))
	u.run("repo", nil, "git", "archive", "--prefix="+module+"@"+release+"/", "-o", filepath.Join(u.home, dir, release+".zip"), release)
}

// followReadme installs the commands, and builds and runs the README's program in a
// new module. It shares only compiled packages with earlier calls.
func (u *user) followReadme(name string, env ...string) {
	_, rest, _ := strings.Cut(string(get(os.ReadFile(filepath.Join(checkout, "README.md")))), "```go\n")
	source, _, found := strings.Cut(rest, "```")
	if !found {
		u.t.Fatal("the README has no program")
	}
	gopath, dir := u.mkdir(name), name+"/hello"
	env = append(env, "GOPATH="+gopath)
	u.write(dir+"/main.go", []byte(source))
	u.run(dir, env, "go", "mod", "init", "example.com/hello")
	u.run(dir, env, "go", "get", module+"/lci@"+release)
	u.run(dir, env, "go", "install", module+"/cmd/...@"+release)
	for _, tool := range []string{"lcirun", "lcibench"} {
		u.run(dir, env, filepath.Join(gopath, "bin", tool), "--version").says(1, release)
	}
	run := []string{filepath.Join(gopath, "bin/lcirun"), "-n", "4", "--tag-output"}
	j := u.run(dir, env, append(run, ".")...)
	for rank := range 4 {
		j.says(1, fmt.Sprintf("[%d] rank %[1]d of 4", rank))
	}

	u.run(dir, env, "go", "build")
	for _, dep := range get(buildinfo.ReadFile(filepath.Join(u.home, dir, "hello"))).Deps {
		if !slices.Contains(libraryModules, dep.Path) {
			u.t.Errorf("%s: the program contains %s", name, dep.Path)
		}
	}
}

func TestInstall(t *testing.T) {
	onlyLong(t)
	installed(t, "git")
	u := newUser(t)
	u.publishRepository()
	u.publishDependencies()
	u.followReadme("from-git", "GONOPROXY="+module)
	u.publishZip()
	must(os.RemoveAll(filepath.Join(u.home, "repo")))
	u.followReadme("from-zip")
}
