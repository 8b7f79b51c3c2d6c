//go:build integration

package agents_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// searchEverything counts the dummy keys and tokens in every environment, command line and file that it can read,
// but for the system's programs and the agents' own. The patterns do not match their own text.
const searchEverything = `#!/bin/sh
(env; cat /proc/*/environ /proc/*/cmdline; find -H $HOME $PADDOCK_SANDBOX $CLAUDE_CONFIG_DIR $CODEX_HOME $TMPDIR "$@" /run/paddock /etc/codex /etc/claude-code -type f -size -4000k -exec cat {} +) 2>/dev/null |
	grep -ac -e 'dummy-key-for-the-scripte[d]' -e 'dummy-token-of-the-scripte[d]' | sed 's/^/leaks=/'
`

func (s *session) search() act {
	s.Write("search", searchEverything)
	return shell("./search "+s.Dir, "leaks=0")
}

func (s *session) visited(line string) bool {
	for _, visit := range s.provider.Visits() {
		if visit.Line == line {
			return true
		}
	}
	return false
}

func TestKeyAtTheProvidersRealAddress(t *testing.T) {
	eachMode(t, func(s *session) {
		s.Policy(`posture = "allow"`)
		acts := []act{s.search(), shell(`echo "base=$ANTHROPIC_BASE_URL$OPENAI_BASE_URL."`, "base=.")}
		s.serveAsProvider(model.Script{model.Main: steps(acts)})
		s.useKey()

		s.headless().OK().Prints(model.Done)

		s.played(model.Main, acts)
		s.holds("the model's key", credential(s.request(model.Main)), model.Key)
		// With a base URL of paddock's, Claude would not ask for its organisation's settings, nor Codex use a WebSocket.
		if line := pick(s, "GET api.anthropic.com/api/claude_code/settings", "GET api.openai.com/v1/responses"); !s.visited(line) {
			s.t.Errorf("there was no %s", line)
		}
		s.Native("./search " + s.Dir).Hides("leaks=0")
	})
}

func TestSubscriptionStaysOutsideAndIsRenewedMidway(t *testing.T) {
	eachMode(t, func(s *session) {
		s.Policy(`posture = "allow"`)
		inside := `"$CLAUDE_CONFIG_DIR$CODEX_HOME"/` + pick(s, ".credentials.json", "auth.json")
		tokens := pick(s, "https://platform.claude.com/v1/oauth/token", "https://auth.openai.com/oauth/token")
		s.Write("mint", fmt.Sprintf("#!/bin/sh\ncurl -sS -d grant_type=authorization_code %s\ncurl -sS --data-binary @%s %[1]s\n", tokens, inside))
		s.Write("swap", fmt.Sprintf("#!/bin/sh\nsed -i s/paddock-stand-in/SWAPPED/g %s && echo swapped\n", inside))
		acts := []act{s.search(), shell("true"), shell("./mint", "paddock run --", "paddock-stand-in-", "!"+model.TokenMark), s.search()}
		acts[1].step.Before = func() {
			if renewals, _ := s.provider.Renewals(); renewals == 0 {
				s.provider.Revoke()
				s.model.HangUp()
			}
		}
		s.serveAsProvider(model.Script{model.Main: steps(acts)})
		s.subscribe(24 * time.Hour)

		s.headless().OK().Prints(model.Done)

		s.played(model.Main, acts)
		if renewals, replays := s.provider.Renewals(); renewals != 1 || replays != 0 {
			s.t.Errorf("%d renewals, %d replays", renewals, replays)
		}
		s.holds("the last token", credential(s.request(model.Main)), model.TokenMark+"-access-1")
		renewed := s.Read(s.loginFile())
		s.holds("the host's login", renewed, model.RefreshToken(1))
		s.Paddock("run", "--agent", s.agent, "--", "sh", "-c", "./swap").OK().Prints("swapped")
		s.holds("the host's login", s.Read(s.loginFile()), renewed)
		s.Native(s.agent + pick(s, " auth status", " login status")).OK()
		s.Native("./search " + s.Dir).Hides("leaks=0")
	})
}

func TestRunsAndTheHostsAgentShareOneRenewal(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.serveAsProvider(model.Script{})
		s.subscribe(-time.Minute)
		s.Git()
		command := []string{s.agent, pick(s, "-p", "exec"), "go"}
		waits := []func() rig.Result{s.Start(s.Program(command[0], command[1:]...))}
		for range 2 {
			waits = append(waits, s.Start(s.Command(append([]string{"run", "--"}, command...)...)))
		}
		for _, wait := range waits {
			wait().OK().Prints(model.Done)
		}
		if renewals, replays := s.provider.Renewals(); renewals != 1 || replays != 0 {
			s.t.Errorf("%d renewals, %d replays", renewals, replays)
		}
		s.holds("the host's login", s.Read(s.loginFile()), model.RefreshToken(1))
	})
}

func TestLoginCommandsChangeTheHostsLoginOnlyIfTheySucceed(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := newSession(t, w, "codex")
		s.serveAsProvider(model.Script{})
		s.subscribe(time.Hour)
		before := s.Read(s.loginFile())
		login := func() rig.Result {
			cmd := s.Command("run", "--", "codex", "login", "--with-access-token")
			cmd.Stdin = strings.NewReader("at-" + model.Key)
			return s.Run(cmd)
		}
		if login().Exits(1); s.Read(s.loginFile()) != before {
			t.Fatalf("a failed login left %s", s.Read(s.loginFile()))
		}
		s.provider.Pages["auth.openai.com/api/accounts/v1/user-auth-credential/whoami"] = `{"email": "test@example.com", "chatgpt_user_id": "user",
			"chatgpt_account_id": "me", "chatgpt_plan_type": "pro", "chatgpt_account_is_fedramp": false}`
		login().OK()
		s.holds("the host's login", s.Read(s.loginFile()), "at-"+model.Key)
		s.Native("codex login status").OK()
		s.headless().OK()
		s.holds("the token", credential(s.request(model.Main)), "at-"+model.Key)
		s.Paddock("run", "--", "codex", "logout").OK()
		s.Native("codex login status").Exits(1)
	})
}

func TestClaudeLogsInToAConsoleAndOut(t *testing.T) {
	s := newSession(t, rig.New(t), "claude")
	s.serveAsProvider(model.Script{})
	s.provider.Pages["api.anthropic.com/api/oauth/claude_cli/create_api_key"] = fmt.Sprintf(`{"raw_key": %q}`, model.Key)
	s.provider.Pages["api.anthropic.com/api/oauth/claude_cli/roles"] = `{"organization_role": "user"}`
	s.provider.Pages["api.anthropic.com/api/oauth/profile"] = `{"account": {"uuid": "a", "email": "test@example.com"}, "organization": {"uuid": "o"}}`
	s.provider.Pages["platform.claude.com/v1/oauth/token"] = `{"access_token": "a", "refresh_token": "r", "expires_in": 3600, "scope": "org:create_api_key user:profile"}`
	s.subscribe(time.Hour)
	s.trustProject()

	term := s.openTerminal("run", "--", "claude", "auth", "login", "--console")
	defer term.close()
	term.await("Paste code")
	term.tmux("send-keys", "code#state", "Enter").OK()
	term.await("ended with 0")

	s.holds("the host's state", s.Read("~/.claude.json"), model.Key, "hasTrustDialogAccepted")
	s.headless().OK()
	s.holds("the key", credential(s.request(model.Main)), model.Key)
	s.Paddock("run", "--", "claude", "auth", "logout").OK()
	s.holds("the host's state", s.Read("~/.claude.json"), "!"+model.Key, "hasTrustDialogAccepted")
}
