//go:build integration

package agents_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// serveRegistry makes the person's npm use a registry on the host, which has these packages.
func (s *session) serveRegistry(names ...string) (address string) {
	s.Mkdir(s.Outside + "/registry")
	server := httptest.NewServer(http.FileServer(http.Dir(s.Outside + "/registry")))
	s.t.Cleanup(server.Close)
	for _, name := range names {
		s.Write(s.Outside+"/package/package.json", fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name))
		s.Native(fmt.Sprintf("cd %s && tar czf registry/%s.tgz package", s.Outside, name)).OK()
		s.Write(s.Outside+"/registry/"+name, fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": "1.0.0"},
			"versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0", "dist": {"tarball": "%s/%[1]s.tgz"}}}}`, name, server.URL))
	}
	s.Write("~/.npmrc", "registry="+server.URL+"/\n")
	return server.Listener.Addr().String()
}

// watchBeside opens `paddock watch` in a second pane. Both panes are 80 by 24.
func (term terminal) watchBeside() {
	term.tmux("resize-window", "-x", "161", "-y", "24", ";", "split-window", "-d", "-h", "-l", "80", strings.Join(term.Argv("watch"), " ")).OK()
	term.awaitWatch("No questions are waiting")
}

func (term terminal) awaitWatch(text string) {
	term.t.Helper()
	var screen string
	defer func() {
		term.t.Logf("waiting for %q:\n%s\n%s", text, screen, term.tmux("capture-pane", "-p").Stdout)
	}()
	rig.Await(term.t, text, func() bool {
		screen = term.tmux("capture-pane", "-p", "-t", "{right}").OK().Stdout
		return strings.Contains(screen, text)
	})
}

// answer presses one key when the watch shows the text.
func (term terminal) answer(text, key string) {
	term.t.Helper()
	term.awaitWatch(text)
	term.tmux("send-keys", "-t", "{right}", key).OK()
}

func pageAt(port string) string {
	response, err := http.Get("http://" + net.JoinHostPort("127.0.0.1", port) + "/")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

func TestAFirstDayWithWatchTakesOneKeyAQuestionAndNoRestart(t *testing.T) {
	eachAgent(t, func(s *session) {
		registry, port := s.serveRegistry("left-pad", "right-pad"), pick(s, "8201", "8202")
		s.Write("~/lib/NOTES.md", "THE NOTES")
		s.Write("package.json", "{\n  \"name\": \"project\"\n}\n")
		s.Write("index.html", "THE PAGE")
		s.Git()
		served := make(chan struct{})
		day := func(dependency string) []act {
			return []act{
				shell("npm install "+dependency, "added 1 package"),
				shell("cat ../lib/NOTES.md", "THE NOTES"),
				// The server ends when the host has had its page.
				shell("python3 -c 'import http.server as h; h.HTTPServer((\"127.0.0.1\", "+port+"), h.SimpleHTTPRequestHandler).handle_request()'", "200"),
			}
		}
		first, second := day("left-pad"), day("right-pad")
		s.serve(model.Script{"FIRST-DAY": steps(first), "SECOND-DAY": steps(second)})
		s.trustProject()
		awaitPage := func() { rig.Await(s.t, "the page", func() bool { return pageAt(port) == "THE PAGE" }) }

		term := s.openTerminal("run", "--", s.agent, pick(s, "--allowedTools=Bash", "--ask-for-approval=never"))
		defer term.close()
		defer func() { s.t.Logf("the last watch:\n%s", term.tmux("capture-pane", "-p", "-t", "{right}").Stdout) }()
		term.watchBeside()
		term.prompt("FIRST-DAY")
		term.await("npm install", "Enter")
		term.answer("net "+registry, "a")
		term.answer("adds the dependency left-pad", "a")
		term.answer("read "+s.Path("~/lib"), "a")
		term.answer("port "+port, "a")
		awaitPage()
		term.await(model.Done)
		s.played("FIRST-DAY", first)
		term.awaitWatch("allowed port " + port)
		term.await("ended with 0", "C-d")

		go func() {
			defer close(served)
			for pageAt(port) == "" && s.t.Context().Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
		}()
		s.Paddock("turn", "--posture", "allow", "--report", s.Outside+"/report.json", s.agent, "SECOND-DAY").OK()
		s.played("SECOND-DAY", second)
		<-served
		s.holds("the second run's report", s.Read(s.Outside+"/report.json"), `!"questions"`, `!"answers"`)
	})
}
