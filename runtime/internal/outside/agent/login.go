package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	maxLogin           = 256 << 10
	loginRecordVersion = 1
)

// login keeps the host's login file and one agent folder's copy in step.
// Refresh tokens rotate, so whichever side renews them logs the other out
// unless it hears of it.
type login struct {
	format spec.Login
	// hostDir is the agent's own folder on the host, and agentDir the sandbox's.
	hostDir, agentDir string
	// signingIn is set when the person's command is the agent's login or logout.
	signingIn bool
}

// loginRecord says what both sides held when they last agreed, which tells who
// changed since, even across a crash. It lies beside the agent folder, out of
// any sandbox's reach.
type loginRecord struct {
	Version int    `json:"version"`
	Source  string `json:"source"`
	Host    string `json:"host"`
	Inside  string `json:"inside"`
}

func (l login) hostFile() string { return abspath.Real(filepath.Join(l.hostDir, l.format.Name())) }

func (l login) recordFile() string { return l.agentDir + ".login.json" }

func (l login) record() (loginRecord, error) {
	var record loginRecord
	data, err := readHost(l.recordFile())
	if err != nil || json.Unmarshal(data, &record) != nil {
		return loginRecord{}, err
	}
	if record.Version > loginRecordVersion {
		return record, fmt.Errorf("%s has version %d: a newer paddock wrote it; upgrade paddock", l.recordFile(), record.Version)
	}
	return record, nil
}

func digest(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// moment is when a sync happens. Only at the start and the end is a missing or
// broken file known not to be half-way through a rewrite.
type moment int

const (
	atStart moment = iota
	running
	atEnd
	// recovering only hands on what another project's sandbox renewed.
	recovering
)

// recoverOthers brings home the tokens of sandboxes that crashed before they could.
func (l login) recoverOthers() {
	agents := filepath.Dir(l.agentDir)
	projects := filepath.Dir(filepath.Dir(agents))
	entries, _ := os.ReadDir(projects)
	for _, entry := range entries {
		other := login{format: l.format, hostDir: l.hostDir}
		other.agentDir = filepath.Join(projects, entry.Name(), filepath.Base(agents), filepath.Base(l.agentDir))
		if other.agentDir != l.agentDir && exists(other.recordFile()) {
			_ = other.sync(recovering)
		}
	}
}

func (l login) sync(when moment) error {
	// Locking the folder orders all launchers and adds no file to it.
	if lock, err := os.Open(l.hostDir); err == nil {
		defer lock.Close()
		for errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX), unix.EINTR) {
		}
	}
	record, err := l.record()
	if err != nil {
		return err
	}
	dir, err := openFolder(l.agentDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	hostData, err := readHost(l.hostFile())
	if err != nil {
		return err
	}
	host, err := tree.ParseJSON(hostData)
	if err != nil || when == running && hostData != nil && len(hostData) == 0 {
		// The agent on the host is writing it, or will itself ask for a new login.
		return nil
	}
	insideData := dir.read(l.format.Name(), maxLogin)

	now := loginRecord{Version: loginRecordVersion, Source: digest([]byte(l.hostDir)), Host: digest(hostData), Inside: digest(insideData)}
	hostChanged := now.Host != record.Host || now.Source != record.Source
	var refused error
	if now.Inside != record.Inside && now.Source == record.Source {
		if refused = l.accept(host, insideData, when); refused == nil {
			if hostData, err = l.writeHost(host); err != nil {
				return err
			}
			now.Host = digest(hostData)
			// Through JSON again, as the host's file is read.
			host, _ = tree.ParseJSON(hostData)
		} else if when == recovering || when == running && !hostChanged && !errors.Is(refused, errStale) {
			return nil
		}
	} else if when == recovering || !hostChanged && when != atStart {
		return nil
	}

	switch wanted := l.format.Inside(host); {
	case wanted != nil:
		insideData = tree.FormatJSON(wanted)
		now.Inside, err = digest(insideData), dir.write(l.format.Name(), insideData)
	case hostChanged && record.Host != "":
		// The person logged out on the host. Otherwise a login made inside stays there.
		now.Inside, err = "", dir.remove(l.format.Name())
	}
	if err == nil && now != record {
		data, _ := json.Marshal(now)
		err = state.WriteFile(l.recordFile(), data, 0o600)
	}
	if err == nil && when == atEnd && errors.Is(refused, spec.ErrNewLogin) && l.format.Inside(host) != nil {
		return fmt.Errorf("the login that the sandbox wrote was dropped: %w; log in outside the sandbox to change accounts", refused)
	}
	return err
}

var errStale = errors.New("the host's login is newer")

// accept applies a sandbox's login file to the host's, if it may be.
func (l login) accept(host tree.Map, insideData []byte, when moment) error {
	inside, err := tree.ParseJSON(insideData)
	switch {
	case err != nil:
		return spec.ErrNotLogin
	case l.format.Inside(inside) == nil && l.signingIn && when == atEnd:
		l.format.SignOut(host)
		return nil
	case l.format.Inside(inside) == nil:
		return spec.ErrNotLogin
	case !l.signingIn && l.format.Issued(inside).Before(l.format.Issued(host)):
		return errStale
	}
	return l.format.Merge(host, inside, l.signingIn && when != atStart)
}

func (l login) writeHost(host tree.Map) ([]byte, error) {
	if len(host) == 0 {
		return nil, os.RemoveAll(l.hostFile())
	}
	data := tree.FormatJSON(host)
	err := state.WriteFile(l.hostFile(), data, 0o600)
	if errors.Is(err, unix.EBUSY) {
		// A container has the file itself mounted, so it cannot be replaced.
		err = os.WriteFile(l.hostFile(), data, 0o600)
	}
	return data, err
}
