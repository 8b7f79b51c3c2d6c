package gate

import (
	"bufio"
	"compress/zlib"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	maxPlanBytes   = 16 << 20
	maxObjectBytes = 16 << 30
)

// inspectFolder looks for what else in a git folder would reach outside the sandbox later.
func (a *audit) inspectFolder(c *checkout) {
	if c.gone {
		return
	}
	if head := gitread.Head(c.GitDir); a.writes.MayHaveWritten(c.GitDir+"/HEAD") && !gitread.IsObjectID(head) && !strings.HasPrefix(head, gitread.SymbolicPrefix+"refs/") {
		a.found.violation(c.GitDir+"/HEAD", "git folder", "damaged, so git would look for a repository elsewhere")
	}
	if a.wrote(c, "info/grafts") {
		a.found.violation(c.GitDir+"/info/grafts", "git folder", "grafts make git show a history other than the real one")
	}
	for _, name := range gitread.Plans {
		path := filepath.Join(c.GitDir, name)
		if !a.wrote(c, name) {
			continue
		}
		if content, err := gitrepo.ReadRegular(path, maxPlanBytes); err != nil || runsCommands(name, string(content)) {
			a.found.notice(path, "git folder", "an unfinished rebase or cherry-pick would run commands from here if continued; read it first, or abort")
		}
	}
	a.reportLinks(c)
}

// wrote reports whether a file in a git folder exists, and the run may have changed it.
func (a *audit) wrote(c *checkout, name string) bool {
	path := filepath.Join(c.GitDir, name)
	return gitread.Exists(path) && (c.before == nil || c.before.Touched(name)) && a.writes.MayHaveWritten(abspath.Real(path))
}

func runsCommands(name, content string) bool {
	for line := range strings.Lines(content) {
		words := strings.Fields(strings.ToLower(line))
		if len(words) > 0 && (words[0] == "x" || words[0] == "exec" || strings.Contains(words[0], "strategy") ||
			name == "rebase-merge/strategy" && words[0] != "ort" && words[0] != "recursive") {
			return true
		}
	}
	return false
}

// reportLinks finds new links where git writes without renaming, as it does to COMMIT_EDITMSG and the reflogs.
func (a *audit) reportLinks(c *checkout) {
	_ = filepath.WalkDir(c.GitDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		name := strings.TrimPrefix(path, c.GitDir+"/")
		if entry.IsDir() && path != c.GitDir && !strings.Contains(name, "/") {
			switch name {
			case "logs", "info", "rebase-merge", "rebase-apply", "sequencer", "rr-cache", "refs":
			default:
				return fs.SkipDir
			}
		}
		if entry.Type() == fs.ModeSymlink && a.writes.MayHaveWritten(path) && gitread.ChangedSince(path, a.versions.Started()) && !a.rules.protected(path) && (c.before == nil || !c.before.Links[name] || a.relinked(path)) {
			a.found.violation(path, "git folder", "new link; git outside the sandbox would write to where it leads")
		}
		return nil
	})
}

// relinked tells a link that changed from one made in the very tick in which the run began.
func (a *audit) relinked(path string) bool {
	s, _ := gitread.StampOf(path)
	return s.Changed > a.versions.Started()
}

// verifyObjects checks the objects written during the run against their names. git does
// not when it checks a file out, so a forged object could stand in for the person's.
func (a *audit) verifyObjects() error {
	objects := a.shared.CommonDir + "/objects"
	for i := range 256 {
		prefix := fmt.Sprintf("%02x", i)
		if !a.writes.Reaches(objects + "/" + prefix) {
			continue
		}
		entries, _, err := gitrepo.List(objects+"/"+prefix, maxFolderEntries)
		if err != nil && !gitrepo.Absent(err) {
			return err
		}
		for _, entry := range entries {
			path, id := objects+"/"+prefix+"/"+entry.Name(), prefix+entry.Name()
			if !gitread.IsObjectID(id) || !a.writes.MayHaveWritten(path) || !gitread.ChangedSince(path, a.versions.Started()) {
				continue
			}
			if err := verifyLoose(path, id); err != nil && !gitrepo.Absent(err) {
				return err
			}
		}
	}
	if err := a.verifyLargeFiles(); err != nil {
		return err
	}
	entries, _, err := gitrepo.List(objects+"/pack", maxFolderEntries)
	if err != nil && !gitrepo.Absent(err) {
		return err
	}
	for _, entry := range entries {
		pack, ok := strings.CutSuffix(objects+"/pack/"+entry.Name(), ".idx")
		if !ok || !gitread.Exists(pack+".pack") || !a.wrotePack(pack) {
			continue
		}
		if s, _ := gitread.StampOf(pack + ".pack"); s.Size > hugePack {
			a.found.notice(pack+".pack", "git folder", "new, and too large for the gate to verify; `git fsck` does")
		} else if _, err := a.git.Run(nil, "index-pack", "--verify", pack+".pack"); err != nil {
			return err
		}
	}
	return nil
}

// verifyLargeFiles does the same for the store of git-lfs, which checks only the size of what it has.
func (a *audit) verifyLargeFiles() error {
	return filepath.WalkDir(a.shared.CommonDir+"/lfs/objects", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() || !a.writes.MayHaveWritten(path) || !gitread.ChangedSince(path, a.versions.Started()):
			return nil
		case entry.Type() == fs.ModeSymlink:
			a.found.violation(path, "git folder", "new link; git-lfs would take files from where it leads")
			return nil
		case len(entry.Name()) != 2*sha256.Size:
			return nil
		}
		content, err := gitrepo.ReadRegular(path, gitread.MaxHashedBytes)
		if s, _ := gitread.StampOf(path); s.Size <= gitread.MaxHashedBytes && !gitrepo.Absent(err) && fmt.Sprintf("%x", sha256.Sum256(content)) != entry.Name() {
			return fmt.Errorf("git-lfs object %s does not match its name; `git lfs fsck` shows more", entry.Name())
		}
		return nil
	})
}

// wrotePack goes by times where there is no journal. Git refreshes a pack's whenever it is asked to store
// an object that the pack has, so then a large pack counts only if its index changed.
func (a *audit) wrotePack(pack string) bool {
	if a.writes != nil {
		return a.writes.Put(pack+".idx") || a.writes.Put(pack+".pack")
	}
	s, _ := gitread.StampOf(pack + ".pack")
	return gitread.ChangedSince(pack+".idx", a.versions.Started()) || s.Changed >= a.versions.Started() && s.Size < smallPack
}

// Verifying a pack reads all of it, and the person is waiting.
const (
	smallPack = 8 << 20
	hugePack  = 256 << 20
)

func verifyLoose(path, id string) error {
	file, _, err := gitrepo.OpenRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := gitread.NewHash(len(id) == 64)
	content, err := zlib.NewReader(bufio.NewReader(file))
	if err == nil {
		_, err = io.Copy(sum, io.LimitReader(content, maxObjectBytes))
	}
	if err != nil || hex.EncodeToString(sum.Sum(nil)) != id {
		return fmt.Errorf("object %s does not match its name; `git fsck` shows more", id)
	}
	return nil
}
