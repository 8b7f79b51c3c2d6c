//go:build integration

package team_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestWatchShowsTheRolesAndAnswersATasksQuestion(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "REACHED") }))
	defer host.Close()
	server := hire(t, w, crew, model.Script{"CHECK": {model.Shell("touch reviews/begun && curl -sS " + host.URL), model.Text("it looks right")}})
	tmux := func(args ...string) rig.Result {
		return w.Run(w.Program(rig.Need(t, "tmux"), append([]string{"-S", w.Dir + "/tmux"}, args...)...))
	}
	shows := func(texts ...string) {
		t.Helper()
		var screen string
		defer func() { t.Log("\n" + screen) }()
		for _, text := range texts {
			rig.Await(t, text, func() bool {
				screen = tmux("capture-pane", "-p").OK().Stdout
				return strings.Contains(screen, text)
			})
		}
	}
	tmux("new-session", "-d", "-x", "80", "-y", "24", "paddock watch; echo ended with $?; exec cat").OK()
	defer tmux("kill-server")
	shows("Roles in ~/project", "dev", "lead", "idle")

	wait := w.Start(w.ShCommand("paddock delegate qa CHECK", "--role", "lead"))
	shows("net "+host.Listener.Addr().String(), "busy since", "from lead: CHECK", "created reviews/begun")
	tmux("send-keys", "y").OK()
	wait().OK().Prints("it looks right")
	if results := server.Results("CHECK"); len(results) != 1 || !strings.Contains(results[0].Output, "REACHED") {
		t.Errorf("the task got %+v", results)
	}
	shows("said    it looks right", "allowed net")
	tmux("send-keys", "q").OK()
	shows("ended with 0")
}
