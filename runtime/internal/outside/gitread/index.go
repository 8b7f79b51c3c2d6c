package gitread

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A larger index without a checksum is read while the command starts, so as not to delay it.
const smallIndex = 256 << 10

// heldIndex is an index as it was at launch. It stays readable after git has renamed a new one
// over it, but the sandbox could have overwritten it first, so only a checksum from then vouches for it.
type heldIndex struct {
	file *os.File
	long bool
	// size leaves out the checksum at the end.
	size     int64
	checksum func() []byte
}

func holdIndex(path string, long bool) (*heldIndex, error) {
	opened, _ := StampOf(path)
	file, size, err := gitrepo.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	trail := make([]byte, NewHash(long).Size())
	h := &heldIndex{file: file, long: long, size: size - int64(len(trail)), checksum: func() []byte { return trail }}
	if _, err := file.ReadAt(trail, h.size); err != nil || len(bytes.Trim(trail, "\x00")) > 0 {
		return h, nil
	}
	// index.skipHash, which feature.manyFiles turns on, leaves zeros there.
	h.checksum = sync.OnceValue(func() []byte {
		sum, err := h.read(io.Discard)
		if now, _ := StampOf(path); err != nil || now != opened || !now.Is(unix.S_IFREG) {
			return nil
		}
		return sum
	})
	if size <= smallIndex {
		h.checksum()
	} else {
		go h.checksum()
	}
	return h, nil
}

func (h *heldIndex) read(to io.Writer) (checksum []byte, err error) {
	sum := NewHash(h.long)
	_, err = io.Copy(io.MultiWriter(to, sum), io.NewSectionReader(h.file, 0, h.size))
	return sum.Sum(nil), err
}

// copyTo fails unless the content has the given checksum.
func (h *heldIndex) copyTo(path string, checksum []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	sum, err := h.read(file)
	if err == nil && !bytes.Equal(sum, checksum) {
		err = fmt.Errorf("%s does not match its checksum", h.file.Name())
	}
	if err == nil {
		_, err = file.Write(sum)
	}
	return errors.Join(err, file.Close())
}

// copyIndex writes the index as it was before the run, with those that it builds on beside it.
func (s *Snapshot) copyIndex(to string) error {
	if s.index == nil {
		return os.ErrNotExist
	}
	for _, name := range s.SharedIndexes {
		// Each is named by its checksum. git misses one that is left out, if it needs it.
		copied := filepath.Join(filepath.Dir(to), name)
		checksum, _ := hex.DecodeString(filepath.Ext(name)[1:])
		shared, err := holdIndex(filepath.Join(s.GitDir, name), s.SHA256)
		if err == nil {
			err = errors.Join(shared.copyTo(copied, checksum), shared.file.Close())
		}
		if err != nil {
			if err := os.RemoveAll(copied); err != nil {
				return err
			}
		}
	}
	return s.index.copyTo(to, s.index.checksum())
}
