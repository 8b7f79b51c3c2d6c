package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
)

const (
	// HelperName is the name under which git in a sandbox runs paddock.
	HelperName = "git-remote-" + scheme
	scheme     = "paddock"
	// Route is where the helper connects. The query has "remote" and "service".
	Route = "/internal/git"

	fetchService = "git-upload-pack"
	pushService  = "git-receive-pack"
)

// Dispatch never returns if git started this process as its remote helper.
func Dispatch() {
	if filepath.Base(os.Args[0]) != HelperName {
		return
	}
	if err := help(os.Args[1:], bufio.NewReader(os.Stdin)); err != nil {
		fmt.Fprintln(os.Stderr, "paddock:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// help runs inside, and decides nothing.
func help(args []string, in *bufio.Reader) error {
	if len(args) == 0 || os.Getenv(draft.InsideVariable) == "" {
		return errors.New("git runs this in a sandbox whose policy has git.fetch or git.push")
	}
	for {
		line, _ := in.ReadString('\n')
		switch verb, service, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case "":
			return nil
		case "capabilities":
			fmt.Print("connect\n\n")
		case "connect":
			return relay(url.Values{"remote": {args[0]}, "service": {service}}, in)
		default:
			return fmt.Errorf("git asked for %q, which this helper does not do", verb)
		}
	}
}

func relay(query url.Values, in io.Reader) error {
	conn, err := control.Upgrade(context.Background(), filepath.Join(os.Getenv(draft.InsideVariable), draft.InsideSocket), Route+"?"+query.Encode())
	if err != nil {
		return fmt.Errorf("cannot reach the launcher: %w", err)
	}
	defer conn.Close()
	fmt.Println()
	fetching := query.Get("service") == fetchService
	go func() {
		_, _ = io.Copy(conn, in)
		// Git stops writing with its last request, but the launcher can vouch only for what has been stored.
		if fetching {
			awaitNoReader()
		}
		_ = conn.CloseWrite()
		if !fetching {
			awaitNoReader()
			os.Exit(0)
		}
	}()
	for answers := bufio.NewReader(conn); ; {
		p, err := readPacket(answers)
		switch {
		case err != nil:
			return fmt.Errorf("the launcher broke off: %w", err)
		case len(p) == len(flush):
			return nil
		case p[4] == failureBand:
			return errors.New(p[5:])
		case p[4] == messageBand:
			fmt.Fprint(os.Stderr, p[5:])
		default:
			if _, err := os.Stdout.WriteString(p[5:]); err != nil {
				return err
			}
		}
	}
}

// awaitNoReader returns when git has all that it wants, or has been killed.
func awaitNoReader() {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdout)}}, -1)
	}
}
