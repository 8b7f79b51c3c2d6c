package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// maxSessions bounds the gits that a sandbox can have running outside. Further ones wait.
const maxSessions = 8

// Config is what a Service needs of its run.
type Config struct {
	// Plan gives the plan in force.
	Plan     func() *policy.Plan
	Checkout gitrepo.Checkout
	// Env is the person's.
	Env environ.Env
	// Dir holds the mirrors. No sandbox can read or write it.
	Dir string
	// Fetched is told of what the server has on its tags, and on the branches that no role may push to.
	Fetched func(ids []string) error
	// Ask reports a push that is refused, and calls allow if the person lets it through, now or later.
	// It may wait for that. It returns what the sandbox should be told to do.
	Ask func(ctx context.Context, refusal Refusal, allow func()) (remedy string)
}

// Service is the launcher's side, for one run. It is safe for concurrent use.
type Service struct {
	Config
	program string
	remotes map[string]remote
	slots   chan struct{}
	// allowed has the updates that the person has let through, and that have not been made yet.
	allowed sync.Map
}

// Open notes the project's remotes, and how the person's git would reach them. It contacts none.
func Open(ctx context.Context, cfg Config) (_ *Service, err error) {
	s := &Service{Config: cfg, slots: make(chan struct{}, maxSessions)}
	if s.program, err = gitread.Find(cfg.Env, s.writable); err != nil {
		return nil, err
	}
	// Listing runs nothing, and git's config is protected.
	listing, err := command(ctx, s.program, cfg.Checkout.GitDir, s.hostEnv(), "config", "--list", "-z").Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git cannot read its config: %s", printable.Text(strings.TrimSpace(string(failure.Stderr))))
	}
	s.remotes = remotesOf(parseSettings(string(listing)), cfg.Checkout.WorkTree)
	maps.DeleteFunc(s.remotes, func(_ string, r remote) bool { return s.inReach(r) })
	return s, err
}

func (s *Service) writable(path string) bool { return gitread.Writable(s.Plan(), path) }

func (s *Service) hostEnv() environ.Env { return hostEnv(s.Env, s.writable) }

func (s *Service) inReach(r remote) bool {
	return slices.ContainsFunc(append([]endpoint{r.fetch}, r.push...), func(e endpoint) bool { return e.inReach(s.Plan().Home, s.writable) })
}

func (s *Service) objectFormat() string {
	if s.Checkout.SHA256 {
		return "sha256"
	}
	return "sha1"
}

// InsideConfig returns two files for git inside. The first is to be included everywhere. It includes the second,
// which must be at the given path, only in the project's own repository: a clone has an `origin` too.
// The remotes keep their URLs, from which tools such as gh learn where the project is.
func (s *Service) InsideConfig(secondPath string) (first, second string) {
	quote := func(text string) string { return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"` }
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?").Replace(s.Checkout.CommonDir)
	for _, pattern := range []string{literal, literal + "/worktrees/*"} {
		first += fmt.Sprintf("[includeIf %s]\n\tpath = %s\n", quote("gitdir:"+pattern), quote(secondPath))
	}
	for _, name := range slices.Sorted(maps.Keys(s.remotes)) {
		second += fmt.Sprintf("[remote %s]\n\tvcs = %s\n", quote(name), scheme)
	}
	return first, second + "[protocol " + quote(scheme) + "]\n\tallow = always\n"
}

// session is one connection of git's.
type session struct {
	*Service
	ctx context.Context
	// name is the remote's.
	name           string
	in             *bufio.Reader
	data, messages io.Writer
}

// Serve plays the server for one fetch or push, and closes conn. All its arguments come from the sandbox.
func (s *Service) Serve(ctx context.Context, conn *net.UnixConn, name, service string) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A push is still under way when git has no more to write, and a fetch is not.
	over := int16(unix.POLLHUP)
	if service == fetchService {
		over = unix.POLLRDHUP
	}
	go cancelOn(ctx, conn, over, cancel)
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return
	}
	mu := new(sync.Mutex)
	c := &session{Service: s, ctx: ctx, name: name, in: bufio.NewReaderSize(conn, maxPacket), data: band{mu, conn, dataBand}, messages: band{mu, conn, messageBand}}
	var err error
	switch r, known := s.remotes[name]; {
	case !known || s.inReach(r):
		err = fmt.Errorf("%.200q is not among the remotes that the project had at launch", name)
	case service == fetchService:
		err = c.serveFetch(r.fetch)
	case service == pushService:
		err = c.servePush(r.push)
	default:
		err = fmt.Errorf("only fetch and push reach a remote, not %.200q", service)
	}
	if err != nil {
		_, _ = io.WriteString(band{mu, conn, failureBand}, err.Error())
	}
	_, _ = io.WriteString(conn, flush)
}

// cancelOn ends the person's git when the sandbox's has gone, although nothing reads from conn meanwhile.
func cancelOn(ctx context.Context, conn *net.UnixConn, event int16, cancel func()) {
	// A git that has sent all it had to gets time to exit by itself.
	const grace = 2 * time.Second
	raw, err := conn.SyscallConn()
	for ready := 0; err == nil && ctx.Err() == nil; {
		if ready > 0 {
			time.AfterFunc(grace, cancel)
			return
		}
		err = raw.Control(func(fd uintptr) { ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, 20) })
	}
}
