package agent

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	maxConversation = 1 << 30
	// maxOpening is how far into a conversation its working folder is looked for.
	maxOpening = 16 << 20
	idLength   = 36
)

// stored is one conversation in an agent's folder.
type stored struct {
	id, name string
	changed  time.Time
}

// conversations lists a project's, or only the one with an id.
func (f folder) conversations(format *spec.Conversations, project, id string) (list []stored) {
	names, _ := fs.Glob(f.FS(), filepath.Join(format.Near(project), "*"+id+".jsonl"))
	for _, name := range names {
		stem := strings.TrimSuffix(filepath.Base(name), ".jsonl")
		id := spec.ResumeOf(stem[max(0, len(stem)-idLength):]).ID
		if info, err := f.Lstat(name); err == nil && info.Mode().IsRegular() && id != "" && abspath.Within(project, f.workingFolder(format, name)) {
			list = append(list, stored{id, name, info.ModTime()})
		}
	}
	return list
}

// workingFolder is where a conversation began. The name of its folder does not tell: /a/b-c and /a/b/c share one.
func (f folder) workingFolder(format *spec.Conversations, name string) string {
	file, err := f.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, maxOpening))
	for lines.Buffer(nil, maxOpening); lines.Scan(); {
		if record, _ := tree.ParseJSON(lines.Bytes()); format.Dir(record) != "" {
			return filepath.Clean(format.Dir(record))
		}
	}
	return ""
}

// bringConversations copies in what the command asks to resume. The other roles' folders give only a conversation that it names.
func (n Needs) bringConversations(dir folder) error {
	if n.Resumes == (spec.Resumes{}) {
		return nil
	}
	sources := []string{n.settings.hostDir}
	if n.Resumes.ID != "" {
		sources = append(sources, n.launch.OtherFolders...)
	}
	var err error
	for _, source := range sources {
		if root, missing := os.OpenRoot(source); missing == nil {
			for _, c := range (folder{root}).conversations(n.agent.Conversations, n.launch.Project, n.Resumes.ID) {
				err = errors.Join(err, dir.receive(folder{root}, c))
			}
			root.Close()
		}
	}
	return err
}

// receive copies a conversation, unless this folder's own has gone further or another way.
func (f folder) receive(from folder, c stored) error {
	if info, err := f.Lstat(c.name); err == nil && info.ModTime().Equal(c.changed) {
		return nil
	}
	theirs, ours := from.read(c.name, maxConversation), f.read(c.name, maxConversation)
	if len(theirs) <= len(ours) || !bytes.HasPrefix(theirs, ours) {
		return nil
	}
	if err := f.put(c.name, theirs); err != nil {
		return err
	}
	// The agents take the newest for the one to continue.
	return f.Chtimes(c.name, c.changed, c.changed)
}
