package agent

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

// issuer takes each refresh token once.
type issuer struct{ renewals, replays atomic.Int32 }

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	if !strings.Contains(string(body), fmt.Sprintf(`"REAL-refresh-%d"`, i.renewals.Load())) {
		i.replays.Add(1)
		return answer(r, http.StatusBadRequest, tree.Map{"error": "invalid_grant"}), nil
	}
	n := i.renewals.Add(1)
	return answer(r, http.StatusOK, tree.Map{"access_token": fmt.Sprint("REAL-access-", n), "refresh_token": fmt.Sprint("REAL-refresh-", n), "expires_in": 3600}), nil
}

// subscriber has a login that has expired.
func subscriber(t *testing.T, name string) (h host, file string) {
	h = newHost(t, name)
	h.write(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"REAL-access-0","refreshToken":"REAL-refresh-0","expiresAt":1},"other":"kept"}`)
	h.write(".codex/auth.json", `{"tokens":{"access_token":"REAL-access-0","refresh_token":"REAL-refresh-0"},"last_refresh":"2020-01-01T00:00:00Z","other":"kept"}`)
	return h, h.discover().subscription.path()
}

func TestManyRunsRenewALoginOnce(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		h, file := subscriber(t, name)
		var provider issuer
		var runs sync.WaitGroup
		for range 8 {
			s := h.discover().subscription
			runs.Go(func() {
				if token, err := s.current(t.Context(), &provider); token != "REAL-access-1" || err != nil {
					t.Errorf("%s: got %q, %v", name, token, err)
				}
			})
		}
		runs.Wait()
		if provider.renewals.Load() != 1 || provider.replays.Load() != 0 {
			t.Errorf("%s: %d renewals, %d replays", name, provider.renewals.Load(), provider.replays.Load())
		}
		h.holds(h.read(file), "REAL-refresh-1", "kept")
		h.holds(h.visible(h.prepare()), "!REAL", "paddock-stand-in-")
	}
}

func TestRenewalWaitsForTheAgentsLock(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		h, _ := subscriber(t, name)
		s := h.discover().subscription
		for _, lock := range s.format.Locks(s.folder) {
			try := tryFlock
			if lock.IsFolder {
				try = tryFolderLock
			}
			release, err := try(lock.Path)
			h.must(err)
			ctx, cancel := context.WithTimeout(t.Context(), 2*retryLock)
			_, err = s.lock(ctx)
			h.holds(fmt.Sprint(err), lock.Path, "another program holds it")
			cancel()
			release()
			if lock.IsFolder {
				// As an agent that was killed leaves it.
				h.must(os.Mkdir(lock.Path, 0o700))
				h.must(os.Chtimes(lock.Path, time.Time{}, time.Now().Add(-2*staleLock)))
			}
			unlock, err := s.lock(t.Context())
			h.must(err)
			unlock()
		}
	}
}

func TestAFailedRenewalLeavesTheLoginAndIsNotRepeated(t *testing.T) {
	h, file := subscriber(t, "claude")
	before, s := h.read(file), h.discover().subscription
	var provider issuer
	provider.renewals.Store(5)
	for range 3 {
		if token, err := s.accessToken(t.Context(), &provider); token != "REAL-access-0" || err != nil {
			t.Errorf("got %q, %v", token, err)
		}
	}
	if provider.replays.Load() != 1 || h.read(file) != before {
		t.Errorf("%d attempts left %s", provider.replays.Load(), h.read(file))
	}
	h.holds(fmt.Sprint(s.close()), "answered 400", "claude auth login", "!REAL")
}

func TestTokensOfEarlierRunsAreRemoved(t *testing.T) {
	h, _ := subscriber(t, "claude")
	h.prepare()
	const old = "state/projects/old/agents/codex"
	h.write(old+"/auth.json", `{"tokens":{"access_token":"REAL"}}`)
	h.write(old+"/history.jsonl", "kept")
	record, err := os.ReadFile("testdata/login-v1.json")
	h.must(err)
	h.write(old+".login.json", string(record))
	h.must(ReadyState(h.State, false))
	if exists(h.path(old+"/auth.json")) || exists(h.path(old+".login.json")) || h.read(old+"/history.jsonl") != "kept" || !exists(h.inside(".credentials.json")) {
		t.Error("the tokens stayed, or more than they went")
	}
}

func TestStandInsDifferByFolderAndKey(t *testing.T) {
	h := newHost(t, "claude")
	keyless := newMachine(h.Launch).StandIn("a", "")
	h.must(ReadyState(h.State, true))
	first := newMachine(h.Launch).StandIn("a", "")
	h.must(ReadyState(h.State, true))
	if first == keyless || first != newMachine(h.Launch).StandIn("a", "") || first == newMachine(h.in("other").Launch).StandIn("a", "") {
		t.Errorf("got %s", first)
	}
}
