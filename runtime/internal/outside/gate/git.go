package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	gitTimeout   = 5 * time.Minute
	maxGitOutput = 1 << 30
)

// git runs the host's git in a repository of the gate's own making, which borrows the
// objects of the one under review and nothing else. So there is no config, hook,
// attribute, replace ref, graft or promisor remote for git to obey.
type git struct {
	program    string
	dir        string
	repository gitrepo.Checkout
	extraEnv   []string
}

// findGit passes over whatever a sandbox could have put on PATH.
func findGit(env environ.Env, writable func(path string) bool) (string, error) {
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

// openGit makes the gate's repository below parent. The caller closes it.
func openGit(program, parent string, c gitrepo.Checkout) (*git, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(parent, "paddock-gate-")
	if err != nil {
		return nil, err
	}
	g := &git{program: program, dir: dir, repository: c}
	if err = g.create(""); err == nil {
		err = g.copyShallow()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *git) close() { _ = os.RemoveAll(g.dir) }

func (g *git) create(extensions string) error {
	if g.repository.SHA256 {
		extensions += "objectFormat = sha256\n"
	}
	config := "[core]\nrepositoryFormatVersion = 1\ncommitGraph = false\nmultiPackIndex = false\nfsmonitor = false\n" +
		"hooksPath = /dev/null\n[protocol]\nallow = never\n[pack]\nuseBitmaps = false\n[extensions]\n" + extensions
	return errors.Join(
		os.Mkdir(g.dir+"/refs", 0o700),
		os.Symlink(g.repository.CommonDir+"/objects", g.dir+"/borrowed"),
		g.write("objects/info/alternates", "../borrowed\n"),
		g.write("HEAD", "ref: refs/heads/paddock-none\n"),
		g.write("config", config),
	)
}

func (g *git) write(name, content string) error {
	path := filepath.Join(g.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

func (g *git) withReftable(files refFiles) (*git, error) {
	dir, err := os.MkdirTemp(g.dir, "tables-")
	if err != nil {
		return nil, err
	}
	tables := &git{program: g.program, dir: dir, repository: g.repository}
	err = tables.create("refStorage = reftable\n")
	for name, content := range files {
		if strings.HasPrefix(name, "reftable/") && filepath.IsLocal(name) {
			err = errors.Join(err, tables.write(name, string(content)))
		}
	}
	return tables, err
}

// copyShallow believes that history ends at a commit only if a parent really is missing.
func (g *git) copyShallow() error {
	data, err := gitrepo.ReadRegular(g.repository.CommonDir+"/shallow", maxRefBytes)
	if gitrepo.Absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	var claims, questions []string
	for id := range strings.FieldsSeq(string(data)) {
		if isObjectID(id) {
			claims, questions = append(claims, id), append(questions, id+"^1^{commit}", id+"^2^{commit}")
		}
	}
	headers, err := g.run(claims, "rev-list", "--ignore-missing", "--no-walk=unsorted", "--parents", "--stdin")
	if err != nil {
		return err
	}
	present, err := g.lookUp(questions)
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
	return g.write("shallow", shallow.String())
}

// with returns the same repository with more variables.
func (g *git) with(env ...string) *git {
	other := *g
	other.extraEnv = env
	return &other
}

// run gives git the lines on its standard input, and returns its output.
func (g *git) run(lines []string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, g.program, args...)
	cmd.Args[0], cmd.Dir = "git", g.dir
	cmd.Env = append([]string{
		"GIT_DIR=" + g.dir, "HOME=" + g.dir, "PATH=/dev/null", "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1",
		"GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "GIT_FLUSH=0",
	}, g.extraEnv...)
	if len(lines) > 0 {
		cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	}
	stdout, stderr := &boundedBuffer{room: maxGitOutput}, &boundedBuffer{room: 1 << 20}
	cmd.Stdout, cmd.Stderr = stdout, stderr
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

// lookUp maps each object name, such as ID^{commit} or ID:PATH, to its id, if there is such an object.
func (g *git) lookUp(names []string) (map[string]string, error) {
	ids := map[string]string{}
	if len(names) == 0 {
		return ids, nil
	}
	out, err := g.run(names, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	answers := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(answers) != len(names) {
		return nil, fmt.Errorf("git cat-file gave %d answers to %d questions", len(answers), len(names))
	}
	for i, answer := range answers {
		if isObjectID(answer) {
			ids[names[i]] = answer
		}
	}
	return ids, nil
}
