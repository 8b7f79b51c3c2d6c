package journal

import (
	"encoding/binary"
	"hash/crc32"
)

// The log is a header, then frames: two marker bytes, a byte that is set if the change did not
// happen, the body's length and checksum, and the body. A kill or a full disk can tear a frame. The
// reader then looks for the next marker, which no path can imitate, because it starts with NUL.
const (
	headerPrefix = "paddock journal "
	header       = headerPrefix + "1\n"
	marker       = "\x00\xa5"
	voidByte     = len(marker)
	frameSize    = voidByte + 1 + 4 + 4
	maxBody      = 1 << 20
)

func appendRecord(b []byte, r *Record) []byte {
	start := len(b)
	b = append(b, marker+"\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	b = appendNumbers(b, int64(r.Kind), int64(r.Flags), r.Time, r.Ref, int64(r.Content.How), r.Content.Offset, r.Content.Size)
	b = appendState(appendState(b, &r.File), &r.Source)
	b = append(appendNumbers(b, int64(len(r.Path))), r.Path...)
	b = append(appendNumbers(b, int64(len(r.From))), r.From...)
	body := b[start+frameSize:]
	binary.LittleEndian.PutUint32(b[start+voidByte+1:], uint32(len(body)))
	binary.LittleEndian.PutUint32(b[start+voidByte+5:], crc32.ChecksumIEEE(body))
	return b
}

func appendState(b []byte, s *State) []byte {
	if b = appendNumbers(b, int64(s.Mode)); !s.Exists() {
		return b
	}
	return appendNumbers(b, int64(s.Device), int64(s.Inode), s.Born, int64(s.UID), int64(s.GID), int64(s.Links), s.Size,
		s.Accessed-s.Born, s.Modified-s.Born, s.Changed-s.Born, s.Xattrs.Offset, s.Xattrs.Size)
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return b
}

// bodySize reads the start of a frame.
func bodySize(frame []byte) (size int, ok bool) {
	if len(frame) < frameSize || string(frame[:voidByte]) != marker {
		return 0, false
	}
	size = int(binary.LittleEndian.Uint32(frame[voidByte+1:]))
	return size, size <= maxBody
}

// parseRecord reads a whole frame.
func parseRecord(frame []byte, r *Record) bool {
	d := decoder{rest: frame[frameSize:]}
	if crc32.ChecksumIEEE(d.rest) != binary.LittleEndian.Uint32(frame[voidByte+5:]) {
		return false
	}
	r.Kind, r.Flags, r.Time, r.Ref = Kind(d.number()), Flags(d.number()), d.number(), d.number()
	r.Content = Content{How: Keeping(d.number()), Span: Span{d.number(), d.number()}}
	r.File, r.Source = d.state(), d.state()
	r.Path, r.From = d.text(), d.text()
	return !d.failed
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) text() string {
	size := d.number()
	if size < 0 || size > int64(len(d.rest)) {
		d.failed = true
		return ""
	}
	text := string(d.rest[:size])
	d.rest = d.rest[size:]
	return text
}

func (d *decoder) state() (s State) {
	if s.Mode = uint32(d.number()); !s.Exists() {
		return s
	}
	s.ID = ID{Device: uint64(d.number()), Inode: uint64(d.number()), Born: d.number()}
	s.UID, s.GID, s.Links, s.Size = uint32(d.number()), uint32(d.number()), uint32(d.number()), d.number()
	s.Accessed, s.Modified, s.Changed = s.Born+d.number(), s.Born+d.number(), s.Born+d.number()
	s.Xattrs = Span{d.number(), d.number()}
	return s
}
