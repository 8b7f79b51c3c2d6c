package landing

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

const (
	maxConfigBytes = 1 << 20
	configTimeout  = time.Minute
)

// configReader has git read config files. Any other parser would differ from it somewhere, and the
// difference would be a setting that is obeyed and was never judged.
type configReader struct {
	git func() (string, error)
	// known saves reading a file again as the old side of the next change.
	known map[[sha256.Size]byte][]content.GitSetting
}

func (j *Judge) findGit() (string, error) {
	return gitread.Find(j.Env, func(path string) bool { return gitread.Writable(j.Plan(), path) })
}

func (r *configReader) read(data []byte) ([]content.GitSetting, error) {
	const mostKnown = 64
	if len(data) > maxConfigBytes {
		return nil, notProposed("a git config of over 1 MiB is not judged")
	}
	sum := sha256.Sum256(data)
	if settings, ok := r.known[sum]; ok || len(data) == 0 {
		return settings, nil
	}
	git, err := r.git()
	if err != nil {
		return nil, err
	}
	settings, err := listSettings(git, data)
	if err != nil {
		return nil, err
	}
	if r.known == nil || len(r.known) == mostKnown {
		r.known = map[[sha256.Size]byte][]content.GitSetting{}
	}
	r.known[sum] = settings
	return settings, nil
}

// listSettings runs git in no repository, and with no config of its own to obey.
func listSettings(git string, data []byte) ([]content.GitSetting, error) {
	ctx, cancel := context.WithTimeout(context.Background(), configTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, git, "config", "--file", "-", "--no-includes", "--null", "--list")
	cmd.Dir, cmd.Stdin = "/", bytes.NewReader(data)
	cmd.Env = []string{"GIT_DIR=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "PATH=/dev/null", "LC_ALL=C"}
	// In a group of its own, so that a Ctrl-C meant for the command does not end it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	listed, err := cmd.Output()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, errors.New("git cannot read it as a config file")
	} else if err != nil {
		return nil, fmt.Errorf("running git to read it: %w", err)
	}
	var settings []content.GitSetting
	for line := range strings.SplitSeq(string(listed), "\x00") {
		if key, value, hasValue := strings.Cut(line, "\n"); hasValue {
			settings = append(settings, content.GitSetting{Key: key, Value: value})
		} else if key != "" {
			// A key alone is not one with an empty value, and no value can hold this byte.
			settings = append(settings, content.GitSetting{Key: key, Value: "\x00"})
		}
	}
	return settings, nil
}
