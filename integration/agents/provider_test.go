//go:build integration

package agents_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestAGatewaysHeadersArriveAndStayOutside(t *testing.T) {
	eachAgent(t, func(s *session) {
		s.Policy(`posture = "allow"` + "\nnetwork.allow = [\"docs.example\"]")
		acts := []act{s.search()}
		if s.agent == "claude" {
			// Behind a gateway, Claude cannot ask its own provider about the domain.
			acts = append(acts, act{model.Tool("WebFetch", model.Args{"url": "https://docs.example/page", "prompt": "read it"}), []string{model.Done}})
		}
		s.serveAsProvider(model.Script{model.Main: steps(acts)})
		s.provider.Pages["docs.example/page"] = "a page"
		const token = model.Key + "-of-the-gateway"
		s.Setenv(pick(s, "ANTHROPIC_API_KEY", "GATEWAY_KEY"), model.Key)
		if s.agent == "claude" {
			s.Setenv("ANTHROPIC_BASE_URL", "https://gateway.example")
			s.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: blue\nX-Gateway-Token: "+token)
		} else {
			s.Setenv("TEAM", "blue")
			s.Setenv("GATEWAY_TOKEN", token)
			s.Write("~/.codex/config.toml", `model_provider = "mine"
[model_providers.mine]
name = "mine"
base_url = "https://gateway.example/v1"
env_key = "GATEWAY_KEY"
env_http_headers = { X-Team = "TEAM", X-Gateway-Token = "GATEWAY_TOKEN" }`)
		}
		s.headless().OK().Hides("denied")
		s.played(model.Main, acts)
		s.holds("the headers", fmt.Sprint(s.request(model.Main).Header), "X-Team:[blue]", "X-Gateway-Token:["+token+"]")
	})
}

func TestCodexReachesALocalModel(t *testing.T) {
	s := newSession(t, rig.New(t), "codex")
	s.serveAsProvider(model.Script{})
	s.model.Local = map[string]string{"/v1/models": `{"data": [{"id": "mine"}]}`}
	s.Setenv("CODEX_OSS_BASE_URL", s.model.URL+"/v1")
	s.headless("--oss", "--local-provider", "lmstudio", "-m", "mine").OK().Prints(model.Done)
}

func TestLoginsThatStayBehindAreNamed(t *testing.T) {
	s := newSession(t, rig.New(t), "claude")
	s.Write("~/.config/anthropic/credentials/default.json", "{}")
	for _, name := range []string{"CLAUDE_CODE_USE_BEDROCK", "AWS_SECRET_ACCESS_KEY", "CLAUDE_CODE_CLIENT_CERT", "CODEX_ACCESS_TOKEN"} {
		s.Setenv(name, "1")
	}
	named := []string{"left out: the login in " + s.Path("~/.config/anthropic"), "Bedrock", `env.pass = ["AWS_SECRET_ACCESS_KEY"]`, "$CLAUDE_CODE_CLIENT_CERT"}
	s.Paddock("run", "--", "claude", "--version").OK().Says(named...)
	s.Paddock("plan", "--", "claude").OK().Prints(named...)
	s.Paddock("run", "--allow-env", "AWS_*", "--", "claude", "--version").OK().Hides("AWS_SECRET_ACCESS_KEY")
	s.Paddock("plan", "--", "codex").OK().Prints("left out: the agent identity in $CODEX_ACCESS_TOKEN")
}

func TestWebSearchObeysTheNetworkRules(t *testing.T) {
	eachMode(t, func(s *session) {
		search := model.Tool(pick(s, "WebSearch", "web.run"), pick(s, model.Args{"query": "anything"}, model.Args{"search_query": []model.Args{{"q": "anything"}}}))
		s.serveAsProvider(model.Script{"CLOSED": {search}, "OPEN": {search}})
		s.useKey()
		// A search is a request of its own to the provider.
		live := func(marker, policy string) bool {
			s.Policy("posture = \"allow\"\n" + policy)
			s.Paddock(strings.Fields("run -- " + pick(s, "claude -p ", "codex --search exec ") + marker)...).OK()
			for _, request := range s.provider.Visits() {
				if strings.Contains(request.Body, pick(s, `"type":"web_search_2`, `"external_web_access":true`)) {
					return true
				}
			}
			return false
		}
		if live("CLOSED", "network.allow = [\"*\"]\nnetwork.deny = [\"secret.example\"]") {
			s.t.Error("the provider was asked to search past network.deny")
		}
		if !live("OPEN", `network.allow = ["*"]`) {
			s.t.Errorf("there was no search on an open network either: %+v", s.model.Results("OPEN"))
		}
	})
}

func TestANarrowRoleStartsNoWiderAgentOnTheDefaultModel(t *testing.T) {
	s := newSession(t, rig.New(t), "codex")
	spawn := func(task, role string) model.Step {
		return model.Tool("collaboration.spawn_agent", model.Args{"task_name": strings.ToLower(task), "message": task, "agent_type": role, "fork_turns": "none"})
	}
	s.serveAsProvider(model.Script{
		model.Main: {spawn("NARROW", "explorer"), model.Tool("collaboration.wait_agent", model.Args{})},
		"NARROW":   {spawn("WIDER", "worker")}, "WIDER": {model.Shell("touch wider")},
	})
	s.useKey()
	s.Policy("posture = \"allow\"\n[roles.explorer]\nwrite.allow = []\n[roles.worker]")
	s.headless().OK()
	s.played("NARROW", []act{{want: []string{`role "explorer" may not`}}})
	if s.Exists("wider") {
		t.Error("the wider agent ran")
	}
}
