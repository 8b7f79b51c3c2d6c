package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Reader reads a journal, which may still be growing. It is not safe for concurrent use.
type Reader struct {
	dir       string
	log, pack *os.File
	buffer    []byte
}

// NewReader opens nothing yet. A journal without a log is one of a run that has changed nothing.
func NewReader(dir string) *Reader { return &Reader{dir: dir} }

// Close lets go of the files.
func (r *Reader) Close() {
	r.log.Close()
	r.pack.Close()
}

// Scan calls visit for each record of the journal in dir, in order. It reuses the Record.
func Scan(dir string, visit func(*Record) error) error {
	r := NewReader(dir)
	defer r.Close()
	_, err := r.Scan(0, visit)
	return err
}

// Scan calls visit for each record from a place in the log on, leaving out the changes that
// failed. It reuses the Record, and returns the place from which to go on later.
func (r *Reader) Scan(from int64, visit func(*Record) error) (next int64, err error) {
	size, err := r.logSize()
	if next = max(from, int64(len(header))); err != nil || size <= next {
		return next, err
	}
	in := bufio.NewReaderSize(io.NewSectionReader(r.log, next, size-next), int(min(size-next, int64(frameSize+maxBody))))
	var record Record
	for at := next; at < size; {
		frame, err := in.Peek(frameSize)
		length, ok := bodySize(frame)
		if length += frameSize; ok {
			frame, err = in.Peek(length)
		}
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return next, err
		}
		if !ok || len(frame) < length || !parseRecord(frame, &record) {
			length = 1
		} else if record.At, next = at, at+int64(length); frame[voidByte] == 0 {
			if err := visit(&record); err != nil {
				return next, err
			}
		}
		_, _ = in.Discard(length) // it has been peeked
		at += int64(length)
	}
	return next, nil
}

func (r *Reader) logSize() (int64, error) {
	if r.log == nil {
		log, err := os.Open(filepath.Join(r.dir, LogFile))
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		}
		if err != nil {
			return 0, err
		}
		r.log = log
	}
	start := make([]byte, len(header))
	switch n, _ := r.log.ReadAt(start, 0); {
	case strings.HasPrefix(header, string(start[:n])):
	case strings.HasPrefix(string(start), headerPrefix):
		return 0, fmt.Errorf("a newer paddock wrote %s; upgrade paddock", r.log.Name())
	default:
		return 0, fmt.Errorf("%s is damaged: it does not start as a journal does", r.log.Name())
	}
	return r.log.Seek(0, io.SeekEnd)
}

// Record reads again a record that Scan has given.
func (r *Reader) Record(at int64) (record Record, err error) {
	for size := 512; ; {
		if cap(r.buffer) < size {
			r.buffer = make([]byte, size)
		}
		n, err := r.log.ReadAt(r.buffer[:size], at)
		if err != nil && !errors.Is(err, io.EOF) {
			return record, err
		}
		length, ok := bodySize(r.buffer[:n])
		if length += frameSize; ok && length > size {
			size = length
			continue
		}
		if !ok || length > n || !parseRecord(r.buffer[:length], &record) {
			return record, fmt.Errorf("%s is damaged at byte %d", r.log.Name(), at)
		}
		record.At = at
		return record, nil
	}
}

// Unpack returns a part of the pack.
func (r *Reader) Unpack(span Span) (content []byte, err error) {
	if span.Size == 0 {
		return nil, nil
	}
	if span.Size < 0 || span.Size > maxPacked {
		return nil, fmt.Errorf("%s is damaged: a content has %d bytes", r.dir, span.Size)
	}
	if r.pack == nil {
		if r.pack, err = os.Open(filepath.Join(r.dir, packFile)); err != nil {
			return nil, err
		}
	}
	content = make([]byte, span.Size)
	if _, err := r.pack.ReadAt(content, span.Offset); err != nil {
		return nil, fmt.Errorf("reading %s: %w", r.pack.Name(), err)
	}
	return content, nil
}

// KeptPath is where a record's Linked or Copied content lies.
func (r *Reader) KeptPath(record *Record) string {
	return filepath.Join(r.dir, keptFolder, keptName(record.File.Inode, record.Content.Offset))
}

// keptName has the inode's number, so that a writer can find the links to a file that is about to change.
func keptName(inode uint64, version int64) string {
	return strconv.FormatUint(inode, 10) + "." + strconv.FormatInt(version, 10)
}
