package initproc

import (
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/inside/record"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/journal"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire/line"
)

// startJournal takes over the files, which stay open for as long as init lives.
func (s *supervisor) startJournal(request *wire.Journal, files []*os.File) {
	switch len(files) {
	case 1: // the line to a container's steward
		s.recorder.Store(record.New(line.NewJournal(files[0])))
	case 3:
		writer := journal.NewWriter(journal.Config{
			Dir: files[2], HostRoot: files[1], PathsOnly: request.PathsOnly,
			NotKept: func(path string) { _ = s.conn.Send(wire.Message{Events: &wire.Events{NotKept: []string{path}}}) },
		})
		go writer.ServeHolds(files[0])
		s.recorder.Store(record.New(writer))
	default:
		s.over, s.closing.Failure = true, "the journal's files did not arrive"
		return
	}
	clear(files)
}
