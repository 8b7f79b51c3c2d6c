// Package gitread reads the refs, objects and index of a repository that a sandbox can write.
// It obeys none of that repository's config, and runs nothing from it.
package gitread

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	gitTimeout   = 5 * time.Minute
	maxGitOutput = 1 << 30
)

// Git runs the host's git in a repository of paddock's own making, which borrows the
// objects of the one under review and nothing else. So there is no config, hook,
// attribute, replace ref, graft or promisor remote for git to obey.
type Git struct {
	program    string
	Dir        string
	repository gitrepo.Checkout
	extraEnv   []string
}

// Find passes over whatever a sandbox could have put on PATH.
func Find(env environ.Env, writable func(path string) bool) (string, error) {
	for _, dir := range append(filepath.SplitList(env.Get("PATH")), "/usr/bin", "/bin") {
		if !filepath.IsAbs(dir) || writable(filepath.Join(dir, "git")) {
			continue
		}
		realDir, err := filepath.EvalSymlinks(dir)
		if err != nil || writable(filepath.Join(realDir, "git")) {
			continue
		}
		real, err := filepath.EvalSymlinks(filepath.Join(realDir, "git"))
		// A script, such as a version manager's shim, may choose what to run by the project.
		if err == nil && !writable(real) && unix.Access(real, unix.X_OK) == nil && isBinary(real) {
			return real, nil
		}
	}
	return "", errors.New("no git was found on PATH outside what the sandbox can write; install git")
}

func isBinary(path string) bool {
	file, _, err := gitrepo.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, _ = file.Read(magic)
	return string(magic) == "\x7fELF"
}

// Open makes that repository below parent. The caller closes it.
func Open(program, parent string, c gitrepo.Checkout) (*Git, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(parent, "paddock-git-")
	if err != nil {
		return nil, err
	}
	g := &Git{program: program, Dir: dir, repository: c}
	if err := g.create(""); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close removes the folder that Open made.
func (g *Git) Close() { _ = os.RemoveAll(g.Dir) }

func (g *Git) create(extensions string) error {
	if g.repository.SHA256 {
		extensions += "objectFormat = sha256\n"
	}
	config := "[core]\nrepositoryFormatVersion = 1\ncommitGraph = false\nmultiPackIndex = false\nfsmonitor = false\n" +
		"hooksPath = /dev/null\n[protocol]\nallow = never\n[pack]\nuseBitmaps = false\n[extensions]\n" + extensions
	return errors.Join(
		os.Mkdir(g.Dir+"/refs", 0o700),
		os.Symlink(g.repository.CommonDir+"/objects", g.Dir+"/borrowed"),
		g.Write("objects/info/alternates", "../borrowed\n"),
		g.Write("HEAD", "ref: refs/heads/paddock-none\n"),
		g.Write("config", config),
	)
}

// Write puts a file in Dir.
func (g *Git) Write(name, content string) error {
	path := filepath.Join(g.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

func (g *Git) withReftable(files RefFiles) (*Git, error) {
	dir, err := os.MkdirTemp(g.Dir, "tables-")
	if err != nil {
		return nil, err
	}
	tables := &Git{program: g.program, Dir: dir, repository: g.repository}
	err = tables.create("refStorage = reftable\n")
	for name, content := range files {
		if strings.HasPrefix(name, "reftable/") && filepath.IsLocal(name) {
			err = errors.Join(err, tables.Write(name, string(content)))
		}
	}
	return tables, err
}

// CopyShallow prepares for commands that walk history. It believes that history ends at a commit
// only if a parent really is missing.
func (g *Git) CopyShallow() error {
	_ = os.Remove(g.Dir + "/shallow")
	data, err := gitrepo.ReadRegular(g.repository.CommonDir+"/shallow", maxRefBytes)
	if gitrepo.Absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	var claims, questions []string
	for id := range strings.FieldsSeq(string(data)) {
		if IsObjectID(id) {
			claims, questions = append(claims, id), append(questions, id+"^1^{commit}", id+"^2^{commit}")
		}
	}
	headers, err := g.Run(claims, "rev-list", "--ignore-missing", "--no-walk=unsorted", "--parents", "--stdin")
	if err != nil {
		return err
	}
	present, err := g.LookUp(questions)
	if err != nil {
		return err
	}
	var shallow strings.Builder
	for line := range strings.Lines(headers) {
		ids := strings.Fields(line)
		if len(ids) > 1 && present[ids[0]+"^1^{commit}"] == "" || len(ids) > 2 && present[ids[0]+"^2^{commit}"] == "" {
			shallow.WriteString(ids[0] + "\n")
		}
	}
	return g.Write("shallow", shallow.String())
}

// With returns the same repository with more variables.
func (g *Git) With(env ...string) *Git {
	other := *g
	other.extraEnv = env
	return &other
}

func (g *Git) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, g.program, args...)
	cmd.Args[0], cmd.Dir = "git", g.Dir
	cmd.Env = append([]string{
		"GIT_DIR=" + g.Dir, "HOME=" + g.Dir, "PATH=/dev/null", "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1",
		"GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "GIT_FLUSH=0",
	}, g.extraEnv...)
	// In a group of its own, so that a Ctrl-C meant for the command does not end it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// Run gives git the lines on its standard input, and returns its output.
func (g *Git) Run(lines []string, args ...string) (string, error) {
	if len(lines) == 0 {
		return g.feed(nil, args...)
	}
	return g.feed(strings.NewReader(strings.Join(lines, "\n")+"\n"), args...)
}

func (g *Git) feed(input io.Reader, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := g.command(ctx, args...)
	stdout, stderr := &boundedBuffer{room: maxGitOutput}, &boundedBuffer{room: 1 << 20}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, stdout, stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer in %v", gitTimeout)
		}
		complaint, _, _ := bytes.Cut(stderr.data, []byte("\n"))
		return "", fmt.Errorf("git %s: %w: %.200s", args[0], err, complaint)
	}
	return string(stdout.data), nil
}

type boundedBuffer struct {
	data []byte
	room int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.room {
		return 0, errors.New("too much output")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// LookUp maps each object name, such as ID^{commit} or ID:PATH, to its id, if there is such an object.
func (g *Git) LookUp(names []string) (map[string]string, error) {
	ids := map[string]string{}
	if len(names) == 0 {
		return ids, nil
	}
	out, err := g.Run(names, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	answers := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(answers) != len(names) {
		return nil, fmt.Errorf("git cat-file gave %d answers to %d questions", len(answers), len(names))
	}
	for i, answer := range answers {
		if IsObjectID(answer) {
			ids[names[i]] = answer
		}
	}
	return ids, nil
}

// ListPack returns the ids in a pack's index.
func (g *Git) ListPack(index string) (ids []string, err error) {
	file, _, err := gitrepo.OpenRegular(index)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	out, err := g.feed(file, "show-index")
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 1 {
			ids = append(ids, words[1])
		}
	}
	return ids, err
}
