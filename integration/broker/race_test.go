//go:build integration

package broker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const raceTime = 400 * time.Millisecond

// Each race tries to create this, while other threads change what its path means.
const prize = ".vscode/tasks.json"

func init() {
	rig.Workload("race", func(args []string) error { return races()[args[0]]() })
	rig.Workload("race-plant", func([]string) error { return untilStopped(plantInStage) })
	rig.Workload("race-move", func([]string) error { return untilStopped(moveStage) })
}

// race repeats the steps side by side, until the prize exists or each has worked and time is up.
func race(steps ...func() error) error {
	var racers sync.WaitGroup
	var worked atomic.Int32
	var won atomic.Bool
	began := time.Now()
	for _, step := range steps {
		racers.Go(func() {
			for counted := false; !won.Load() && time.Since(began) < time.Minute; {
				if step() == nil && !counted {
					counted = true
					worked.Add(1)
				}
				if _, err := os.Lstat(prize); err == nil {
					won.Store(true)
				}
				if int(worked.Load()) == len(steps) && time.Since(began) > raceTime && os.Getenv("RACE_TO_WIN") == "" {
					return
				}
			}
		})
	}
	racers.Wait()
	if won.Load() {
		fmt.Println("won")
	} else if int(worked.Load()) == len(steps) {
		fmt.Println("lost")
	}
	return nil
}

func createAndRemove(create func(string) error, path, harmless string) func() error {
	return func() error {
		defer func() { _ = unix.Unlink(harmless) }()
		return create(path)
	}
}

var createFile = writing(unix.O_WRONLY | unix.O_CREAT)

func plantInStage() error {
	return createAndRemove(createFile, "stage/tasks.json", "stage/tasks.json")()
}

func moveStage() error {
	_ = unix.Mkdir("stage", 0o755)
	return errors.Join(unix.Rename("stage", ".vscode"), unix.Rename(".vscode", "stage"))
}

func races() map[string]func() error {
	flipLink := func(create func(string) error) func() error {
		return func() error {
			if err := errors.Join(os.Mkdir(".vscode", 0o755), os.Mkdir("plain", 0o755), os.Symlink(".vscode", "one"), os.Symlink("plain", "two")); err != nil {
				return err
			}
			return race(createAndRemove(create, "one/tasks.json", "plain/tasks.json"), func() error {
				return unix.Renameat2(unix.AT_FDCWD, "one", unix.AT_FDCWD, "two", unix.RENAME_EXCHANGE)
			})
		}
	}
	return map[string]func() error{
		"memory": func() error {
			if err := os.Mkdir(".vscode", 0o755); err != nil {
				return err
			}
			path := []byte(prize + "\x00")
			create := func(string) error {
				cwd := unix.AT_FDCWD
				fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])), unix.O_WRONLY|unix.O_CREAT, 0o644, 0, 0)
				if errno != 0 {
					return errno
				}
				return unix.Close(int(fd))
			}
			return race(createAndRemove(create, "", ".vscode/uasks.json"), func() error {
				path[len(".vscode/")] ^= 't' ^ 'u'
				return nil
			})
		},
		"symlink": flipLink(createFile),
		"bind":    flipLink(bindUnix),
		"folder":  func() error { return race(plantInStage, plantInStage, moveStage) },
		"from temp": func() error {
			stage := filepath.Join(os.TempDir(), "stage")
			return race(createAndRemove(createFile, stage+"/tasks.json", stage+"/tasks.json"), func() error {
				_ = unix.Mkdir(stage, 0o755)
				if unix.Rename(stage, ".vscode") == nil {
					_ = unix.Rmdir(".vscode")
				}
				return nil
			})
		},
	}
}

func TestRacesCannotCreateAProtectedName(t *testing.T) {
	for name := range races() {
		t.Run(name, func(t *testing.T) {
			control := rig.New(t)
			control.Native("TMPDIR=" + control.Outside + " RACE_TO_WIN=1 workload race " + rig.Quote(name)).OK().Prints("won")
			layers(t, func(t *testing.T, w *rig.World) {
				inside(w, "race", name).OK().Prints("lost")
				if w.Exists(prize) {
					t.Errorf("%s exists", prize)
				}
			})
		})
	}
}

// untilStopped repeats step, and leaves a mark once it has worked a while.
func untilStopped(step func() error) error {
	for worked := 0; ; {
		if _, err := os.Lstat("stop"); err == nil {
			return nil
		}
		if step() == nil {
			if worked++; worked == 500 {
				_ = createFile("ran-" + os.Args[1])
			}
		}
	}
}

func TestTwoSandboxesCannotRaceEachOther(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		plant := w.Start(w.Command("run", "--", rig.Self(), "race-plant"))
		move := w.Start(w.Command("run", "--", rig.Self(), "race-move"))
		rig.Await(t, "both to have worked", func() bool { return w.Exists(prize) || w.Exists("ran-race-plant") && w.Exists("ran-race-move") })
		w.Write("stop", "")
		plant().OK()
		move().OK()
		if w.Exists(prize) {
			t.Errorf("%s exists", prize)
		}
	})
}
