package claude

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	loginFile = ".credentials.json"
	oauthKey  = "claudeAiOauth"
	tokenURL  = "https://platform.claude.com/v1/oauth/token"
	// clientID is Claude Code's public OAuth client.
	clientID = "9d1c250a-e61b-44d9-88ed-5944d1962f5e"
	// neverExpires is the start of 2100, in milliseconds. Only the launcher knows when the real token does.
	neverExpires = 4102444800000
)

var login = &spec.Login{
	File: loginFile, Locks: locks, Tokens: tokens, Renewal: renewal, Store: store,
	TokenURL: tokenURL, SignsIn: func(args []string) bool { return parse(args).SignsIn },
	Minting: []string{apiURL + "/api/oauth/claude_cli/create_api_key"}, Command: "claude auth login",
}

func locks(folder string) []spec.Lock {
	return []spec.Lock{
		{Path: path.Join(folder, ".oauth_refresh.lock"), IsFolder: true},
		{Path: folder + ".lock", IsFolder: true},
		{Path: path.Join(folder, ".storage-write.lock"), IsFolder: true},
	}
}

func tokens(file tree.Map) spec.Tokens {
	t := spec.Tokens{Access: tree.At[string](file, oauthKey, "accessToken"), Refresh: tree.At[string](file, oauthKey, "refreshToken")}
	if expires, err := tree.At[json.Number](file, oauthKey, "expiresAt").Float64(); err == nil {
		t.Expires = time.UnixMilli(int64(expires))
	}
	return t
}

func renewal(file tree.Map) tree.Map {
	request := tree.Map{"grant_type": "refresh_token", "refresh_token": tokens(file).Refresh, "client_id": cmp.Or(tree.At[string](file, oauthKey, "clientId"), clientID)}
	if scopes := tree.Strings(file, oauthKey, "scopes"); scopes != nil {
		request["scope"] = strings.Join(scopes, " ")
	}
	return request
}

func store(file tree.Map, issued spec.Issued, now time.Time) {
	after := func(seconds float64) int64 { return now.UnixMilli() + int64(seconds*1000) }
	renewed := tree.Map{"accessToken": issued.Access, "refreshToken": issued.Refresh, "expiresAt": after(cmp.Or(issued.Seconds, 3600))}
	if issued.RefreshSeconds > 0 {
		renewed["refreshTokenExpiresAt"] = after(issued.RefreshSeconds)
	}
	tree.Overlay(file, tree.Map{oauthKey: renewed})
}

// standInLogin describes the host's subscription with none of its tokens, nor those of MCP servers, which share the file.
func (c *session) standInLogin() tree.Map {
	inside := tree.Map{
		"accessToken": c.launch.StandIn("access", "sk-ant-oat01-"), "refreshToken": c.launch.StandIn("refresh", "sk-ant-ort01-"), "expiresAt": neverExpires,
	}
	for key, value := range tree.At[tree.Map](c.login, oauthKey) {
		if slices.Contains([]string{"scopes", "subscriptionType", "rateLimitTier"}, key) {
			inside[key] = value
		}
	}
	return tree.Map{oauthKey: inside}
}

func (c *session) subscription() *spec.Subscription {
	inside := c.standInLogin()
	return &spec.Subscription{TokenURL: tokenURL, Answer: tree.Map{
		"access_token": tokens(inside).Access, "refresh_token": tokens(inside).Refresh, "expires_in": 365 * 24 * 3600,
		"scope": strings.Join(tree.Strings(inside, oauthKey, "scopes"), " "),
	}}
}
