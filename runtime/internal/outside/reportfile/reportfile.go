// Package reportfile writes the file of --report, which may lie where the sandbox can write.
package reportfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
)

// File is a report's destination, pinned before the sandbox starts. A nil File writes nothing.
type File struct {
	// Either stream is set, for a device or pipe, or folder and name are.
	stream *os.File
	folder *os.Root
	name   string
}

// Open checks that the report can be written, so that a long run does not end in that error.
func Open(path string) (*File, error) {
	if path == "" {
		return nil, nil
	}
	file, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("--report: %w", err)
	}
	return file, nil
}

func open(path string) (*File, error) {
	if clean := filepath.Clean(path); strings.HasPrefix(clean, "/dev/") && !strings.HasPrefix(clean, "/dev/shm/") || strings.HasPrefix(clean, "/proc/") {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		return &File{stream: stream}, err
	}
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	file := &File{folder: folder, name: filepath.Base(path)}
	if info, err := folder.Lstat(file.name); err == nil && info.Mode().Type() == fs.ModeDir {
		return nil, fmt.Errorf("%s is a folder; name a file", printable.Text(path))
	}
	draft, err := renameio.NewPendingFile(file.name, renameio.WithRoot(folder))
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", printable.Text(filepath.Dir(path)), errors.Unwrap(err))
	}
	return file, draft.Cleanup()
}

// Write replaces whatever has the report's name, and so follows no link that the sandbox put there.
func Write[Report any](f *File, report Report) error {
	if f == nil {
		return nil
	}
	content, err := json.MarshalIndent(pathjson.Escaped(report), "", "  ")
	if err != nil {
		return err
	}
	content = append(content, '\n')
	if f.stream != nil {
		_, err := f.stream.Write(content)
		return errors.Join(err, f.stream.Close())
	}
	defer f.folder.Close()
	if err := renameio.WriteFile(f.name, content, 0o644, renameio.WithRoot(f.folder)); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}
