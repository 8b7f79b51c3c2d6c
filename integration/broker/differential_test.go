//go:build integration

package broker_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() { rig.Workload("play", play) }

func TestProgramsCannotTell(t *testing.T) {
	test := func(t *testing.T, w *rig.World) {
		t.Parallel()
		for seed := range 3 {
			native := w.Native(fmt.Sprintf("cd %s && workload play %d", w.Outside, seed)).OK().Prints("<nil>")
			sameLines(t, native.Stdout, inside(w, "play", strconv.Itoa(seed)).OK().Stdout)
		}
	}
	layers(t, test)
	t.Run("tmp", func(t *testing.T) { rig.Modes(t, test, rig.UnderTmp) })
}

// play has threads make random calls under a hail of signals, and prints the results and the trees.
func play(args []string) error {
	const threads, games, moves = 6, 2, 150
	seed, err := strconv.ParseUint(args[0], 10, 64)
	if err != nil {
		return err
	}
	unix.Umask([]int{0o022, 0o077, 0o002}[seed%3])
	logs, errs := make([]strings.Builder, threads), make([]error, threads)
	var players sync.WaitGroup
	for i := range threads {
		players.Go(func() {
			runtime.LockOSThread()
			defer hail(unix.Gettid())()
			for game := range games {
				root, _ := filepath.Abs(fmt.Sprintf("game-%d-%d-%d", seed, i, game))
				p := player{Rand: rand.New(rand.NewPCG(seed, uint64(i*games+game))), root: root}
				errs[i] = errors.Join(errs[i], p.game(&logs[i], moves))
			}
		})
	}
	players.Wait()
	for i := range logs {
		fmt.Print(logs[i].String())
	}
	return errors.Join(errs...)
}

// hail signals a thread until stop is called.
func hail(tid int) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
				_ = unix.Tgkill(os.Getpid(), tid, unix.SIGURG)
			}
		}
	}()
	return func() { close(done) }
}

type player struct {
	*rand.Rand
	root string
	// dirs[0] is the root. The others may be moved or removed while open.
	dirs [2]int
	file int
}

func pick[T any](p *player, from ...T) T { return from[p.IntN(len(from))] }

func (p *player) game(log *strings.Builder, moves int) error {
	if err := os.MkdirAll(p.root+"/a", 0o755); err != nil {
		return err
	}
	p.dirs[0], _ = unix.Open(p.root, unix.O_RDONLY, 0)
	p.dirs[1], _ = unix.Open(p.root+"/a", unix.O_PATH, 0)
	p.file = -1
	for range moves {
		at, path := p.place()
		move := fmt.Sprintln(path, p.move(at, path))
		log.WriteString(strings.NewReplacer(p.root, "ROOT", fdPath(p.dirs[0]), "FD").Replace(move))
	}
	tree, err := describeTree(p.root)
	log.WriteString(tree)
	return err
}

// name is a relative path that cannot lead out of the folder it starts in.
func (p *player) name() string {
	name := func() string { return pick(p, "a", "a", "b", "b", "c", "d (deleted)") }
	switch p.IntN(20) {
	case 0:
		return name() + pick(p, "/", "/.", "//")
	case 1:
		return name() + "/../" + name()
	case 2:
		return pick(p, strings.Repeat("x", 256), "./"+name(), name()+"/"+name()+"/"+name())
	case 3, 4, 5, 6:
		return name() + "/" + name()
	}
	return name()
}

func (p *player) place() (at int, path string) {
	switch p.IntN(8) {
	case 0:
		return unix.AT_FDCWD, p.root + "/" + p.name()
	case 1:
		return unix.AT_FDCWD, filepath.Base(p.root) + "/" + p.name()
	case 2:
		return unix.AT_FDCWD, fdPath(p.dirs[0]) + "/" + p.name()
	case 3:
		return p.dirs[1], p.name()
	}
	return p.dirs[0], p.name()
}

// mode leaves the owner able to list a folder, without which the broker refuses to move it.
func (p *player) mode() uint32 { return pick[uint32](p, 0o777, 0o777, 0o755, 0o700, 0o1777, 0o555) }

func (p *player) move(at int, path string) string {
	say := func(parts ...any) string { return strings.TrimSpace(fmt.Sprintln(parts...)) }
	follow := pick(p, 0, unix.AT_SYMLINK_NOFOLLOW)
	switch p.IntN(20) {
	case 0, 1, 2, 3, 4:
		return p.open(at, path)
	case 5, 6:
		return say("mkdir", unix.Mkdirat(at, path, p.mode()))
	case 7, 8:
		flags := pick(p, 0, 0, unix.AT_REMOVEDIR)
		return say("unlink", flags, unix.Unlinkat(at, path, flags))
	case 9, 10, 11:
		toAt, to := p.place()
		flags := pick[uint](p, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
		return say("rename", to, flags, unix.Renameat2(at, path, toAt, to, flags))
	case 12:
		target := pick(p, "", p.root+"/") + p.name()
		return say("symlink", target, unix.Symlinkat(target, at, path))
	case 13:
		fromAt, from := p.place()
		flags := pick(p, 0, unix.AT_SYMLINK_FOLLOW)
		return say("link", from, flags, unix.Linkat(fromAt, from, at, path, flags))
	case 14:
		return say("chmod", unix.Fchmodat(at, path, p.mode(), 0), "chown", unix.Fchownat(at, path, -1, os.Getgid(), follow))
	case 15:
		when := unix.Timespec{Sec: p.Int64N(1000), Nsec: pick[int64](p, 0, 5, unix.UTIME_OMIT)}
		return say("utimens", follow, unix.UtimesNanoAt(at, path, []unix.Timespec{when, when}, follow))
	case 16:
		path = p.root + "/" + p.name()
		return say("truncate", path, unix.Truncate(path, p.Int64N(4)), unix.Lsetxattr(path, "user.test", []byte("v"), p.IntN(3)),
			unix.Removexattr(p.root+"/"+p.name(), "user.test"))
	case 17:
		if p.IntN(3) == 0 {
			return say("bind", bindUnix(filepath.Base(p.root)+"/"+p.name()))
		}
		return say("mknod", unix.Mknodat(at, path, pick[uint32](p, unix.S_IFIFO, unix.S_IFREG)|p.mode(), 0))
	case 18:
		return say("held", unix.Fchmod(p.file, p.mode()), unix.Fchown(p.file, -1, -1), unix.Fsetxattr(p.file, "user.test", []byte("f"), 0),
			closing(unix.Open(fdPath(p.file), unix.O_RDWR|unix.O_NONBLOCK, 0)))
	default:
		return say("link held", unix.Linkat(unix.AT_FDCWD, fdPath(p.file), at, path, unix.AT_SYMLINK_FOLLOW))
	}
}

func (p *player) open(at int, path string) string {
	flags := pick(p, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR) | pick(p, 0, unix.O_CREAT, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL) |
		pick(p, 0, 0, unix.O_TRUNC, unix.O_APPEND) | pick(p, 0, unix.O_CLOEXEC) | pick(p, 0, 0, 0, unix.O_NOFOLLOW) | unix.O_NONBLOCK
	if p.IntN(12) == 0 {
		flags = unix.O_TMPFILE | pick(p, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR|unix.O_EXCL)
	}
	fd, err := unix.Openat(at, path, flags, p.mode())
	if err != nil {
		return fmt.Sprintf("open %#o %v", flags, err)
	}
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	descriptor, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		_, err = unix.Write(fd, []byte{byte('a' + p.IntN(26))})
		fd, p.file = p.file, fd
	}
	unix.Close(fd)
	return fmt.Sprintf("open %#o: mode %o, flags %#o %d, write %v", flags, st.Mode, status, descriptor, err)
}
