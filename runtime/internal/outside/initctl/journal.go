package initctl

import (
	"os"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// StartJournal needs no reply: init takes its messages in order, so it comes before any Spawn.
func (c *Client) StartJournal(journal wire.Journal, files ...*os.File) error {
	if c.conn.Send(wire.Message{Journal: &journal}, files...) != nil {
		return ErrEnded
	}
	return nil
}
