package history

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"maps"
)

const maxIndex = 1 << 30

// staged is what a git index lists: for each path and stage, its mode and object.
type staged map[string]stagedFile

type stagedFile struct {
	mode uint32
	id   string
}

func (m *model) isIndex(s *slot) bool { return s.name == "index" && m.inGitFolder(s) }

// stagedDiffers reports that two indexes are known to differ in more than the file times that git caches there.
func (m *model) stagedDiffers(a, b content) bool {
	first, okA := a.read(maxIndex)
	second, okB := b.read(maxIndex)
	if !okA || !okB || bytes.Equal(first, second) {
		return false
	}
	listA, listB := parseIndex(first), parseIndex(second)
	return listA == nil || listB == nil || !maps.Equal(listA, listB)
}

// parseIndex returns nil for what is not an index. The file does not say how long its ids are.
func parseIndex(data []byte) staged {
	if list := parseIndexWith(data, 20); list != nil {
		return list
	}
	return parseIndexWith(data, 32)
}

func parseIndexWith(data []byte, idSize int) staged {
	const headerSize, statSize, modeAt, extended, nameMask, stageMask = 12, 40, 24, 0x4000, 0xfff, 0x3000
	if len(data) < headerSize || string(data[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	list, rest, path := staged{}, data[headerSize:], ""
	for range count {
		size := statSize + idSize + 2
		if len(rest) < size+2 {
			return nil
		}
		flags, kept := binary.BigEndian.Uint16(rest[size-2:]), 0
		if flags&extended != 0 {
			size += 2
		}
		if version >= 4 {
			// A path is the one before it, less this many bytes, and then the rest.
			strip := -1
			for more := true; more && size < len(rest) && strip <= len(path); size++ {
				strip, more = (strip+1)<<7|int(rest[size]&0x7f), rest[size]&0x80 != 0
			}
			if kept = len(path) - strip; strip < 0 || kept < 0 {
				return nil
			}
		}
		end := bytes.IndexByte(rest[size:], 0)
		if end < 0 {
			return nil
		}
		if path, size = path[:kept]+string(rest[size:size+end]), size+end+1; version < 4 {
			size = (size + 7) &^ 7
		}
		if size > len(rest) || int(flags&nameMask) != min(len(path), nameMask) {
			return nil
		}
		key := path + "\x00" + string(rune(flags&stageMask))
		list[key] = stagedFile{binary.BigEndian.Uint32(rest[modeAt:]), hex.EncodeToString(rest[statSize : statSize+idSize])}
		rest = rest[size:]
	}
	return list
}
