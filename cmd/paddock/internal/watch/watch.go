// Package watch is the screen of `paddock watch`. The model and the view are pure, and this file joins them to a terminal.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	uv "github.com/charmbracelet/ultraviolet"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/roster"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

const (
	refreshEvery = time.Second
	// redrawEvery bounds the work that a busy sandbox can cause.
	redrawEvery = 50 * time.Millisecond
)

// Run holds the terminal until the person leaves, or events is closed.
func Run(ctx context.Context, cfg sandbox.Config, events <-chan sandbox.Event) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	terminal := uv.DefaultTerminal()
	screen := terminal.Screen()
	// In brackets, pasted text is not taken for keys.
	if err := errors.Join(screen.EnterAltScreen(), screen.EnableBracketedPaste(), terminal.Start()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, terminal.Stop()) }()

	stale, overviews, results := make(chan struct{}, 1), make(chan overview), make(chan result, 1)
	go keepLooking(ctx, cfg, stale, overviews)
	m := &model{home: os.Getenv("HOME")}
	var redraw <-chan time.Time
	for {
		select {
		case input := <-terminal.Events():
			switch input := input.(type) {
			case uv.WindowSizeEvent:
				m.resize(input.Width, input.Height)
				err = screen.Resize(input.Width, input.Height)
			case uv.KeyPressEvent:
				if input.MatchString("q", "ctrl+c", "ctrl+d") {
					return nil
				}
				if reply, ok := m.press(input.String(), time.Now()); ok {
					go func() {
						answer, err := sandbox.Respond(ctx, cfg, reply)
						results <- result{reply.ID, answer, err}
					}()
				}
			}
		case event, open := <-events:
			if !open {
				return nil
			}
			if m.hear(event); event.Change == nil && len(stale) == 0 {
				stale <- struct{}{}
			}
		case o := <-overviews:
			if m.update(o, time.Now()) {
				_, err = terminal.Write([]byte("\a"))
			}
		case r := <-results:
			m.settle(r)
		case <-redraw:
			redraw = nil
			if err := screen.Display(uv.NewStyledString(strings.Join(m.view(time.Now()), "\n"))); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		if redraw == nil {
			redraw = time.After(redrawEvery)
		}
	}
}

// keepLooking works apart from the screen, since a sandbox may be slow to answer.
func keepLooking(ctx context.Context, cfg sandbox.Config, stale <-chan struct{}, to chan<- overview) {
	for {
		select {
		case to <- look(ctx, cfg):
		case <-ctx.Done():
			return
		}
		select {
		case <-stale:
		case <-time.After(refreshEvery):
		}
	}
}

func look(ctx context.Context, cfg sandbox.Config) overview {
	list, listErr := sandbox.List(cfg.Env)
	waiting, questionsErr := sandbox.Questions(ctx, cfg)
	roles, rolesErr := sandbox.Roles(sandbox.Config{Project: cfg.Project})
	return overview{
		sandboxes: slices.DeleteFunc(list, func(l sandbox.Live) bool { return cfg.Name != "" && l.Name != cfg.Name }),
		questions: waiting, roles: roster.Lines(roles, time.Now()), err: errors.Join(listErr, questionsErr, rolesErr),
	}
}

// Print is for where there is no terminal: a line for each event, and a proposal's diff.
func Print(out io.Writer, events <-chan sandbox.Event) error {
	for event := range events {
		text := event.Type
		switch q := event.Question; {
		case event.Answer != nil:
			text = event.Answer.Text()
		case event.Change != nil:
			text = event.Change.Verb + " " + printable.Text(event.Change.Path)
		case q != nil && event.Type == "question":
			text = fmt.Sprintf("question %d  %s  %s  %s  %s", q.ID, q.Operation, q.ShownTarget(), q.Why(), q.Command())
			for line := range strings.Lines(q.Diff) {
				text += "\n  | " + strings.TrimSuffix(line, "\n")
			}
		case q != nil:
			text = fmt.Sprintf("question %d is %s", q.ID, event.Type)
		}
		if _, err := fmt.Fprintf(out, "%s  %s\n", event.Sandbox, text); err != nil {
			return err
		}
	}
	return nil
}
