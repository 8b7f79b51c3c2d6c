//go:build integration

package agents_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// A difference is a fact that holds only outside paddock ("- ") or only inside ("+ ").
type difference struct{ pattern, reason string }

func expectedDifferences(s *session) []difference {
	list := []difference{
		{`. header (Content-Length|Sec-Websocket-Key|X-Claude-Code-Prev-Tool-Durations):|. body\S*create_time:|. body.input.output: (Chunk ID|Wall time)`, "differs between any two runs"},
		{`. header (Accept-Encoding|Connection):`, "the proxy has connections of its own, and searches each answer for the token"},
	}
	if s.agent == "claude" {
		return append(list,
			difference{`. setting.messaging_socket_path:|. body.messages.content: - Scratchpad directory`, "these are in the sandbox's temp folder"},
			difference{`. tool Artifact\.|. body.system.text: To make a small change to (a page|an artifact)`, "under any PreToolUse hook, Claude changes a page with Edit, which the hook sees"},
			difference{`- request GET (downloads.claude.ai|raw.githubusercontent.com)/|- request POST \S*datadoghq.com/`, "news, updates and analytics stay off"})
	}
	list = append(list,
		difference{`. setting.payload.(active_permission_profile|permission_profile|file_system_sandbox_policy|sandbox_policy)\.`, "paddock's sandbox takes the place of Codex's"},
		difference{`. body.input.content.text: (<filesystem>|Filesystem sandboxing|The writable roots)|. header X-Codex-Turn-Metadata: "sandbox(_mode)?":`, "the same"},
		difference{`. body.client_metadata.x-codex-turn-metadata:`, "repeats that header"},
		difference{`\+ body.input.internal_chat_message_metadata_passthrough.\S*(: \S*developer_instructions|from_additional_requirements)`, "labels the summary of the policy"},
		difference{`- request (POST ab.chatgpt.com|GET (api.github.com|github.com|raw.githubusercontent.com))/`, "news, updates and analytics stay off"})
	if !s.Namespaces() {
		list = append(list, difference{`- tool exec.description:`, "only managed requirements keep web search from going live, so it is off"})
	}
	return list
}

// record is what an agent did in one conversation, as a set of facts.
type record map[string]bool

// varying is what differs between any two runs: ids, times, and the folders of a test's world.
var varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32,}|\b[0-9a-f]{7}\b|20\d\d-\d\d-\d\d[T\d:.Z-]*|\bw\d{4,}\b|\b\d{10,}\b|cch=\w+|e30\.[\w-]+`)

// agentFolder is the agent's own, wherever that is.
var agentFolder = regexp.MustCompile(`/run/paddock/agent|/srv/X/home/\.(claude|codex|local/state/paddock/projects/[^/]+/agents/\w+)`)

func (r record) add(format string, args ...any) {
	r[agentFolder.ReplaceAllString(varying.ReplaceAllString(fmt.Sprintf(format, args...), "X"), "FOLDER")] = true
}

// addAll takes a fact from each leaf of a JSON value, and from each line of a text.
func (r record) addAll(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		if tools, ok := value["tools"].([]any); ok {
			r.addTools(tools)
		}
		for key, item := range value {
			if key != "tools" {
				r.addAll(name+"."+key, item)
			}
		}
	case []any:
		for _, item := range value {
			r.addAll(name, item)
		}
	default:
		for line := range strings.Lines(fmt.Sprint(value)) {
			if line = strings.TrimSpace(line); line != "" {
				r.add("%s: %s", name, line)
			}
		}
	}
}

func (r record) addTools(tools []any) {
	for _, item := range tools {
		tool, isDefinition := item.(map[string]any)
		if inner, isNamespace := tool["tools"].([]any); isNamespace {
			r.addTools(inner)
		} else if isDefinition {
			r.addAll(fmt.Sprint("tool ", cmp.Or(tool["name"], tool["type"])), tool)
		} else {
			r.add("tool %v", item)
		}
	}
}

// converse holds one conversation, in a terminal or not, and records the requests, the tools and the settings in force.
func (s *session) converse(interactive bool, paddock ...string) record {
	s.Git()
	s.serveAsProvider(model.Script{"GET-TO-WORK": {model.Shell("ls")}})
	s.subscribe(24 * time.Hour)
	// An interactive Claude does not wait for its servers, so their place in the prompt would vary.
	if interactive && s.agent == "claude" {
		s.trustProject()
	} else {
		s.addServer()
	}
	s.Write("~/."+s.agent+"/"+pick(s, "CLAUDE.md", "AGENTS.md"), "MY-INSTRUCTIONS\n")
	s.Write("~/."+s.agent+"/skills/mine/SKILL.md", "---\nname: mine\ndescription: MY-SKILL\n---\nHelp.\n")
	// Claude words its prompt by the mode, which the posture chooses, and by whether anything is appended to it.
	command := slices.Concat(paddock, pick(s, []string{"claude", "--permission-mode", "acceptEdits", "--append-system-prompt", "MY-FLAG"}, []string{"codex"}))
	var said string
	r := record{}
	if interactive {
		term := s.openProgram(command...)
		defer term.close()
		term.prompt("GET-TO-WORK")
		term.await(model.Done, "Enter")
		term.await("ended with 0", "C-d")
		said = term.tmux("capture-pane", "-p", "-S", "-").OK().Stdout
	} else {
		command = append(command, pick(s, []string{"-p", "--output-format", "stream-json", "--verbose"}, []string{"exec"})...)
		result := s.Run(s.Program(command[0], append(command[1:], "GET-TO-WORK")...)).OK()
		r.addSettings(result.Stdout)
		said = result.Stderr
	}
	r.addSettings(s.Native(`find ~ -name '*.jsonl' \( -path '*/sessions/*' -o -path '*/projects/-*' \) -exec cat {} +`).OK().Stdout)
	for _, visit := range s.provider.Visits() {
		r.add("request %s", visit.Line)
	}
	request := s.request("GET-TO-WORK")
	for name, values := range request.Header {
		r.addAll("header "+name, strings.ReplaceAll(values[0], ",", "\n"))
	}
	var body map[string]any
	rig.Must(s.t, json.Unmarshal([]byte(request.Body), &body))
	r.addAll("body", body)
	if paddock != nil {
		s.holds("the end of the run", said, "!paddock: denied", "!waiting (paddock")
	}
	return r
}

// addSettings takes the records in which an agent states how it is set up.
func (r record) addSettings(lines string) {
	for line := range strings.Lines(lines) {
		var event map[string]any
		if json.Unmarshal([]byte(line), &event) == nil && (event["subtype"] == "init" || event["type"] == "turn_context" || event["type"] == "permission-mode") {
			r.addAll("setting", event)
		}
	}
}

func (r record) without(other record, sign string) (lines []string) {
	for _, fact := range slices.Sorted(maps.Keys(r)) {
		if !other[fact] {
			lines = append(lines, sign+fact)
		}
	}
	return lines
}

func TestAgentsDoInsideWhatTheyDoOutside(t *testing.T) {
	for _, name := range []string{"claude/headless", "claude/interactive", "codex/headless", "codex/interactive"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			agent, manner, _ := strings.Cut(name, "/")
			outside := newSession(t, rig.New(t), agent).converse(manner == "interactive")
			for _, kind := range []string{"request ", "header ", "tool ", "body.", "setting."} {
				if !slices.ContainsFunc(outside.without(nil, ""), func(fact string) bool { return strings.HasPrefix(fact, kind) }) {
					t.Errorf("nothing of the kind %q was recorded", kind)
				}
			}
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				s := newSession(t, w, agent)
				inside := s.converse(manner == "interactive", s.Argv("run", "--")...)
				summary := varying.ReplaceAllString(s.Paddock("plan", "--summary", "--", agent).OK().Stdout, "X")
				for _, line := range slices.Concat(outside.without(inside, "- "), inside.without(outside, "+ ")) {
					_, text, _ := strings.Cut(line, ": ")
					listed := slices.ContainsFunc(expectedDifferences(s), func(d difference) bool { return regexp.MustCompile("^(" + d.pattern + ")").MatchString(line) })
					// The summary of the policy is what paddock adds to the prompt.
					if !listed && (line[0] == '-' || len(text) < 8 || !strings.Contains(summary, text)) {
						t.Errorf("%.300s", line)
					}
				}
			})
		})
	}
}

func TestDoctorNamesAnAgentThatIsNewerThanTested(t *testing.T) {
	w := rig.New(t)
	for name, version := range map[string]string{"codex": "0.1000.0", "gemini": "0.9.0"} {
		w.Write("~/lib/node_modules/"+name+"/package.json", fmt.Sprintf(`{"version": %q}`, version))
		w.Write("~/lib/node_modules/"+name+"/"+name+".js", "#!/bin/sh\ntouch ~/ran\n")
		w.Symlink("../lib/node_modules/"+name+"/"+name+".js", "~/bin/"+name)
	}
	w.Write("~/.local/share/claude/versions/99.0.1", "#!/bin/sh\ntouch ~/ran\n")
	w.Symlink("../.local/share/claude/versions/99.0.1", "~/bin/claude")
	w.Setenv("PATH", w.Path("~/bin")+":/usr/bin:/bin")
	if out := w.Paddock("doctor").OK().Prints("0.1000.0", "99.0.1", "0.9.0").Stdout; strings.Count(out, "newer than") != 2 || w.Exists("~/ran") {
		t.Errorf("got %s", out)
	}
}
