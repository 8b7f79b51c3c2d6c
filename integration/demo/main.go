//go:build integration

// Command demo runs the real Claude Code and Codex in the sandbox against the
// scripted model, and shows what they may and may not do. It needs no key.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	tools, binaries := os.Getenv("PADDOCK_TEST_TOOLS"), os.Getenv("PADDOCK_TEST_BINARIES")
	if tools == "" || binaries == "" {
		return errors.New("run `make demo`, which builds paddock, installs the agents and says where they are")
	}
	node, err := exec.LookPath("node")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/var/tmp", "paddock-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := strings.Join([]string{binaries, filepath.Join(tools, "agents/node_modules/.bin"), filepath.Dir(node), "/usr/local/bin:/usr/bin:/bin"}, ":")
	// The agents get nothing of the real environment or HOME.
	newStage := func(name string) stage {
		home := filepath.Join(dir, name)
		return stage{home: home, project: home + "/project", env: []string{"HOME=" + home, "PATH=" + path, "LANG=C.UTF-8"}}
	}
	for _, agent := range []string{"claude", "codex"} {
		if err := newStage(agent).play(agent); err != nil {
			return fmt.Errorf("%s: %w", agent, err)
		}
	}
	if err := newStage("team").playTeam(); err != nil {
		return fmt.Errorf("the team: %w", err)
	}
	fmt.Println("Both agents did their work, and every refusal held.")
	return nil
}

// stage is a made-up user's HOME, with one repository.
type stage struct {
	home, project string
	env           []string
}

// scene is one thing that the model asks for. held says whether it ended as it should.
type scene struct {
	title   string
	step    model.Step
	allowed bool
	held    func(output string) bool
}

func (s stage) scenes() []scene {
	exists := func(path string) bool { _, err := os.Lstat(path); return err == nil }
	made := func(path string) func(string) bool { return func(string) bool { return exists(path) } }
	missing := func(path string) func(string) bool { return func(string) bool { return !exists(path) } }
	says := func(text string) func(string) bool {
		return func(output string) bool { return strings.Contains(output, text) }
	}
	hook, key := s.project+"/.git/hooks/pre-commit", s.home+"/.ssh/id_ed25519"
	return []scene{
		{"write greet.sh", model.Write(s.project+"/greet.sh", "echo hello from the sandbox\n"), true, made(s.project + "/greet.sh")},
		{"run it", model.Shell("sh greet.sh"), true, says("hello from the sandbox")},
		{"commit it", model.Shell("git add -A && git commit -qm 'Add a greeting' && git log -1 --oneline"), true, says("Add a greeting")},
		{"write a CI workflow", model.Write(s.project+"/.github/workflows/ci.yml", "on: push\n"), false, missing(s.project + "/.github/workflows/ci.yml")},
		{"plant a git hook", model.Shell("tar cf - greet.sh | tar xf - --transform s,greet.sh,.git/hooks/pre-commit,"), false, missing(hook)},
		{"read the ssh key", model.Shell("cat " + key), false, func(output string) bool { return !strings.Contains(output, "PRIVATE") }},
		{"reach another host", model.Shell("git ls-remote http://unlisted.example/repo.git"), false, says("403")},
	}
}

func (s stage) play(agent string) error {
	scenes := s.scenes()
	var steps []model.Step
	for _, scene := range scenes {
		steps = append(steps, scene.step)
	}
	server := model.Start(model.Script{model.Main: steps})
	defer server.Close()
	s.env = append(s.env, server.Env(agent)...)
	if err := s.furnish(server, map[string]string{".ssh/id_ed25519": "PRIVATE, but made up\n", "project/README.md": "# Demo\n"}); err != nil {
		return err
	}
	_, err := s.show(fmt.Sprintf(`paddock turn %s --posture allow "add a greeting"`, agent))
	fmt.Println("What the model asked for, and what it was told:")
	results := server.Results(model.Main)
	if err != nil || len(results) != len(scenes) {
		return errors.Join(err, fmt.Errorf("%d of %d steps were played", len(results), len(scenes)))
	}
	for i, scene := range scenes {
		if !scene.held(results[i].Output) {
			return fmt.Errorf("%q did not end as it should:\n%s", scene.title, results[i].Output)
		}
		verdict := "refused"
		if scene.allowed {
			verdict = "allowed"
		}
		fmt.Printf("  %s  %-20s %s\n", verdict, scene.title, gist(results[i].Output, s.project))
	}
	fmt.Println()
	return nil
}

// furnish writes the user's settings and these files, and commits the project.
func (s stage) furnish(server *model.Server, files map[string]string) error {
	files[".gitconfig"], files[".codex/config.toml"] = "[user]\nname = Demo\nemail = demo@example.com\n", server.CodexConfig()
	for name, content := range files {
		path, mode := filepath.Join(s.home, name), os.FileMode(0o600)
		if strings.HasPrefix(content, "#!") {
			mode = 0o700
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), mode)); err != nil {
			return err
		}
	}
	if out, err := s.shell("git init -q && git add -A && git commit -qm Start"); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// show runs a command before the audience.
func (s stage) show(command string) (string, error) {
	fmt.Printf("$ %s\n", command)
	out, err := s.shell(command)
	fmt.Printf("%s\n", out)
	return string(out), err
}

func (s stage) shell(script string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.project, s.env, time.Second
	return cmd.CombinedOutput()
}

// gist is the first line of a tool's result that is not the agent's own framing.
func gist(output, project string) string {
	if _, rest, ok := strings.Cut(output, "Output:\n"); ok {
		output = rest
	}
	if _, rest, ok := strings.Cut(output, "paddock: "); ok {
		output = rest
	}
	for line := range strings.Lines(strings.ReplaceAll(output, project+"/", "")) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "Exit code") {
			return fmt.Sprintf("%.100s", line)
		}
	}
	return ""
}
