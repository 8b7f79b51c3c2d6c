package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	// renewEarly is how long before its end a token is renewed, as the agents do.
	renewEarly = 5 * time.Minute
	// renewPause keeps a sandbox from having the launcher renew in a loop.
	renewPause = 10 * time.Second
	// renewLimit bounds the wait for the locks, and then the request.
	renewLimit = time.Minute
)

// subscription supplies the access token of the host's login. The host's file is the only record of it, and
// a refresh token works once, so every renewal happens under the agent's locks, after another look at the file.
type subscription struct {
	loginFile
	tokenURL string

	mu sync.Mutex
	// refused is an access token that the provider no longer takes.
	refused string
	// tried is when a renewal last ended, and failure why it failed.
	tried   time.Time
	failure error
	closed  bool
}

// accessToken sends even a token that could not be renewed. The provider's refusal then makes the agent ask for a login.
func (s *subscription) accessToken(ctx context.Context, upstream http.RoundTripper) (string, error) {
	token, err := s.current(ctx, upstream)
	if token != "" {
		return token, nil
	}
	return "", err
}

// current returns the host's access token, with an error if that is due for a renewal that failed.
func (s *subscription) current(ctx context.Context, upstream http.RoundTripper) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The agent on the host may be halfway through writing the file.
	file, _ := readJSON(s.path())
	tokens := s.format.Tokens(file)
	switch {
	case !s.due(tokens):
		s.failure = nil
		return tokens.Access, nil
	case s.closed, tokens.Access != "" && time.Since(s.tried) < renewPause:
		return tokens.Access, s.failure
	}
	// A renewal that has begun is finished even if its client leaves, or the new refresh token would be lost.
	access, err := s.renew(context.WithoutCancel(ctx), upstream)
	if s.tried, s.failure = time.Now(), nil; err != nil {
		s.failure = fmt.Errorf("your login could not be renewed: %w; if that lasts, use `paddock run -- %s`", err, s.format.Command)
		return tokens.Access, s.failure
	}
	return access, nil
}

func (s *subscription) due(tokens spec.Tokens) bool {
	return tokens.Access == "" || tokens.Access == s.refused || !tokens.Expires.IsZero() && time.Until(tokens.Expires) < renewEarly
}

func (s *subscription) renew(ctx context.Context, upstream http.RoundTripper) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, renewLimit)
	defer cancel()
	unlock, err := s.lock(waiting)
	if err != nil {
		return "", err
	}
	defer unlock()
	file, err := readJSON(s.path())
	switch tokens := s.format.Tokens(file); {
	case err != nil:
		return "", err
	case !s.due(tokens):
		return tokens.Access, nil
	case tokens.Refresh == "":
		return "", fmt.Errorf("%s holds no refresh token", s.path())
	}
	if err := unix.Access(s.path(), unix.W_OK); err != nil {
		return "", fmt.Errorf("%s could not take the new tokens: %w", s.path(), err)
	}
	issued, err := s.request(ctx, upstream, s.format.Renewal(file))
	if err != nil {
		return "", err
	}
	if issued.Refresh == "" {
		issued.Refresh = s.format.Tokens(file).Refresh
	}
	s.format.Store(file, issued, time.Now())
	return issued.Access, writeJSON(s.path(), file)
}

func (s *subscription) request(ctx context.Context, upstream http.RoundTripper, body tree.Map) (issued spec.Issued, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.tokenURL, bytes.NewReader(tree.FormatJSON(body)))
	if err != nil {
		return issued, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := upstream.RoundTrip(request)
	if err != nil {
		return issued, err
	}
	defer response.Body.Close()
	// The body is never quoted: the sandbox hears of this error.
	if response.StatusCode != http.StatusOK {
		return issued, fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&issued) != nil || issued.Access == "" {
		return issued, errors.New("the answer of " + request.URL.Host + " holds no token")
	}
	return issued, nil
}

// watch passes a request on, and notes if the provider refuses its token. The agent's next attempt then renews it.
func (s *subscription) watch(r *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	response, err := upstream.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		s.mu.Lock()
		defer s.mu.Unlock()
		file, _ := readJSON(s.path())
		if token := s.format.Tokens(file).Access; token != "" && strings.HasSuffix(r.Header.Get("Authorization"), " "+token) {
			s.refused = token
		}
	}
	return response, err
}

// close waits for a renewal that is under way, and returns the failure of the last.
func (s *subscription) close() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.failure
}
