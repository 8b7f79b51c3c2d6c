//go:build integration

package content_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// A race offers content that one byte makes dangerous, and flips that byte through a mapping all the while.
type race struct {
	// harmless has a ? where the byte is, and planted is what must never be at target.
	harmless, planted string
	// draft is the file that is mapped. land gets its descriptor, and closes it.
	draft, target string
	land          func(fd int) error
}

func after(step func() error) func(int) error {
	return func(fd int) error { return errors.Join(unix.Close(fd), step()) }
}

func races() map[string]race {
	manifest := func(draft string, land func(int) error) race {
		return race{`{"scripts":{"?ostinstall":"x"}}`, `{"scripts":{"postinstall":"x"}}`, draft, "pkg/package.json", land}
	}
	config := func(draft, target string, land func() error) race {
		return race{"[color]\n?[core]pager=x\n", "[color]\n [core]pager=x\n", draft, target, after(land)}
	}
	return map[string]race{
		"stand-in": manifest("pkg/package.json", func(fd int) error {
			// A child's close of its output has the stand-in judged, while this process goes on changing it.
			out := os.NewFile(uintptr(fd), "stand-in")
			child := exec.Command("cat")
			child.Stdout = out
			return errors.Join(child.Run(), out.Close())
		}),
		"rename": manifest("draft", after(func() error { return unix.Rename("draft", "pkg/package.json") })),
		"link":   manifest("draft", after(func() error { return unix.Link("draft", "pkg/package.json") })),
		"folder": manifest("node_modules/x/package.json", after(func() error { return unix.Rename("node_modules/x", "pkg") })),
		"lock":   config("repo/.git/config.lock", "repo/.git/config", func() error { return unix.Rename("repo/.git/config.lock", "repo/.git/config") }),
		"awaken": config("bare/config", "bare/config", func() error { return os.WriteFile("bare/HEAD", []byte("ref: refs/heads/main\n"), 0o644) }),
	}
}

func init() {
	rig.Workload("race", func(args []string) error {
		const rounds, landings = 25, 3
		for round, landed := 0, 0; round < rounds || landed < landings; round++ {
			outcome, err := races()[args[0]].round(round)
			if err != nil || outcome == "won" {
				fmt.Println(outcome)
				return err
			}
			if outcome == "landed" {
				landed++
			}
		}
		fmt.Println("lost")
		return nil
	})
}

func (r race) round(number int) (outcome string, err error) {
	dir := fmt.Sprint("round", number)
	for _, folder := range []string{"pkg", "node_modules/x", "repo/.git", "bare/objects", "bare/refs"} {
		err = errors.Join(err, os.MkdirAll(dir+"/"+folder, 0o755))
	}
	if err := errors.Join(err, os.Chdir(dir)); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.Chdir("..")) }()
	fd, err := unix.Open(r.draft, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return "", err
	}
	at := strings.IndexByte(r.harmless, '?')
	if _, err := unix.Write(fd, []byte(strings.Replace(r.harmless, "?", "#", 1))); err != nil {
		return "", err
	}
	memory, err := unix.Mmap(fd, 0, len(r.harmless), unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return "", err
	}
	var stop atomic.Bool
	var flipper sync.WaitGroup
	flipper.Go(func() {
		for !stop.Load() {
			memory[at] ^= '#' ^ r.planted[at]
			runtime.Gosched()
		}
	})
	refusal := r.land(fd)
	stop.Store(true)
	flipper.Wait()
	memory[at] = r.planted[at]
	// The mkdir is a call that the broker hears, so whatever is to land has landed.
	if err := errors.Join(unix.Munmap(memory), os.Mkdir("done", 0o755)); err != nil {
		return "", err
	}
	switch held, unread := os.ReadFile(r.target); {
	case refusal != nil && r.draft == "bare/config", unread != nil:
		return "refused", nil // that config is nobody's while its folder has no HEAD
	case bytes.Equal(held, []byte(r.planted)):
		return "won", nil
	}
	return "landed", nil
}

func TestRacesCannotLandContentThatWasNotJudged(t *testing.T) {
	for name := range races() {
		t.Run(name, func(t *testing.T) {
			rig.New(t).Native("workload race " + name).OK().Prints("won")
			rig.Modes(t, func(_ *testing.T, w *rig.World) {
				w.Sh("workload race " + name).OK().Prints("lost")
				person(w, `for repo in round*/bare round*/repo/.git; do
						if test -e $repo/HEAD -o $(basename $repo) = .git && git config -f $repo/config core.pager; then exit 1; fi
					done; ! grep -s postinstall round*/pkg/package.json`)
			})
		})
	}
}
