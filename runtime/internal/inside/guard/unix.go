package guard

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/notify"
)

// unixGuard lets the sandbox connect to socket files that it bound itself or
// that the policy names, and gives it abstract names of its own.
type unixGuard struct {
	Config
	bindPath notify.Handler // the broker's
	prefix   string         // of the sandbox's abstract names
	allowed  []string
	own      recent[fileID, struct{}]
}

// fileID includes the time of birth because inode numbers are reused.
type fileID struct {
	major, minor uint32
	inode        uint64
	born         unix.StatxTimestamp
}

// socketFile is an O_PATH handle to a socket in the file system.
type socketFile struct {
	fd   int
	id   fileID
	path string // real
}

func newUnixGuard(c Config, bindPath notify.Handler) *unixGuard {
	g := &unixGuard{Config: c, bindPath: bindPath, prefix: fmt.Sprintf("\x00paddock-%016x/", rand.Uint64())}
	// Links are followed once, before the sandbox can change them.
	for _, path := range c.UnixPaths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		g.allowed = append(g.allowed, path)
	}
	return g
}

func (g *unixGuard) bind(c *notify.Call, s socket, a sockaddr) error {
	name, err := a.unixName()
	switch {
	case err != nil:
		return err
	case g.OwnNetwork && (name == "" || isAbstract(name)):
		return s.bind(a)
	case name == "": // asks for any free abstract name
		return s.bind(unixSockaddr(g.prefix + strconv.FormatUint(rand.Uint64(), 16)))
	case isAbstract(name):
		return s.bind(unixSockaddr(privateName(g.prefix, name)))
	case g.bindPath == nil:
		return unix.EACCES
	}
	const clockSlack = time.Second
	earliest := time.Now().Add(-clockSlack).Unix()
	if errno := c.Delegate(g.bindPath, c.Int(0), s.fd, c.Args[1], a).Errno(); errno != 0 {
		return errno
	}
	// The path may lead elsewhere by now. Only a new socket, in a place where
	// the sandbox may write, is taken for the one just made.
	file, err := openSocketFile(c, g.redirected(c, name), unix.O_NOFOLLOW)
	if err != nil {
		return nil
	}
	defer unix.Close(file.fd)
	if born := file.id.born.Sec; g.writable(file) && (born == 0 || born >= earliest) {
		g.own.put(file.id, struct{}{})
	}
	return nil
}

// redirected is the private path that a name such as /tmp/s stands for, or the name itself.
func (g *unixGuard) redirected(c *notify.Call, name string) string {
	if g.Redirects == nil {
		return name
	}
	absolute := name
	if !filepath.IsAbs(name) {
		dir, _ := c.ReadlinkProc("cwd")
		absolute = dir + "/" + name
	}
	if to, moved := g.Redirects.Apply(absolute); moved {
		return to
	}
	return name
}

func (g *unixGuard) writable(file socketFile) bool {
	return g.Plan().Check(policy.Write, file.path).Permits()
}

func (g *unixGuard) connect(c *notify.Call, s socket, a sockaddr) error {
	name, err := a.unixName()
	switch {
	case err != nil || name == "":
		return unix.EINVAL
	case isAbstract(name) && g.OwnNetwork:
		return s.connect(c, a)
	case isAbstract(name):
		return s.connect(c, unixSockaddr(privateName(g.prefix, name)))
	}
	file, err := openSocketFile(c, g.redirected(c, name), 0)
	if err != nil {
		return err
	}
	defer unix.Close(file.fd)
	if _, own := g.own.get(file.id); own && g.writable(file) || slices.Contains(g.allowed, file.path) {
		return s.connect(c, unixSockaddr(ownDescriptorPath(file.fd)))
	}
	if !triedByLibc(file.path) {
		g.Denied("socket", file.path, refusal("no rule", "to allow it: network.sockets = ["+strconv.Quote(file.path)+"]"))
	}
	// A server that finds the socket of an earlier run expects this, and replaces it.
	return unix.ECONNREFUSED
}

// triedByLibc names the sockets that any look-up of a user or host tries
// before it falls back to files. Logging them would bury the denials that matter.
func triedByLibc(path string) bool {
	return strings.HasSuffix(path, "/nscd/socket") || strings.HasPrefix(path, "/run/systemd/userdb/")
}

func ownDescriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// openSocketFile resolves path as the caller would.
func openSocketFile(c *notify.Call, path string, flags int) (socketFile, error) {
	// Programs use these to get round the length limit of an address.
	for _, self := range [...][2]string{{"/proc/self/", "/"}, {"/proc/thread-self/", "/"}, {"/dev/fd/", "/fd/"}} {
		if rest, found := strings.CutPrefix(path, self[0]); found {
			path = procPath(c.Pid) + self[1] + rest
		}
	}
	if !filepath.IsAbs(path) {
		path = procPath(c.Pid) + "/cwd/" + path
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return socketFile{}, err
	}
	file, err := identify(fd)
	if err != nil {
		unix.Close(fd)
	}
	return file, err
}

func identify(fd int) (socketFile, error) {
	var stat unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &stat); err != nil {
		return socketFile{}, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return socketFile{}, unix.ECONNREFUSED
	}
	path, err := os.Readlink(ownDescriptorPath(fd))
	return socketFile{fd, fileID{stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Btime}, path}, err
}
