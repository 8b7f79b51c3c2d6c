package detach

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
)

// channelFD is where the holder, and then the launcher, find the process that asked for the run.
const channelFD = 3

// answer says that the run has started, or why not.
type answer struct {
	Failure string
	Notices []string
}

// Start runs argv, which is paddock, under a holder that listens on socket. It hands the
// request over to Receive, and returns once the launcher has called Answer.
func Start[Request any](ctx context.Context, socket string, argv, env []string, request Request) (notices []string, err error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(fds[0], true) // so that Close ends a read
	ours, theirs := os.NewFile(uintptr(fds[0]), "channel"), os.NewFile(uintptr(fds[1]), "channel")
	defer ours.Close()
	holder := &exec.Cmd{Path: argv[0], Args: append([]string{holderName, socket}, argv...), Env: env, Dir: "/",
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	err = holder.Start()
	theirs.Close()
	if err != nil {
		return nil, err
	}
	go func() { _ = holder.Wait() }()
	defer context.AfterFunc(ctx, func() { ours.Close() })()
	// If this fails, the answer says why.
	_ = json.NewEncoder(ours).Encode(pathjson.Escaped(request))
	var got answer
	switch err := json.NewDecoder(ours).Decode(&got); {
	case err != nil:
		return nil, errors.Join(errors.New("the detached launcher ended before it answered"), ctx.Err())
	case got.Failure != "":
		return nil, errors.New(got.Failure)
	}
	return got.Notices, nil
}

// Receive gives a detached launcher its request, and the channel for Answer.
func Receive[Request any]() (request Request, channel *os.File, err error) {
	unix.CloseOnExec(channelFD)
	channel = os.NewFile(channelFD, "channel")
	err = json.NewDecoder(channel).Decode(&request)
	return pathjson.Unescaped(request), channel, err
}

// Answer tells Start how the launch went. It reports whether anyone still waited for that.
func Answer(channel *os.File, notices []string, failure error) bool {
	defer channel.Close()
	a := answer{Notices: notices}
	if failure != nil {
		a.Failure = failure.Error()
	}
	return json.NewEncoder(channel).Encode(a) == nil
}
