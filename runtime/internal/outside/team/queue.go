package team

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
)

const (
	ticketVersion = 1
	ticketSuffix  = ".json"
	maxQueued     = 100
	maxDepth      = 4
)

// Queue is the folder of one project's tasks, which all of its launchers share. Each task is a
// numbered file that its launcher keeps locked, so a task whose launcher died holds nobody up.
type Queue string

// Ticket is a task that runs or waits.
type Ticket struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Role    string `json:"role"`
	// Chain lists the roles that wait for this task, outermost first. It is empty if the person asked.
	Chain []string `json:"chain"`
	// Run names the sandbox that asked.
	Run     string `json:"run"`
	Preview string `json:"preview"`

	// Since is when it was queued or, once it runs, when it began.
	Since  time.Time `json:"-"`
	number int
}

// place is a ticket that this process holds.
type place struct {
	Ticket
	queue Queue
	file  *os.File
}

func (q Queue) path(number int) string {
	return filepath.Join(string(q), strconv.Itoa(number)+ticketSuffix)
}

// Tickets lists the live tasks in order. The first of each role is running. It changes nothing.
func (q Queue) Tickets() ([]Ticket, error) { return q.read(func(string) {}) }

func (q Queue) read(abandoned func(path string)) ([]Ticket, error) {
	entries, err := os.ReadDir(string(q))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var tickets []Ticket
	for _, entry := range entries {
		number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ticketSuffix))
		if err != nil {
			continue
		}
		ticket, live, err := readTicket(q.path(number))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case live:
			ticket.number = number
			tickets = append(tickets, ticket)
		default:
			abandoned(q.path(number))
		}
	}
	slices.SortFunc(tickets, func(a, b Ticket) int { return a.number - b.number })
	return tickets, nil
}

func readTicket(path string) (ticket Ticket, live bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return ticket, false, err
	}
	defer file.Close()
	if flock(file, unix.LOCK_SH|unix.LOCK_NB) == nil {
		return ticket, false, nil
	}
	content, err := io.ReadAll(file)
	if err == nil {
		err = pathjson.Unmarshal(content, &ticket)
	}
	if err != nil {
		return ticket, true, fmt.Errorf("%s: %w", path, err)
	}
	if ticket.Version > ticketVersion {
		return ticket, true, errors.New("a newer paddock has a task in this project; upgrade paddock, or wait until it ends")
	}
	info, err := file.Stat()
	if err == nil {
		ticket.Since = info.ModTime()
	}
	return ticket, true, err
}

func flock(file *os.File, how int) error {
	for {
		if err := unix.Flock(int(file.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// join puts a task at the end of its role's queue, unless it could never run or is past a limit.
func (q Queue) join(ticket Ticket) (*place, error) {
	if err := os.MkdirAll(string(q), 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(string(q))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err := flock(folder, unix.LOCK_EX); err != nil {
		return nil, err
	}
	ahead, err := q.read(func(path string) { _ = os.Remove(path) })
	if err != nil {
		return nil, err
	}
	if err := admit(ticket, ahead); err != nil {
		return nil, err
	}
	if ticket.Version = ticketVersion; len(ahead) > 0 {
		ticket.number = ahead[len(ahead)-1].number + 1
	}
	content, err := pathjson.Marshal(ticket)
	if err != nil {
		return nil, err
	}
	// Locked and filled under another name, so that no reader finds it dead or empty.
	file, err := os.Create(filepath.Join(string(q), "next"))
	if err != nil {
		return nil, err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, flock(file, unix.LOCK_EX)); err == nil {
		err = os.Rename(file.Name(), q.path(ticket.number))
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), file.Close())
	}
	return &place{Ticket: ticket, queue: q, file: file}, nil
}

// await returns when every earlier task of the role has ended.
func (p *place) await(ctx context.Context) error {
	for ctx.Err() == nil {
		tickets, err := p.queue.Tickets()
		if err != nil {
			return err
		}
		ahead := slices.DeleteFunc(tickets, func(t Ticket) bool { return t.Role != p.Role || t.number >= p.number })
		if len(ahead) == 0 {
			return os.Chtimes(p.queue.path(p.number), time.Time{}, time.Now())
		}
		// Numbers below ours are not given out again while ours stands.
		file, err := os.Open(p.queue.path(ahead[len(ahead)-1].number))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		ended := make(chan error, 1)
		go func() { ended <- errors.Join(flock(file, unix.LOCK_SH), file.Close()) }()
		select {
		case err := <-ended:
			if err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (p *place) leave() {
	_ = os.Remove(p.queue.path(p.number)) // else the next task to join does
	p.file.Close()
}
