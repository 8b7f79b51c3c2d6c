package journal

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Whatever a kill leaves between two records, both are read.
func FuzzTornLog(f *testing.F) {
	whole := appendRecord(nil, &Record{Kind: Remove, Path: "/torn"})
	f.Add(whole[:len(whole)-2], "/a", int64(7))
	f.Add(whole[:frameSize-1], "/\xff\n", int64(-1))
	f.Add([]byte(marker+"\x00\xff\xff\x0f\x00"), "", int64(0))
	f.Fuzz(func(t *testing.T, torn []byte, path string, size int64) {
		want := Record{Kind: Move, Path: path, From: "/from", Source: State{Mode: 0o100644, Size: size}}
		record, dir := appendRecord(nil, &want), t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, LogFile), slices.Concat([]byte(header), record, torn, record), 0o600); err != nil {
			t.Fatal(err)
		}
		found := 0
		err := Scan(dir, func(r *Record) error {
			if r.At = 0; *r == want {
				found++
			}
			return nil
		})
		if err != nil || found < 2 {
			t.Errorf("found it %d times: %v", found, err)
		}
	})
}
