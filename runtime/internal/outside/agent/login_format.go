package agent

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// loginFormat is one agent's login file.
type loginFormat interface {
	name() string
	// inside is what a sandbox gets of the host's file: nil if it holds no login.
	inside(host tree) tree
	// merge copies the tokens, and nothing else, from a sandbox's file into the
	// host's. Unless the person is signing in, they may only renew a login.
	merge(host, untrusted tree, signingIn bool) error
	// signOut removes the login from the host's file.
	signOut(host tree)
	// issued orders two versions of a login.
	issued(tree) time.Time
}

var (
	errNotLogin = errors.New("it is not a valid login")
	errNewLogin = errors.New("it does not renew the host's login")
)

// isToken accepts the characters of OAuth tokens, JWTs, keys and ids.
func isToken(text string) bool {
	return text != "" && len(text) <= 16<<10 && !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-._~+/=:", r)
	})
}

// takeTokens returns the named strings, or nil unless each is a token.
func takeTokens(from tree, names ...string) tree {
	taken := tree{}
	for _, name := range names {
		if !isToken(at[string](from, name)) {
			return nil
		}
		taken[name] = from[name]
	}
	return taken
}

type claudeLogin struct{}

const claudeOAuth = "claudeAiOauth"

func (claudeLogin) name() string { return ".credentials.json" }

// inside leaves out the tokens of MCP servers, which share the file.
func (claudeLogin) inside(host tree) tree {
	if at[tree](host, claudeOAuth) == nil {
		return nil
	}
	return tree{claudeOAuth: host[claudeOAuth]}
}

func (claudeLogin) merge(host, untrusted tree, signingIn bool) error {
	from := at[tree](untrusted, claudeOAuth)
	login := takeTokens(from, "accessToken", "refreshToken")
	expires, err := at[json.Number](from, "expiresAt").Int64()
	if login == nil || err != nil {
		return errNotLogin
	}
	if at[tree](host, claudeOAuth) == nil && !signingIn {
		return errNewLogin
	}
	login["expiresAt"] = expires
	if expires, err := at[json.Number](from, "refreshTokenExpiresAt").Int64(); err == nil {
		login["refreshTokenExpiresAt"] = expires
	}
	maps.Copy(login, takeTokens(from, "subscriptionType"))
	maps.Copy(login, takeTokens(from, "rateLimitTier"))
	scopes := at[[]any](from, "scopes")
	malformed := func(scope any) bool { text, _ := scope.(string); return !isToken(text) }
	if len(scopes) > 0 && len(scopes) <= 32 && !slices.ContainsFunc(scopes, malformed) {
		login["scopes"] = scopes
	}
	overlay(host, tree{claudeOAuth: login})
	return nil
}

func (claudeLogin) signOut(host tree) { delete(host, claudeOAuth) }

func (claudeLogin) issued(t tree) time.Time {
	expires, _ := at[json.Number](t, claudeOAuth, "expiresAt").Int64()
	return time.UnixMilli(expires)
}

type codexLogin struct{}

const (
	openaiKey = "OPENAI_API_KEY"
	// keptOutside takes an API key's place in the login file, which concurrent
	// sandboxes share. Each gets its own stand-in through the environment.
	keptOutside = "sk-kept-outside-the-sandbox"
)

func (codexLogin) name() string { return "auth.json" }

// apiKey is the key, if that is what the file logs in with.
func (codexLogin) apiKey(t tree) string {
	if mode := at[string](t, "auth_mode"); mode != "" && mode != "apikey" {
		return ""
	}
	return at[string](t, openaiKey)
}

func (c codexLogin) inside(host tree) tree {
	if c.apiKey(host) != "" {
		return tree{"auth_mode": "apikey", openaiKey: keptOutside}
	}
	if at[tree](host, "tokens") == nil {
		return nil
	}
	login := tree{openaiKey: nil}
	for _, key := range []string{"auth_mode", "tokens", "last_refresh"} {
		if value, ok := host[key]; ok {
			login[key] = value
		}
	}
	return login
}

func (c codexLogin) merge(host, untrusted tree, signingIn bool) error {
	if key := c.apiKey(untrusted); signingIn && isToken(key) && key != keptOutside {
		clear(host)
		maps.Copy(host, tree{"auth_mode": "apikey", openaiKey: key})
		return nil
	}
	from := at[tree](untrusted, "tokens")
	tokens := takeTokens(from, "id_token", "access_token", "refresh_token")
	refreshed := c.issued(untrusted)
	if tokens == nil || refreshed.IsZero() {
		return errNotLogin
	}
	if signingIn {
		clear(host)
		host["auth_mode"] = "chatgpt"
		maps.Copy(tokens, takeTokens(from, "account_id"))
	} else if old := at[tree](host, "tokens"); old == nil || at[string](old, "account_id") != at[string](from, "account_id") {
		return errNewLogin
	}
	overlay(host, tree{"tokens": tokens, "last_refresh": refreshed.Format(time.RFC3339Nano)})
	return nil
}

func (codexLogin) signOut(host tree) { clear(host) }

func (codexLogin) issued(t tree) time.Time {
	refreshed, _ := time.Parse(time.RFC3339Nano, at[string](t, "last_refresh"))
	return refreshed
}
