//go:build integration

package broker_test

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// ignoreCase moves the project to an NTFS image. As under WSL, the kernel does not know that its server ignores case.
func ignoreCase(t *testing.T, w *rig.World) {
	image, id := filepath.Join(w.Outside, "image"), strconv.Itoa(w.UID)
	w.Native("truncate -s 16M " + image + " && mkntfs -qQF " + image).OK()
	w.Project = filepath.Join(w.Home, "drive")
	w.Mkdir(w.Project)
	w.Write(w.Project+"/unmounted", "")
	server := exec.Command(rig.Need(t, "lowntfs-3g"), "-o", "no_detach,ignore_case,allow_other,uid="+id+",gid="+id, image, w.Project)
	server.Env, server.SysProcAttr = w.Env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Unmount(w.Project, syscall.MNT_DETACH)
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	rig.Await(t, "the image is mounted", func() bool { return !w.Exists("unmounted") })
}

func TestRulesHoldWhereCaseIsIgnored(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		ignoreCase(t, w)
		w.Native("mkdir src && touch a.lock src/k.keep && echo hunter2 > .env").OK()
		w.Git()
		w.Policy("write.deny = ['*.lock', 'absent']\ndelete.deny = ['src/*.keep']")
		run(w, `for name in A.LOCK ABSENT PACKAGE.JSON .GIT/hooks/pre-commit .mcp.json. PACKAG~1.JSO; do refused "env echo x >> $name"; done
			refused "rm SRC/K.KEEP"; echo x > Notes; git add -A; git commit -qm notes; git init -q sub; mv sub/.git sub/moved; mv sub/moved sub/.GIT`).Says("new repository")
		if w.Read("a.lock") != "" || w.Exists("absent") || w.Exists("package.json") || !w.Exists("src/k.keep") || w.Read("notes") != "x\n" {
			t.Error("a rule did not hold")
		}
		w.Policy("")
		w.Sh("echo x >> A.LOCK && echo x > ABSENT && rm SRC/K.KEEP && cat a.lock absent .ENV && test ! -e src/k.keep").OK().Prints("x\nx\nhunter2")
		w.Policy("read.deny = ['.env']")
		w.Sh("echo ran; cat .ENV").Exits(125).Says("cannot be enforced").Hides("ran\n", "hunter2")
	})
}

func TestPaddocksOwnFoldersHaveNoOtherSpelling(t *testing.T) {
	w := rig.New(t)
	elsewhere := w.Project
	ignoreCase(t, w)
	drive := w.Project
	w.Native("mkdir config project").OK()
	w.Env = append(w.Env, "XDG_CONFIG_HOME="+drive+"/config")
	w.Write(w.Outside+"/p.toml", "write.allow = ['~/drive/config']")
	const plant = `mkdir $0/x; echo "posture = 'allow'" > $0/x/policy.toml; mv $0/x $0/PADDOCK || rm -r $0/x; ls $0; echo ran`
	for _, w.Project = range []string{drive + "/project", elsewhere} {
		result := w.Paddock("run", "--policy", w.Outside+"/p.toml", "--", "sh", "-c", plant, drive+"/config")
		if w.Exists(drive + "/config/paddock/policy.toml") {
			t.Fatal("the sandbox wrote the user's policy")
		}
		result.OK().Prints("ran").Says("paddock's own files")
	}
	w.Native("sh -c " + rig.Quote(plant) + " " + drive + "/config; cat " + drive + "/config/paddock/policy.toml").OK().Prints("posture")
}

func TestNamesThatDifferInCaseAreNotTakenForAFileSystemThatIgnoresIt(t *testing.T) {
	w := rig.New(t)
	w.Native("touch makefile MAKEFILE").OK()
	w.Policy("write.deny = ['build']")
	run(w, `refused "mkdir build"; mkdir BUILD; touch A~1`)
}
