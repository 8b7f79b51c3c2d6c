package model

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// TokenMark is in every token that an Issuer gives out.
const TokenMark = "dummy-token-of-the-scripted-issuer"

// Issuer is one subscription. As a real one does, it takes each refresh token only once.
type Issuer struct {
	issuerMu sync.Mutex
	// renewals numbers the current pair of tokens.
	renewals, replays int
	revoked           bool
}

// Renewals counts the renewals, and Replays the attempts with a refresh token that was not the current one.
func (i *Issuer) Renewals() (renewals, replays int) {
	i.issuerMu.Lock()
	defer i.issuerMu.Unlock()
	return i.renewals, i.replays
}

// Revoke refuses the current access token from now on.
func (i *Issuer) Revoke() {
	i.issuerMu.Lock()
	defer i.issuerMu.Unlock()
	i.revoked = true
}

// Login is the first pair of tokens as the agent stores it, with an access token that lasts for so long.
func Login(agent string, life time.Duration) string {
	if agent == "claude" {
		return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"sk-ant-oat01-%s","refreshToken":%q,"expiresAt":%d,"scopes":["user:inference","user:profile"],"subscriptionType":"team"}}`,
			accessMark(0), RefreshToken(0), time.Now().Add(life).UnixMilli())
	}
	return fmt.Sprintf(`{"auth_mode":"chatgpt","tokens":{"id_token":%q,"access_token":%q,"refresh_token":%q,"account_id":"me"},"last_refresh":%q}`,
		JWT(life, TokenMark+"-id"), JWT(life, accessMark(0)), RefreshToken(0), time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
}

// RefreshToken is the one that is valid after n renewals.
func RefreshToken(n int) string { return fmt.Sprintf("%s-refresh-%d", TokenMark, n) }

func accessMark(n int) string { return fmt.Sprintf("%s-access-%d", TokenMark, n) }

// JWT is a ChatGPT account's token.
func JWT(life time.Duration, signature string) string {
	claims := must(json.Marshal(Args{"email": "test@example.com", "exp": time.Now().Add(life).Unix(),
		"https://api.openai.com/auth": Args{"chatgpt_account_id": "me", "chatgpt_user_id": "user", "chatgpt_plan_type": "pro"}}))
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + "." + signature
}

func (i *Issuer) accepts(header http.Header) bool {
	i.issuerMu.Lock()
	defer i.issuerMu.Unlock()
	credential := header.Get("Authorization") + header.Get("X-Api-Key")
	return strings.HasSuffix(credential, Key) || !i.revoked && strings.HasSuffix(credential, accessMark(i.renewals))
}

func (i *Issuer) serveTokens(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Grant   string `json:"grant_type"`
		Refresh string `json:"refresh_token"`
	}
	if json.Unmarshal(body, &request) != nil {
		form, _ := url.ParseQuery(string(body))
		request.Grant, request.Refresh = form.Get("grant_type"), form.Get("refresh_token")
	}
	i.issuerMu.Lock()
	defer i.issuerMu.Unlock()
	switch {
	case request.Grant == "authorization_code":
	case request.Refresh == RefreshToken(i.renewals):
		i.renewals, i.revoked = i.renewals+1, false
	default:
		i.replays++
		writeJSON(w, http.StatusBadRequest, Args{"error": "invalid_grant"})
		return
	}
	const life = 8 * time.Hour
	answer := Args{"access_token": "sk-ant-oat01-" + accessMark(i.renewals), "refresh_token": RefreshToken(i.renewals),
		"expires_in": life.Seconds(), "scope": "user:inference user:profile"}
	if strings.HasPrefix(r.Host, "auth.openai.com") {
		answer["access_token"], answer["id_token"] = JWT(life, accessMark(i.renewals)), JWT(life, TokenMark+"-id")
	}
	writeJSON(w, http.StatusOK, answer)
}
