package codex

import (
	"maps"
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

type login struct{}

const (
	apiKey = "OPENAI_API_KEY"
	// keptOutside takes an API key's place in the login file, which concurrent
	// sandboxes share. Each gets its own stand-in through the environment.
	keptOutside = "sk-kept-outside-the-sandbox"
)

func (login) Name() string { return "auth.json" }

// key is the key, if that is what the file logs in with.
func (login) key(t tree.Map) string {
	if mode := tree.At[string](t, "auth_mode"); mode != "" && mode != "apikey" {
		return ""
	}
	return tree.At[string](t, apiKey)
}

func (c login) Inside(host tree.Map) tree.Map {
	if c.key(host) != "" {
		return tree.Map{"auth_mode": "apikey", apiKey: keptOutside}
	}
	if tree.At[tree.Map](host, "tokens") == nil {
		return nil
	}
	login := tree.Map{apiKey: nil}
	for _, key := range []string{"auth_mode", "tokens", "last_refresh"} {
		if value, ok := host[key]; ok {
			login[key] = value
		}
	}
	return login
}

func (c login) Merge(host, untrusted tree.Map, signingIn bool) error {
	if key := c.key(untrusted); signingIn && spec.IsToken(key) && key != keptOutside {
		clear(host)
		maps.Copy(host, tree.Map{"auth_mode": "apikey", apiKey: key})
		return nil
	}
	from := tree.At[tree.Map](untrusted, "tokens")
	tokens := spec.TakeTokens(from, "id_token", "access_token", "refresh_token")
	refreshed := c.Issued(untrusted)
	if tokens == nil || refreshed.IsZero() {
		return spec.ErrNotLogin
	}
	if signingIn {
		clear(host)
		host["auth_mode"] = "chatgpt"
		maps.Copy(tokens, spec.TakeTokens(from, "account_id"))
	} else if old := tree.At[tree.Map](host, "tokens"); old == nil || tree.At[string](old, "account_id") != tree.At[string](from, "account_id") {
		return spec.ErrNewLogin
	}
	tree.Overlay(host, tree.Map{"tokens": tokens, "last_refresh": refreshed.Format(time.RFC3339Nano)})
	return nil
}

func (login) SignOut(host tree.Map) { clear(host) }

func (login) Issued(t tree.Map) time.Time {
	refreshed, _ := time.Parse(time.RFC3339Nano, tree.At[string](t, "last_refresh"))
	return refreshed
}
