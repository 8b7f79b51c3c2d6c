package claude

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

type login struct{}

const oauthKey = "claudeAiOauth"

func (login) Name() string { return ".credentials.json" }

// Inside leaves out the tokens of MCP servers, which share the file.
func (login) Inside(host tree.Map) tree.Map {
	if tree.At[tree.Map](host, oauthKey) == nil {
		return nil
	}
	return tree.Map{oauthKey: host[oauthKey]}
}

func (login) Merge(host, untrusted tree.Map, signingIn bool) error {
	from := tree.At[tree.Map](untrusted, oauthKey)
	login := spec.TakeTokens(from, "accessToken", "refreshToken")
	expires, err := tree.At[json.Number](from, "expiresAt").Int64()
	if login == nil || err != nil {
		return spec.ErrNotLogin
	}
	if tree.At[tree.Map](host, oauthKey) == nil && !signingIn {
		return spec.ErrNewLogin
	}
	login["expiresAt"] = expires
	if expires, err := tree.At[json.Number](from, "refreshTokenExpiresAt").Int64(); err == nil {
		login["refreshTokenExpiresAt"] = expires
	}
	maps.Copy(login, spec.TakeTokens(from, "subscriptionType"))
	maps.Copy(login, spec.TakeTokens(from, "rateLimitTier"))
	scopes := tree.At[[]any](from, "scopes")
	malformed := func(scope any) bool { text, _ := scope.(string); return !spec.IsToken(text) }
	if len(scopes) > 0 && len(scopes) <= 32 && !slices.ContainsFunc(scopes, malformed) {
		login["scopes"] = scopes
	}
	tree.Overlay(host, tree.Map{oauthKey: login})
	return nil
}

func (login) SignOut(host tree.Map) { delete(host, oauthKey) }

func (login) Issued(t tree.Map) time.Time {
	expires, _ := tree.At[json.Number](t, oauthKey, "expiresAt").Int64()
	return time.UnixMilli(expires)
}
