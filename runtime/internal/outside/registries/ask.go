package registries

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	patience = 20 * time.Second
	// A version manager's shim stays the same when the tool behind it changes, so answers also age.
	keepAnswer  = 7 * 24 * time.Hour
	keepSilence = 10 * time.Minute
)

// path is the person's PATH without the folders whose programs a sandbox may have written.
func (p Person) path() []string {
	return slices.DeleteFunc(filepath.SplitList(p.Env.Get("PATH")), func(dir string) bool { return !p.mayRun(dir) })
}

func (p Person) mayRun(path string) bool {
	target, ok := p.own(path)
	return ok && (p.Writable == nil || !p.Writable(target))
}

// program finds a tool of the person's own, or is "".
func (p Person) program(name string) string {
	for _, dir := range filepath.SplitList(p.Env.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && p.mayRun(dir) && p.mayRun(path) {
			return path
		}
	}
	return ""
}

// toolEnv has what a tool and its version manager need to start, and nothing that makes them load code.
func (p Person) toolEnv() environ.Env {
	return p.Env.Keep(func(name string) bool {
		locates := slices.ContainsFunc([]string{"_HOME", "_ROOT", "_DIR", "_VERSION"}, func(end string) bool { return strings.HasSuffix(name, end) })
		return locates && !strings.Contains(p.Env.Get(name), p.Project)
	}).With("HOME="+p.Home, "PATH="+strings.Join(p.path(), ":"), "LC_ALL=C",
		"GOTOOLCHAIN=local", "RUSTUP_AUTO_INSTALL=0", "COREPACK_ENABLE_NETWORK=0", "NPM_CONFIG_UPDATE_NOTIFIER=false", "NPM_CONFIG_LOGS_MAX=0")
}

// run starts a tool far from any project, and returns all that it printed.
func run(env environ.Env, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", env, time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// ask returns the URLs that a tool prints, one to a line. The answer may depend on the settings files.
func (p Person) ask(argv []string, settings ...string) []string {
	program := p.program(argv[0])
	if program == "" {
		return nil
	}
	return p.remember(fmt.Sprint(argv, stamps(append(settings, program))), func() (urls []string) {
		output, err := run(p.toolEnv(), program, argv[1:]...)
		for line := range strings.Lines(output) {
			// A warning may hold a URL too.
			if err == nil && len(strings.Fields(line)) == 1 {
				urls = append(urls, line)
			}
		}
		return urls
	})
}

func stamps(paths []string) (text string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			text += fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text
}

// remember keeps a slow answer, since starting one tool takes longer than many launches.
func (p Person) remember(question string, answer func() []string) (urls []string) {
	sum := sha256.Sum256([]byte(question))
	file := filepath.Join(p.Cache, hex.EncodeToString(sum[:16]))
	if info, err := os.Stat(file); err == nil {
		content, _ := os.ReadFile(file)
		kept, whole := strings.CutSuffix(string(content), ".\n")
		if age := time.Since(info.ModTime()).Abs(); whole && (age < keepSilence || age < keepAnswer && kept != "") {
			return strings.Fields(kept)
		}
	}
	var content strings.Builder
	for _, text := range answer() {
		if text = publicPart(text); text != "" {
			urls = append(urls, text)
			content.WriteString(text + "\n")
		}
	}
	_ = state.WriteFile(file, []byte(content.String()+".\n"), 0o600) // without it, the next launch asks again
	return urls
}
