//go:build integration

package undo

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

var seeds = flag.Int("seeds", 6, "how many seeds each random test plays")

func init() {
	// scramble SEED COUNT [git] makes random changes among a few names, so that they meet. Many fail.
	rig.Workload("scramble", func(args []string) error {
		seed, _ := strconv.ParseUint(args[0], 10, 64)
		count, _ := strconv.Atoi(args[1])
		random := rand.New(rand.NewPCG(seed, 1))
		for range count {
			if len(args) > 2 && random.IntN(20) == 0 {
				_ = exec.Command("git", strings.Fields(gitActs[random.IntN(len(gitActs))])...).Run()
			} else {
				fileActs[random.IntN(len(fileActs))](random, randomPath(random), randomPath(random))
			}
		}
		return nil
	})
}

func randomPath(random *rand.Rand) string {
	names := make([]string, 1+random.IntN(3))
	for i := range names {
		names[i] = string(rune('a' + random.IntN(4)))
	}
	return strings.Join(names, "/")
}

var gitActs = []string{
	"add -A -- . :!mine", "add -A -- . :!mine", "commit -qm work", "commit -q --amend -m amended", "reset -q --hard", "reset -q --hard HEAD~", "clean -qfdx -e mine",
	"stash -q", "stash pop -q", "checkout -q -B side", "checkout -qf main", "branch -qD side", "tag -f mark", "pack-refs --all", "gc -q --prune=now",
}

func writing(flags int) func(*rand.Rand, string, string) {
	return func(random *rand.Rand, path, _ string) {
		if fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_NONBLOCK|flags, 0o644); err == nil {
			_, _ = unix.Write(fd, bytes.Repeat(fmt.Appendf(nil, "%08x\n", random.Uint32()), []int{0, 1, 1, 1, 1, 1, 1, 500, 500, 130_000}[random.IntN(10)]))
			unix.Close(fd)
		}
	}
}

var fileActs = []func(random *rand.Rand, path, other string){
	writing(unix.O_TRUNC), writing(unix.O_TRUNC), writing(unix.O_APPEND), writing(0), writing(unix.O_EXCL),
	func(_ *rand.Rand, path, _ string) { _ = os.MkdirAll(filepath.Dir(path), 0o755) },
	func(_ *rand.Rand, path, _ string) { _ = os.MkdirAll(path, 0o750) },
	func(_ *rand.Rand, path, _ string) { _ = os.Remove(path) },
	func(_ *rand.Rand, path, _ string) { _ = os.RemoveAll(path) },
	func(_ *rand.Rand, path, other string) { _ = unix.Rename(path, other) },
	func(_ *rand.Rand, path, other string) { _ = unix.Rename(path, other) },
	func(_ *rand.Rand, path, other string) {
		_ = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE)
	},
	func(_ *rand.Rand, path, other string) { _ = os.Link(path, other) },
	func(_ *rand.Rand, path, other string) { _ = os.Symlink(other, path) },
	func(random *rand.Rand, path, _ string) {
		_ = os.Chmod(path, []fs.FileMode{0o700, 0o755, 0o775, 0o500}[random.IntN(4)])
	},
	func(random *rand.Rand, path, _ string) { _ = os.Truncate(path, random.Int64N(20)) },
	func(random *rand.Rand, path, _ string) {
		_ = os.Chtimes(path, time.Time{}, time.Unix(random.Int64N(1e9), 0))
	},
	func(_ *rand.Rand, path, other string) { _ = unix.Setxattr(path, "user.note", []byte(other), 0) },
	func(random *rand.Rand, path, other string) { // as an editor saves
		writing(unix.O_TRUNC)(random, path+"~", other)
		_ = unix.Rename(path+"~", path)
	},
}

// eachSeed gives each seed a repository of random files, with namespaces for the even ones.
func eachSeed(t *testing.T, test func(t *testing.T, w *rig.World, random *rand.Rand)) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			w, random := rig.New(t), rand.New(rand.NewPCG(uint64(seed), 2))
			if seed%2 == 1 {
				w.Without = append(w.Without, rig.Namespaces)
			}
			w.Native(fmt.Sprintf(`set -e; git init -q; git config gc.auto 0; workload scramble %d 150; git add -A; git commit -q --allow-empty -m first
				workload scramble %d 40; mkdir mine`, random.Uint32(), random.Uint32())).OK()
			test(t, w, random)
		})
	}
}

func scramble(random *rand.Rand, count int) string {
	return fmt.Sprintf("workload scramble %d %d git", random.Uint32(), count)
}

// personWorks adds to a file of the person's own, and notes in each tree that this is to stay.
func personWorks(w *rig.World, random *rand.Rand, trees ...tree) {
	name := fmt.Sprintf("mine/%d", random.IntN(3))
	w.Native("date +%N >> " + name).OK()
	for _, t := range trees {
		t[name] = snapshotOf(w, w.Path("mine"))[filepath.Base(name)]
	}
}

// awaitGone waits until nothing of the world's runs any more.
func awaitGone(w *rig.World) {
	w.TB.Helper()
	rig.Await(w.TB, "every process to end", func() bool { return len(processes(w)) == 0 })
}

// killedUndo starts an undo, and kills it at a random moment.
func killedUndo(w *rig.World, random *rand.Rand, args ...string) {
	cmd := w.Command(append([]string{"undo"}, args...)...)
	wait := w.Start(cmd)
	time.Sleep(time.Duration(random.IntN(60_000)) * time.Microsecond)
	_ = cmd.Process.Signal([]syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT}[random.IntN(3)])
	wait()
}

func TestRandomRunsAreUndone(t *testing.T) {
	eachSeed(t, func(_ *testing.T, w *rig.World, random *rand.Rand) {
		trees := []tree{snapshot(w)}
		s := openShell(w, "box")
		for range 3 {
			s.do(scramble(random, 80))
			personWorks(w, random, trees...)
			w.Paddock("checkpoint").OK()
			trees = append(trees, snapshot(w))
		}
		s.do(scramble(random, 40))
		if random.IntN(2) == 0 {
			to := 1 + random.IntN(3)
			w.Paddock("undo", "--to", strconv.Itoa(to)).OK()
			trees[to].isBack(w)
		}
		if victim := random.IntN(4); victim == 0 {
			s.do(scramble(random, 40))
		} else {
			pid := []int{s.launcher, -s.launcher, named(w, "paddock-init")}[victim-1]
			s.send(scramble(random, 2000))
			time.Sleep(time.Duration(random.IntN(100_000)) * time.Microsecond)
			rig.Must(w.TB, syscall.Kill(pid, syscall.SIGKILL))
		}
		s.end()
		awaitGone(w)
		personWorks(w, random, trees...)
		w.Paddock("diff").OK().Hides("mine/")

		for _, to := range []int{1 + random.IntN(3), 1 + random.IntN(3), 0} {
			killedUndo(w, random, "--run", "box", "--to", strconv.Itoa(to))
			w.Paddock("undo", "--run", "box", "--to", strconv.Itoa(to)).OK()
			trees[to].isBack(w)
		}
		w.Native("git fsck --strict").OK()
	})
}

// The person edits the very files that the run works on, during it and after it.
func TestRandomUndoLosesNothingOfThePersons(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *rig.World, random *rand.Rand) {
		edit := func(mark string) (marks []string) {
			files := strings.Fields(w.Native("find . -name .git -prune -o -type f -links 1 -writable -print | sort").Stdout)
			random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
			for i, file := range files[:min(len(files), 3)] {
				marks = append(marks, fmt.Sprint(mark, i))
				w.Native("echo " + marks[i] + " >> " + file).OK()
			}
			return marks
		}
		s := openShell(w, "box")
		s.do(scramble(random, 60))
		during := edit("DURING")
		s.do(scramble(random, 60))
		s.end()
		after := edit("AFTER")
		edited := snapshot(w)

		result := w.Paddock("undo", "--run", "box")
		if result.Code > 1 || (result.Code == 1) != strings.Contains(result.Stdout, "left as it is") {
			t.Fatal(result)
		}
		found := strings.Fields(w.Native(`grep -rhoaE --exclude-dir .git '(DURING|AFTER)[0-9]' .`).Stdout)
		for _, mark := range slices.Concat(during, after) {
			// Where two of the person's versions want one name, the later stays and undo says so.
			if !slices.Contains(found, mark) && (result.Code == 0 || slices.Contains(after, mark)) {
				t.Errorf("%s is gone: %v", mark, result)
			}
		}
		w.Native("git fsck --strict").OK()
		if strings.HasPrefix(result.Stdout, "took back") {
			w.Paddock("undo", "--to", "1").OK()
		}
		edited.isBack(w)
	})
}
