package codex

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"path"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const (
	loginFile = "auth.json"
	authURL   = "https://auth.openai.com"
	tokenURL  = authURL + "/oauth/token"
	// clientID is Codex's public OAuth client.
	clientID = "app_EMoamEEZ73f0CkXaXp7hrann"
	// accountClaims is the part of a token that says whose it is.
	accountClaims = "https://api.openai.com/auth"
	// assumedLife is how long Codex keeps a token that does not say when it expires.
	assumedLife = 8 * 24 * time.Hour
	// neverExpires is the start of 2100. Only the launcher knows when the real token does.
	neverExpires = 4102444800
)

var login = &spec.Login{
	File: loginFile, Locks: locks, Tokens: tokens, Renewal: renewal, Store: store,
	TokenURL: tokenURL, SignsIn: func(args []string) bool { return parse(args).SignsIn }, Command: "codex login --device-auth",
}

func locks(folder string) []spec.Lock {
	return []spec.Lock{{Path: path.Join(folder, "auth.lock")}, {Path: path.Join(folder, loginFile+".lock")}}
}

func tokens(file tree.Map) spec.Tokens {
	held := tree.At[tree.Map](file, "tokens")
	t := spec.Tokens{Access: tree.At[string](held, "access_token"), Refresh: tree.At[string](held, "refresh_token"), ID: tree.At[string](held, "id_token")}
	if expires, err := tree.At[json.Number](claims(t.Access), "exp").Int64(); err == nil {
		t.Expires = time.Unix(expires, 0)
	} else if renewed, err := time.Parse(time.RFC3339Nano, tree.At[string](file, "last_refresh")); err == nil {
		t.Expires = renewed.Add(assumedLife)
	}
	return t
}

func claims(token string) tree.Map {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	data, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(payload, "="))
	parsed, _ := tree.ParseJSON(data)
	return parsed
}

func renewal(file tree.Map) tree.Map {
	return tree.Map{"client_id": clientID, "grant_type": "refresh_token", "refresh_token": tokens(file).Refresh}
}

func store(file tree.Map, issued spec.Issued, now time.Time) {
	tree.Overlay(file, tree.Map{"last_refresh": now.UTC().Format(time.RFC3339Nano), "tokens": tree.Map{
		"access_token": issued.Access, "refresh_token": issued.Refresh, "id_token": cmp.Or(issued.ID, tokens(file).ID),
	}})
}

// standInTokens say whose the account is, as Codex reads that from them, and are signed by nobody.
func (c *session) standInTokens() tree.Map {
	real := tokens(c.login)
	token := func(label string, claims tree.Map) string {
		claims["exp"] = neverExpires
		payload, _ := json.Marshal(claims)
		return "e30." + base64.RawURLEncoding.EncodeToString(payload) + "." + c.launch.StandIn(label, "")
	}
	// Concurrent runs share the file, so the access token holds only what a renewal does not change.
	account := tree.Map{}
	for _, name := range []string{"chatgpt_account_id", "chatgpt_user_id", "chatgpt_account_user_id"} {
		if value := tree.At[string](claims(real.Access), accountClaims, name); value != "" {
			account[name] = value
		}
	}
	identity := tree.Map{}
	for _, name := range []string{"email", accountClaims, "https://api.openai.com/profile"} {
		if value, ok := claims(real.ID)[name]; ok {
			identity[name] = value
		}
	}
	return tree.Map{
		"access_token": token("access", tree.Map{accountClaims: account}), "id_token": token("id", identity),
		"refresh_token": c.launch.StandIn("refresh", ""),
	}
}
