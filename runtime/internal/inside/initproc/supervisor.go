package initproc

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/proctree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/guard"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/record"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/redirect"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// supervisor is init once it has a launcher to serve. All of its state belongs to the loop in supervise.
type supervisor struct {
	conn       *wire.Conn
	namespaces wire.Namespaces
	events     *events
	requests   *requests
	plan       atomic.Pointer[policy.Plan]
	recorder   atomic.Pointer[record.Recorder]
	// broker is set once handlers has returned.
	broker   *broker.Broker
	handlers handlerSource
	// forker carries work to the confined thread.
	forker     chan func()
	paddock    string
	brokerLock *os.File
	temp       tempFolder
	redirects  *redirect.Table
	host       *guard.HostProcesses
	cgroups    []*os.File

	// tasks carries work from other goroutines to the loop.
	tasks             chan func()
	children, signals chan os.Signal
	fromGroup         groupSignals
	// ids maps the pid of each process that the launcher asked for to its ID.
	ids map[int]int

	stopping, over bool
	closing        wire.Closing

	// mainStarted, if set, is called when the main command is asked for.
	mainStarted func()
}

func newSupervisor(conn *wire.Conn, namespaces wire.Namespaces) *supervisor {
	s := &supervisor{
		conn: conn, namespaces: namespaces, events: &events{conn: conn}, requests: &requests{conn: conn},
		forker: make(chan func()), tasks: make(chan func(), 8),
		children: make(chan os.Signal, 1), signals: make(chan os.Signal, 64),
		fromGroup: groupSignals{}, ids: map[int]int{},
	}
	go s.runForker()
	return s
}

func (s *supervisor) catchSignals() {
	signal.Notify(s.children, unix.SIGCHLD)
	// Catching the terminal's stop signals keeps the broker answering while the job is suspended.
	signal.Notify(s.signals, append(wire.RelayedSignals(), unix.SIGTTIN, unix.SIGTTOU)...)
}

// fail ends the sandbox from any goroutine.
func (s *supervisor) fail(err error) {
	s.tasks <- func() { s.over, s.closing.Failure = true, err.Error() }
}

func (s *supervisor) after(delay time.Duration, task func()) {
	time.AfterFunc(delay, func() { s.tasks <- task })
}

func (s *supervisor) supervise(setup *wire.Setup) {
	go s.receive()
	if setup.Timeout > 0 {
		expire := func() {
			s.closing.TimedOut = s.closing.TimedOut || !s.stopping
			s.stop(setup.Grace)
		}
		// A very short time counts from the command's start, or it could end the sandbox before that.
		s.after(max(setup.Timeout, time.Second), expire)
		if setup.Timeout < time.Second {
			s.mainStarted = func() { s.after(setup.Timeout, expire) }
		}
	}
	for !s.over {
		select {
		case task := <-s.tasks:
			task()
		case number := <-s.signals:
			s.fromGroup.record(number)
		case <-s.children:
			if left := proctree.Reap(s.changed); !left && s.stopping {
				s.over = true
			}
		}
	}
	proctree.Kill(s.changed)
	if _, err := s.handlers(); err == nil {
		s.broker.Flush()
	}
	s.recorder.Load().Close()
	s.events.flush()
	s.redirects.Close()
	if s.conn.Send(wire.Message{Closing: &s.closing}) != nil {
		s.temp.remove()
	}
}

func (s *supervisor) receive() {
	for {
		message, files, err := s.conn.Receive()
		if err != nil {
			s.requests.abandon()
			s.fail(errors.New("the launcher is gone"))
			return
		}
		// The loop may itself be waiting for a trapped call, as it does when it starts a process.
		if message.Answer != nil {
			s.requests.answered(message.ID, message.Answer, files)
			continue
		}
		s.tasks <- func() {
			defer wire.CloseAll(files)
			s.handle(message, files)
		}
	}
}

func (s *supervisor) handle(message wire.Message, files []*os.File) {
	switch {
	case message.Spawn != nil:
		if message.ID == wire.MainID && s.mainStarted != nil {
			s.mainStarted()
		}
		s.start(message.ID, message.Spawn, files)
	case message.Signal != nil && message.Signal.Relayed:
		s.after(groupWait, func() { s.signal(message.ID, *message.Signal) })
	case message.Signal != nil:
		s.signal(message.ID, *message.Signal)
	case message.Stop != nil:
		s.stop(message.Stop.Grace)
	case message.Replan != nil:
		s.reply(message.ID, s.replan(message.Replan))
	case message.Join != nil:
		namespaces, err := namespaceFiles()
		s.reply(message.ID, err, namespaces...)
	case message.Journal != nil:
		s.startJournal(message.Journal, files)
	case message.Dial != nil:
		go func() {
			conn, err := dial(message.Dial.Port)
			s.reply(message.ID, err, conn)
		}()
	}
}

// reply answers a request, and closes the files.
func (s *supervisor) reply(id int, err error, files ...*os.File) {
	var reply wire.Reply
	if err != nil {
		reply, files = wire.Reply{Error: err.Error(), Code: wire.ExitRefused}, nil
		if failure, ok := errors.AsType[*spawnError](err); ok {
			reply.Code = failure.code
		}
	}
	_ = s.conn.Send(wire.Message{ID: id, Reply: &reply}, files...)
	wire.CloseAll(files)
}

func (s *supervisor) start(id int, request *wire.Spawn, stdio []*os.File) {
	if id == wire.MainID {
		// What the group received before the command existed did not reach it.
		clear(s.fromGroup)
	}
	pid, master, err := s.spawn(id, request, stdio)
	if err == nil && !request.FindOnly {
		s.ids[pid] = id
	}
	if master != nil {
		s.reply(id, nil, master)
		return
	}
	s.reply(id, err)
}

func (s *supervisor) signal(id int, request wire.Signal) {
	for pid, known := range s.ids {
		switch {
		case known != id:
		case request.Relayed && s.fromGroup.take(request.Number) && inOwnGroup(pid):
		case id == wire.MainID:
			_ = unix.Kill(pid, request.Number)
		default:
			// It leads its own group, which stands in for the terminal's foreground job.
			_ = unix.Kill(-pid, request.Number)
		}
	}
}

func (s *supervisor) stop(grace time.Duration) {
	s.stopping = true
	if !proctree.Reap(s.changed) {
		s.over = true
		return
	}
	proctree.Signal(unix.SIGTERM)
	proctree.Signal(unix.SIGCONT)
	s.after(grace, func() { s.over = true })
}

func (s *supervisor) changed(pid int, status unix.WaitStatus) {
	id, asked := s.ids[pid]
	if !asked {
		return
	}
	report := wire.Status{Suspended: status.Stopped(), Code: status.ExitStatus()}
	if status.Signaled() {
		report.Code = wire.ExitSignalBase + int(status.Signal())
	}
	if !report.Suspended {
		delete(s.ids, pid)
		// While stopping, the rest of the tree has the grace period to finish.
		s.over = s.over || id == wire.MainID && !s.stopping
	}
	_ = s.conn.Send(wire.Message{ID: id, Status: &report})
}
