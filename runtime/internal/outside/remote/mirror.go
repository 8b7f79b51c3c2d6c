package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// mirror is a bare repository that holds only what came from one address. It is a cache, which the project's runs share.
type mirror struct {
	*session
	endpoint
	dir string
}

// ownSettings keep upkeep from outliving the run, and let a partial clone be served.
var ownSettings = []setting{
	{"gc.autoDetach", "false"}, {"maintenance.autoDetach", "false"}, {"core.hooksPath", "/dev/null"},
	{"uploadpack.allowFilter", "true"}, {"uploadpack.allowAnySHA1InWant", "true"},
}

// hostEnv is the person's environment, without the programs that a sandbox could have written, and
// without the variables that would turn git on another repository or make it print its credentials.
func hostEnv(env environ.Env, writable func(path string) bool) environ.Env {
	path := slices.DeleteFunc(filepath.SplitList(env.Get("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || writable(dir+"/ssh") || writable(abspath.Real(dir)+"/ssh")
	})
	return env.Keep(func(name string) bool {
		rest, gits := strings.CutPrefix(name, "GIT_")
		return !gits || slices.ContainsFunc([]string{"CONFIG_", "SSH", "SSL_", "PROXY_", "HTTP_", "ASKPASS", "ALLOW_PROTOCOL"}, func(start string) bool {
			return strings.HasPrefix(rest, start)
		})
	}).With("PATH="+strings.Join(append(path, "/usr/bin", "/bin"), ":"), "GIT_TERMINAL_PROMPT=0")
}

// command prepares the person's git. It has no terminal: that is the agent's, which could read what is typed there.
func command(ctx context.Context, program, gitDir string, env environ.Env, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Args[0], cmd.Dir, cmd.Env = "git", "/", env.With("GIT_DIR="+gitDir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// On TERM git removes its lock files.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	// ssh may leave a master connection behind, which holds the pipes.
	cmd.WaitDelay = time.Second
	return cmd
}

// errFailed is a failure that git has explained itself.
var errFailed = errors.New("failed outside the sandbox")

// run gives git only the endpoint's settings. Its messages go to the sandbox.
func (m *mirror) run(gitDir string, in io.Reader, out io.Writer, args ...string) error {
	env := m.hostEnv().Keep(func(name string) bool { return !strings.HasPrefix(name, "GIT_CONFIG_") })
	env = env.With(m.env...).With("GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	settings := slices.Concat(m.settings, ownSettings)
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	env = append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
	if args[0] == "upload-pack" {
		env = append(env, "GIT_PROTOCOL=version=2")
	}
	cmd := command(m.ctx, m.program, gitDir, env, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, m.messages
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return fmt.Errorf("`git %s` %w", args[0], errFailed)
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}

func (m *mirror) output(gitDir string, lines []string, args ...string) (string, error) {
	var in, out bytes.Buffer
	for _, line := range lines {
		in.WriteString(line + "\n")
	}
	err := m.run(gitDir, &in, &out, args...)
	return out.String(), err
}

func (m *mirror) initialise(gitDir string) error {
	_, err := m.output(gitDir, nil, "init", "--quiet", "--bare", "--template=", "--object-format="+m.objectFormat())
	return err
}

func (s *session) openMirror(e endpoint) (*mirror, error) {
	m := &mirror{s, e, filepath.Join(s.Dir, fmt.Sprintf("%.8x-%s", sha256.Sum256([]byte(e.address)), s.objectFormat()))}
	// Git makes this last.
	if gitread.Exists(m.dir + "/objects/info") {
		return m, nil
	}
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return nil, err
	}
	unlock, err := m.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	return m, m.initialise(m.dir)
}

// scratch makes a folder beside the mirrors, and removes those that a killed launcher left.
func (s *session) scratch() (string, error) {
	const prefix, stale = "scratch-", 24 * time.Hour
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > stale {
			_ = os.RemoveAll(filepath.Join(s.Dir, entry.Name()))
		}
	}
	return os.MkdirTemp(s.Dir, prefix)
}

// ref is one line of a server's listing.
type ref struct{ name, id, peeled, target string }

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

func (r ref) isBranchOrTag() bool {
	return strings.HasPrefix(r.name, branchPrefix) || strings.HasPrefix(r.name, tagPrefix)
}

func (m *mirror) list() ([]ref, error) {
	out, err := m.output(m.dir, nil, "ls-remote", "--symref", ownName)
	if errors.Is(err, errFailed) {
		err = fmt.Errorf("%w.\n  It cannot ask for a password or to accept a host key there; check that `git fetch` works outside without asking", err)
	}
	return parseListing(out), err
}

func parseListing(out string) (refs []ref) {
	targets := map[string]string{}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		target, symbolic := strings.CutPrefix(value, gitread.SymbolicPrefix)
		switch last := len(refs) - 1; {
		case symbolic:
			targets[name] = target
		case !gitread.IsObjectID(value):
		case last >= 0 && name == refs[last].name+"^{}":
			refs[last].peeled = value
		default:
			refs = append(refs, ref{name: name, id: value, target: targets[name]})
		}
	}
	return refs
}

// obtain fetches the refs that the mirror does not have yet. It keeps each under a hash of its
// name, since a branch on the server may take the name of a folder of deleted ones.
func (m *mirror) obtain(refs []ref) error {
	unlock, err := m.lock()
	if err != nil {
		return err
	}
	defer unlock()
	// Asking for the type makes git read each object.
	out, err := m.output(m.dir, nil, "for-each-ref", "--format=%(objectname) %(objecttype)")
	if errors.Is(err, errFailed) && m.ctx.Err() == nil {
		out, err = "", m.empty()
	}
	if err != nil {
		return err
	}
	missing := map[string]string{}
	for _, r := range refs {
		missing[r.id] = fmt.Sprintf("+%s:refs/kept/%.16x", r.name, sha256.Sum256([]byte(r.name)))
	}
	for id := range strings.FieldsSeq(out) {
		delete(missing, id)
	}
	if len(missing) == 0 {
		return nil
	}
	_, err = m.output(m.dir, slices.Collect(maps.Values(missing)), "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin", ownName)
	return err
}

// empty starts a damaged mirror again. Its folder stays, for the lock.
func (m *mirror) empty() error {
	fmt.Fprintln(m.messages, "paddock: the mirror of this remote is damaged, and is fetched again")
	entries, err := os.ReadDir(m.dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(m.dir, entry.Name())))
	}
	return errors.Join(err, m.initialise(m.dir))
}

// lock waits for the other runs that fetch into the mirror.
func (m *mirror) lock() (unlock func(), err error) {
	folder, err := os.Open(m.dir)
	if err != nil {
		return nil, err
	}
	for {
		if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return func() { folder.Close() }, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || m.ctx.Err() != nil {
			return nil, errors.Join(err, folder.Close())
		}
		time.Sleep(50 * time.Millisecond)
	}
}
