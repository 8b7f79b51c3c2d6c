package gitread

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	// objectTimeout ends a git that waits on a FIFO planted among the objects.
	objectTimeout = 20 * time.Second
	maxTreeCache  = 32 << 20
)

// Objects reads single objects, and checks each against its id. Git itself does not, so a sandbox
// could otherwise put any content behind an id of the person's. It is not safe for concurrent use.
type Objects struct {
	git       *Git
	reader    *exec.Cmd
	questions io.WriteCloser
	pipe      *os.File
	answers   *bufio.Reader
	// failures counts the readers that had to be ended. After a few, every object counts as missing.
	failures  int
	trees     map[string][]byte
	treeBytes int
}

// Objects starts git at the first read. The caller closes it.
func (g *Git) Objects() *Objects { return &Objects{git: g, trees: map[string][]byte{}} }

// Close ends git. A later read starts another.
func (o *Objects) Close() {
	if o.reader != nil {
		_ = o.reader.Process.Kill()
		_ = o.reader.Wait()
		o.pipe.Close()
		o.reader = nil
	}
}

func (o *Objects) start() error {
	pipe, far, err := os.Pipe()
	if err != nil {
		return err
	}
	defer far.Close()
	reader := o.git.command(context.Background(), "cat-file", "--batch=%(objecttype) %(objectsize)")
	reader.Stdout = far
	if o.questions, err = reader.StdinPipe(); err == nil {
		err = reader.Start()
	}
	if err != nil {
		pipe.Close()
		return err
	}
	o.reader, o.pipe, o.answers = reader, pipe, bufio.NewReaderSize(pipe, 64<<10)
	return nil
}

// Read returns an object. kind is "" if it is missing, too large, or not what its id says.
func (o *Objects) Read(id string) (kind string, content []byte) {
	if !IsObjectID(id) || o.failures > 3 || o.reader == nil && o.start() != nil {
		return "", nil
	}
	kind, content, err := o.ask(id)
	if err != nil {
		o.failures++
		o.Close()
	}
	if kind == "" || err != nil || objectID(kind, content, o.git.repository.SHA256) != id {
		return "", nil
	}
	return kind, content
}

func (o *Objects) ask(id string) (kind string, content []byte, err error) {
	if err := o.pipe.SetReadDeadline(time.Now().Add(objectTimeout)); err != nil {
		return "", nil, err
	}
	if _, err := io.WriteString(o.questions, id+"\n"); err != nil {
		return "", nil, err
	}
	header, err := o.answers.ReadString('\n')
	kind, number, _ := strings.Cut(strings.TrimSpace(header), " ")
	if err != nil || number == "missing" {
		return "", nil, err
	}
	size, err := strconv.Atoi(number)
	if err != nil || size < 0 || size > MaxHashedBytes {
		return "", nil, errors.New("not an object of a usable size")
	}
	content = make([]byte, size+1)
	_, err = io.ReadFull(o.answers, content)
	return kind, content[:size], err
}

// Commit is the part of a commit that says what it holds and what came before.
type Commit struct {
	ID, Tree string
	Parents  []string
}

// Commit follows tags. It returns nil if id leads to no commit that can be read.
func (o *Objects) Commit(id string) *Commit {
	for range 8 {
		kind, content := o.Read(id)
		if kind == "commit" {
			return parseCommit(id, content)
		}
		first, _, _ := bytes.Cut(content, []byte("\n"))
		target, ok := bytes.CutPrefix(first, []byte("object "))
		if kind != "tag" || !ok {
			break
		}
		id = string(target)
	}
	return nil
}

func parseCommit(id string, content []byte) *Commit {
	c := &Commit{ID: id}
	for line := range bytes.Lines(content) {
		key, value, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), " ")
		switch value = strings.ToLower(value); {
		case key == "tree" && c.Tree == "" && IsObjectID(value):
			c.Tree = value
		case key == "parent" && c.Tree != "" && IsObjectID(value):
			c.Parents = append(c.Parents, value)
		case c.Tree == "":
			return nil
		default:
			return c
		}
	}
	return nil
}

const modeFolder = "40000"

// At returns what a tree holds at a path, where a folder counts as absent.
// known is false if a tree on the way cannot be read.
func (o *Objects) At(tree, path string) (v Version, known bool) {
	if v, known = o.entry(tree, path); v.Mode == modeFolder {
		return Version{}, true
	}
	return v, known
}

// HasFolder reports whether a tree has a folder at a path, or cannot be read.
func (o *Objects) HasFolder(tree, path string) bool {
	v, known := o.entry(tree, path)
	return !known || v.Mode == modeFolder
}

func (o *Objects) entry(tree, path string) (v Version, known bool) {
	v = Version{modeFolder, tree}
	for name := range strings.SplitSeq(path, "/") {
		if v.Mode != modeFolder {
			return Version{}, true
		}
		content, ok := o.tree(v.ID)
		if !ok {
			return Version{}, false
		}
		v = findEntry(content, name, len(tree)/2)
	}
	return v, true
}

func (o *Objects) tree(id string) ([]byte, bool) {
	if content, ok := o.trees[id]; ok {
		return content, true
	}
	kind, content := o.Read(id)
	if kind != "tree" {
		return nil, false
	}
	if o.treeBytes += len(content); o.treeBytes > maxTreeCache {
		clear(o.trees)
		o.treeBytes = len(content)
	}
	o.trees[id] = content
	return content, true
}

// findEntry reads entries of the form "MODE NAME\0ID", with the id in binary.
func findEntry(tree []byte, name string, idBytes int) Version {
	for {
		end := bytes.IndexByte(tree, 0)
		if end < 0 || len(tree) < end+1+idBytes {
			return Version{}
		}
		if mode, entry, _ := bytes.Cut(tree[:end], []byte(" ")); string(entry) == name {
			v := Version{strings.TrimLeft(string(mode), "0"), hex.EncodeToString(tree[end+1 : end+1+idBytes])}
			if v.Mode == "100664" { // as early versions of git wrote it
				v.Mode = ModeFile
			}
			return v
		}
		tree = tree[end+1+idBytes:]
	}
}
