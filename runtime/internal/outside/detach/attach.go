package detach

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"sync"

	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ErrNotDetached means that no holder listens.
var ErrNotDetached = errors.New("it was not started with --detach")

// Attach joins a terminal to a run until the run ends, the person types Ctrl-\ or ctx ends.
func Attach(ctx context.Context, socket string, in, out *os.File) (End, error) {
	conn, err := control.Dial(ctx, socket)
	if err != nil {
		return End{}, ErrNotDetached
	}
	defer conn.Close()
	saved, err := term.MakeRaw(wire.Descriptor(in))
	if err != nil {
		return End{}, errors.New("attaching needs a terminal")
	}
	defer func() { _ = term.Restore(wire.Descriptor(in), saved) }()
	keys, err := cancelreader.NewReader(in)
	if err != nil {
		return End{}, err
	}
	defer keys.Close()

	// A failure to send shows as the end of the output.
	var sending sync.Mutex
	send := func(message input) {
		sending.Lock()
		defer sending.Unlock()
		_ = json.NewEncoder(conn).Encode(message)
	}
	sendSize := func() {
		cols, rows, _ := term.GetSize(wire.Descriptor(in))
		send(input{Size: &size{Rows: uint16(rows), Cols: uint16(cols)}})
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	defer close(resized)
	defer signal.Stop(resized)
	sendSize()
	go func() {
		for range resized {
			sendSize()
		}
	}()
	defer context.AfterFunc(ctx, func() { send(input{Detach: true}) })()
	var typing sync.WaitGroup
	defer typing.Wait()
	defer keys.Cancel()
	typing.Go(func() {
		for buffer := make([]byte, 4096); ; {
			n, err := keys.Read(buffer)
			typed, detach := cutAtDetachKey(buffer[:n])
			send(input{Keys: typed, Detach: detach || err != nil})
			if detach || err != nil {
				return
			}
		}
	})

	for decoder := json.NewDecoder(conn); ; {
		var message output
		if decoder.Decode(&message) != nil {
			return End{}, errors.New("the run's terminal went away; if this one misbehaves now, type `reset`")
		}
		if _, err := out.Write(message.Text); err != nil {
			return End{}, err
		}
		if message.End != nil {
			return *message.End, nil
		}
	}
}

// cutAtDetachKey finds Ctrl-\, also as the kitty keyboard protocol and xterm's modifyOtherKeys spell it.
func cutAtDetachKey(typed []byte) (before []byte, found bool) {
	for _, spelling := range []string{"\x1c", "\x1b[92;5u", "\x1b[92;5:1u", "\x1b[27;5;92~"} {
		if before, _, found := bytes.Cut(typed, []byte(spelling)); found {
			return before, true
		}
	}
	return typed, false
}
