//go:build integration

package undo

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// smallDisk moves a folder of the world to a file system of its own. The function leaves that so many bytes free.
func smallDisk(w *rig.World, folder string) (leave func(bytes int64)) {
	w.Mkdir(folder)
	folder = w.Path(folder)
	w.Native("cp -a " + folder + " " + w.Outside + "/moving").OK()
	rig.Must(w.TB, unix.Mount("tmpfs", folder, "tmpfs", 0, "size=256m"))
	w.TB.Cleanup(func() { _ = unix.Unmount(folder, unix.MNT_DETACH) })
	rig.Must(w.TB, os.Chown(folder, w.UID, w.UID))
	back := w.Program("cp", "-a", w.Outside+"/moving/.", folder)
	back.Dir = "/"
	w.Run(back).OK()
	return func(bytes int64) {
		var disk unix.Statfs_t
		rig.Must(w.TB, unix.Statfs(folder, &disk))
		used := int64(disk.Blocks-disk.Bfree) * disk.Bsize
		rig.Must(w.TB, unix.Mount("", folder, "", unix.MS_REMOUNT, "size="+itoa(used+bytes)))
	}
}

const plenty = 256 << 20

func TestAChangeThatCannotBeRecordedFails(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		atWork(w).Write("large", strings.Repeat("precious\n", 5000))
		before, leave := snapshot(w), smallDisk(w, "~/.local/state")
		s := openShell(w, "box")
		leave(0)
		s.do("! rm large && ! cp notes large && ! mv notes large && ! touch new && ! chmod 0 .env")
		before.isBack(w)
		leave(plenty)
		s.do("rm large")
		leave(0)
		s.end().OK().Says("No space left on device", "1 file changed")
		leave(0)
		w.Sh("rm notes").Exits(125).Says("no space left on device")
		w.Paddock("plan").Exits(125).Says("no space left on device")
		w.Paddock("diff").OK().Prints("-precious")
		leave(plenty)
		w.Paddock("undo").OK()
		before.isBack(w)
	})
}

// The disk fills at a random point of a run and of its undo. It holds the journal, or the project too.
func TestRandomFullDisksLoseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *rig.World, random *rand.Rand) {
		leave := smallDisk(w, []string{"~/.local/state", w.Home}[random.IntN(2)])
		before := snapshot(w)
		s := openShell(w, "box")
		s.do(scramble(random, 40) + "; " + forge)
		leave(random.Int64N(40 << 10))
		s.do("workload scramble " + itoa(random.Int64N(1000)) + " 200")
		if result := s.end(); result.Code != gateFailed {
			t.Fatalf("the verdict is lost: %v", result)
		}
		leave(random.Int64N(20 << 10))
		if result := w.Paddock("undo", "--run", "box"); result.Code != 0 {
			result.Exits(125).Says("no space left on device")
		}
		leave(plenty)
		w.Paddock("undo", "--run", "box").OK()
		before.isBack(w)
		awaitGone(w)
	})
}
