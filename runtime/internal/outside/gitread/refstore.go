package gitread

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	// Up to this much is read at each launch. More is kept in a cache.
	fewRefFiles = 48
	fewRefBytes = 128 << 10

	maxRefFiles     = 1 << 20
	maxRefBytes     = 1 << 30
	refCacheVersion = 1
)

// RefFiles is the content of the files that hold one git folder's refs, by name in that folder.
type RefFiles map[string][]byte

// refStore is the refs of one git folder before the run.
type refStore struct {
	gitDir string
	// heads are always read: HEAD, the branch that it names, and MERGE_HEAD.
	heads RefFiles
	// Either files is set, or cached holds them after its first line.
	files  RefFiles
	cached *os.File
	// cachePath names the cache, if one holds the same refs.
	cachePath string
	// stamps are of the folders and the large files, which git only ever replaces.
	stamps map[string]Stamp
}

type refCacheHeader struct {
	Version int              `json:"version"`
	Stamps  map[string]Stamp `json:"stamps"`
	// Size is of what follows the header, to tell a cache that was cut short.
	Size int64 `json:"size"`
}

var errManyRefs = errors.New("too many refs to read")

func captureRefs(gitDir, stateDir string) (*refStore, error) {
	r := &refStore{gitDir: gitDir, heads: readHeads(gitDir)}
	sum := sha256.Sum256([]byte(gitDir))
	cache := filepath.Join(stateDir, "refs", fmt.Sprintf("%x.jsonl", sum[:8]))
	if ok, err := r.openCache(cache); ok || err != nil {
		return r, err
	}
	var err error
	if r.files, _, err = readRefFiles(gitDir, fewRefFiles, fewRefBytes); !errors.Is(err, errManyRefs) {
		return r, err
	}
	if r.files, r.stamps, err = readRefFiles(gitDir, maxRefFiles, maxRefBytes); err != nil {
		return nil, err
	}
	// The cache only saves time, so a failure to write it loses nothing.
	if writeRefCache(cache, r.stamps, r.files) == nil {
		r.cachePath = cache
	}
	return r, nil
}

func (r *refStore) openCache(path string) (bool, error) {
	file, size, err := gitrepo.OpenRegular(path)
	if err != nil {
		return false, nil
	}
	var header refCacheHeader
	line, _ := bufio.NewReader(file).ReadBytes('\n')
	err = json.Unmarshal(line, &header)
	if header.Version > refCacheVersion {
		file.Close()
		return false, fmt.Errorf("%s has version %d, which a newer paddock wrote; upgrade paddock or remove the file", path, header.Version)
	}
	if err != nil || len(header.Stamps) == 0 || header.Size != size-int64(len(line)) || r.differs(header.Stamps) {
		file.Close()
		_ = os.Remove(path)
		return false, nil
	}
	r.cached, r.cachePath, r.stamps = file, path, header.Stamps
	return true, nil
}

// storedRef has bytes for a name, which JSON would mangle if it were not UTF-8.
type storedRef struct {
	Name    []byte `json:"name"`
	Content []byte `json:"content"`
}

func writeRefCache(path string, stamps map[string]Stamp, files RefFiles) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	for name, content := range files {
		if err := encoder.Encode(storedRef{[]byte(name), content}); err != nil {
			return err
		}
	}
	header, err := json.Marshal(refCacheHeader{Version: refCacheVersion, Stamps: stamps, Size: int64(body.Len())})
	if err != nil {
		return err
	}
	return state.WriteFile(path, slices.Concat(header, []byte("\n"), body.Bytes()), 0o600)
}

// load returns the files as they were before the run.
func (r *refStore) load() (RefFiles, error) {
	if r.files == nil {
		files := RefFiles{}
		if _, err := r.cached.Seek(0, 0); err != nil {
			return nil, err
		}
		for decoder := json.NewDecoder(r.cached); decoder.More(); {
			var ref storedRef
			if err := decoder.Decode(&ref); err != nil {
				_ = os.Remove(r.cached.Name())
				return nil, fmt.Errorf("%s was damaged, and the next launch rebuilds it: %w", r.cached.Name(), err)
			}
			if len(ref.Name) > 0 {
				files[string(ref.Name)] = ref.Content
			}
		}
		r.files = files
	}
	files := maps.Clone(r.files)
	maps.Copy(files, r.heads)
	return files, nil
}

func (r *refStore) differs(stamps map[string]Stamp) bool {
	for name, before := range stamps {
		if now, _ := StampOf(r.gitDir + "/" + name); now != before {
			return true
		}
	}
	return false
}

func (r *refStore) changed() bool {
	if r.cached != nil {
		return r.differs(r.stamps)
	}
	now, _, err := readRefFiles(r.gitDir, len(r.files)+fewRefFiles+len(r.stamps), maxRefBytes)
	return err != nil || !maps.EqualFunc(r.files, now, bytes.Equal)
}

func (r *refStore) close() {
	if r != nil && r.cached != nil {
		r.cached.Close()
	}
}

func readHeads(gitDir string) RefFiles {
	files := RefFiles{}
	read := func(name string) {
		if content, err := gitrepo.ReadRegular(gitDir+"/"+name, maxHeadBytes); err == nil {
			files[name] = content
		}
	}
	read("HEAD")
	read("MERGE_HEAD")
	if branch, ok := symbolicTarget(files["HEAD"]); ok && strings.HasPrefix(branch, "refs/") && filepath.IsLocal(branch) {
		read(branch)
	}
	return files
}

// refReader reads ref files until its allowance is spent.
type refReader struct {
	gitDir  string
	entries int
	bytes   int64
	files   RefFiles
	stamps  map[string]Stamp
}

func readRefFiles(gitDir string, entries int, bytes int64) (RefFiles, map[string]Stamp, error) {
	r := refReader{gitDir: gitDir, entries: entries, bytes: bytes, files: RefFiles{}, stamps: map[string]Stamp{}}
	// Loose refs before packed ones, as git reads them: packing moves a ref that way.
	for _, name := range []string{"refs", "reftable"} {
		if err := r.folder(name); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range []string{"packed-refs", "logs/refs/stash"} {
		r.stamps[name], _ = StampOf(gitDir + "/" + name)
		if err := r.file(name); err != nil {
			return nil, nil, err
		}
	}
	return r.files, r.stamps, nil
}

func (r *refReader) folder(name string) error {
	r.stamps[name], _ = StampOf(r.gitDir + "/" + name)
	if r.stamps[name] == (Stamp{}) {
		return nil
	}
	entries, more, err := gitrepo.List(r.gitDir+"/"+name, r.entries)
	if gitrepo.Absent(err) {
		return nil
	}
	if r.entries -= len(entries); more {
		return errManyRefs
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		switch child := name + "/" + entries[i].Name(); {
		case strings.HasSuffix(child, ".lock"):
		case entries[i].IsDir():
			err = r.folder(child)
		default:
			err = r.file(child)
		}
	}
	return err
}

// linked is the content given to what is not a plain file, and so is not read as a ref.
const linked = "not a regular file"

func (r *refReader) file(name string) error {
	s, ok := StampOf(r.gitDir + "/" + name)
	if !ok {
		return nil
	}
	if strings.HasPrefix(name, "reftable/") {
		r.stamps[name] = s
	}
	if r.bytes -= s.Size; r.bytes < 0 {
		return errManyRefs
	}
	if !s.Is(unix.S_IFREG) && strings.HasPrefix(name, "refs/") {
		r.files[name] = fmt.Appendf(nil, "%s %v", linked, s)
		return nil
	}
	content, err := gitrepo.ReadRegular(r.gitDir+"/"+name, maxRefBytes)
	if err == nil {
		r.files[name] = content
	}
	if gitrepo.Absent(err) {
		return nil
	}
	return err
}
