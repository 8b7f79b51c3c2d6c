package initproc

import (
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/record"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
)

// startJournal takes over the files, which stay open for as long as init lives.
func (s *supervisor) startJournal(request *wire.Journal, files []*os.File) {
	if len(files) != 3 {
		s.over, s.closing.Failure = true, "the journal's files did not arrive"
		return
	}
	s.recorder.Store(record.Start(journal.Config{
		Dir: files[2], HostRoot: files[1], PathsOnly: request.PathsOnly,
		NotKept: func(path string) { _ = s.conn.Send(wire.Message{Events: &wire.Events{NotKept: []string{path}}}) },
	}, files[0]))
	clear(files)
}
