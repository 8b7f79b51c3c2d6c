package content

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // It is git's checksum.
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"
)

// IndexEntry is a file in git's index.
type IndexEntry struct {
	// Path is relative to the top of the work tree.
	Path string
	// Seconds, Nanoseconds and Size are the file's when git last looked at it, cut to 32 bits.
	Seconds, Nanoseconds, Size uint32
	// Assumed has git take the file as unchanged, and not open it.
	Assumed bool
}

// IndexEntries returns none if the data is no index.
func IndexEntries(index []byte) []IndexEntry {
	entries, _ := readIndex(index, sha1.Size)
	if entries == nil {
		entries, _ = readIndex(index, sha256.Size)
	}
	return entries
}

// AssumeUnchanged returns a copy of an index in which each entry is Assumed if assume says so.
// It returns nil if that changes nothing, or if the data is no index.
func AssumeUnchanged(index []byte, assume func(IndexEntry) bool) []byte {
	const assumeValid = 0x80
	for _, sum := range []hash.Hash{sha1.New(), sha256.New()} { //nolint:gosec // As above.
		entries, flagsAt := readIndex(index, sum.Size())
		if entries == nil {
			continue
		}
		var changed []byte
		for i, entry := range entries {
			if assume(entry) == entry.Assumed {
				continue
			}
			if changed == nil {
				changed = slices.Clone(index)
			}
			changed[flagsAt[i]] ^= assumeValid
		}
		// index.skipHash leaves zeros in place of the checksum.
		if end := len(index) - sum.Size(); changed != nil && len(bytes.Trim(index[end:], "\x00")) > 0 {
			sum.Write(changed[:end])
			copy(changed[end:], sum.Sum(nil))
		}
		return changed
	}
	return nil
}

// readIndex takes versions 2 to 4. Each entry states the length of its name, so the wrong size of object ids does not parse.
func readIndex(index []byte, idSize int) (entries []IndexEntry, flagsAt []int) {
	const headerSize, statSize, extended, nameMask = 12, 40, 0x4000, 0xfff
	if len(index) < headerSize+idSize || string(index[:4]) != "DIRC" {
		return nil, nil
	}
	word, body := binary.BigEndian.Uint32, index[:len(index)-idSize]
	version, at, name := word(body[4:]), headerSize, ""
	for range word(body[8:]) {
		start, flagsStart := at, at+statSize+idSize
		if version < 2 || version > 4 || flagsStart+4 > len(body) {
			return nil, nil
		}
		flags := binary.BigEndian.Uint16(body[flagsStart:])
		if at = flagsStart + 2; flags&extended != 0 {
			at += 2
		}
		dropped := len(name)
		if version == 4 {
			dropped, at = readOffset(body, at)
		}
		length := bytes.IndexByte(body[at:], 0)
		if length < 0 || dropped < 0 || dropped > len(name) {
			return nil, nil
		}
		name = name[:len(name)-dropped] + string(body[at:at+length])
		if at += length + 1; version < 4 {
			at = start + (at-start+7)&^7
		}
		if int(flags&nameMask) != min(len(name), nameMask) || len(name) > 2*nameMask {
			return nil, nil
		}
		stat := body[start:]
		entries = append(entries, IndexEntry{Path: name, Seconds: word(stat[8:]), Nanoseconds: word(stat[12:]), Size: word(stat[36:]), Assumed: flags>>15 == 1})
		flagsAt = append(flagsAt, flagsStart)
	}
	return entries, flagsAt
}

// readOffset reads git's variable-length number. It gives -1 for one that is cut short or too large for a name.
func readOffset(data []byte, at int) (number, next int) {
	for ; at < len(data) && number < 1<<20; at++ {
		if number = number<<7 | int(data[at]&0x7f); data[at] < 0x80 {
			return number, at + 1
		}
		number++
	}
	return -1, at
}
