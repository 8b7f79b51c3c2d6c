package history

import (
	"encoding/binary"
	"strings"
	"testing"
)

func FuzzIndex(f *testing.F) {
	entry := strings.Repeat("\x00", 60) + "\x00\x01"
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + entry + "a\x00"))
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + entry + "\x00a\x00" + entry + "\x01b\x00"))
	f.Add([]byte("DIRC\x00\x00\x00\x04\xff\xff\xff\xff" + entry + "\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if list := parseIndex(data); list != nil && uint32(len(list)) > binary.BigEndian.Uint32(data[8:]) {
			t.Errorf("got more entries than the header has: %v", list)
		}
	})
}
