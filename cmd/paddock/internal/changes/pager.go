package changes

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// Page shows what write produces in the person's pager. The pager is never looked for in the project,
// where the run under review could have put one.
func Page(project string, write func(io.Writer) error) error {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || abspath.Within(project, dir) || abspath.Within(project, abspath.Real(dir))
	})
	pager := exec.Command("/bin/sh", "-c", cmp.Or(os.Getenv("PAGER"), "command -v less >/dev/null && exec less || exec cat"))
	pager.Env = append(os.Environ(), "PATH="+strings.Join(append(path, "/usr/bin", "/bin"), ":"), "LESS="+cmp.Or(os.Getenv("LESS"), "FX")+" -R")
	pager.Dir, pager.Stdout, pager.Stderr = "/", os.Stdout, os.Stderr
	in, err := pager.StdinPipe()
	if err == nil {
		err = pager.Start()
	}
	if err != nil {
		return err
	}
	signal.Ignore(os.Interrupt) // it is the pager's
	if err = write(in); errors.Is(err, syscall.EPIPE) {
		err = nil // the person has seen enough
	}
	in.Close()
	if failure := pager.Wait(); failure != nil && pager.ProcessState.ExitCode() >= 126 {
		return errors.New("the pager could not be run; set PAGER, or pass --no-pager")
	}
	return err
}
