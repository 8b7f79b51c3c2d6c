//go:build integration

package questions_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestRegistriesPermitDownloadsAndNoPublishing(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		storage, ofProject := server(t), server(t)
		var uploads atomic.Int32
		registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				uploads.Add(1)
			}
			fmt.Fprint(w, "PACKAGE")
		}))
		defer registry.Close()
		w.Write("~/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw})))
		w.Setenv("SSL_CERT_FILE", w.Path("~/ca.pem"))
		w.Write("~/.npmrc", "registry="+registry.URL+"/\n")
		w.Write(".npmrc", "registry=http://"+ofProject+"/\n")
		w.Setenv("PIP_INDEX_URL", "http://"+storage+"/simple")

		download, publish := "curl -fsS "+registry.URL+"/left-pad", "curl -fsS -X PUT -d x "+registry.URL+"/left-pad"
		w.Sh(download).Hides("PACKAGE")
		w.Policy(`network.allow = ["@registries"]`)
		w.Sh(download+";"+get(storage)).OK().Prints("PACKAGE", "REACHED")
		w.Sh(get(ofProject)).Prints("FAILED")
		w.Sh(publish).Exits(22).Says("PUT ", "no rule")
		w.Sh("curl -s -d x "+registry.URL+"/-/npm/v1/security/advisories/bulk").Hides("denied", "question")
		w.Paddock("why", "net", "GET "+registry.URL+"/left-pad").OK().Prints("@registries")
		if uploads.Load() != 0 {
			t.Error("an upload reached the registry")
		}
		w.Sh(publish, "--allow-net", registry.Listener.Addr().String()).OK().Prints("PACKAGE")
	})
}

// It only asks the plan: no connection is made to any of these hosts.
func TestRegistriesHoldTheToolsOwnDefaults(t *testing.T) {
	w := rig.New(t)
	w.Policy(`network.allow = ["@registries"]`)
	urls := strings.Fields(w.Native(`npm config get registry; go env GOPROXY | cut -d, -f1
python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)'`).OK().Stdout)
	if len(urls) != 4 {
		t.Fatalf("the tools named %d registries", len(urls))
	}
	for _, url := range urls {
		url = strings.TrimSuffix(url, "/") + "/x"
		w.Paddock("why", "net", "GET", url).OK().Prints("@registries")
		w.Paddock("why", "net", "POST", url).Exits(1)
	}
}

func TestRegistriesStartNoProgramThatASandboxWrote(t *testing.T) {
	w := rig.New(t)
	w.Mkdir("~/other")
	w.Sh("true", "--project", "../other").OK()
	w.Policy("network.allow = ['@registries']\nwrite.allow = ['~/granted']")
	for _, folder := range []string{"~/own", "~/granted", "~/other/bin", "bin"} {
		w.Write(folder+"/gem", "#!/bin/sh\necho $0 >> "+w.Outside+"/ran\n")
		w.Setenv("PATH", w.Path(folder)+":"+w.Getenv("PATH"))
	}
	w.Sh("true").OK()
	if ran := w.Read(w.Outside + "/ran"); ran != w.Path("~/own/gem")+"\n" {
		t.Errorf("these ran:\n%s", ran)
	}
}

func TestTrustCoversEveryWorktree(t *testing.T) {
	w := rig.New(t)
	const wide, wider = "version = 1\nenv.pass = [\"A\"]\n", "version = 1\nenv.pass = [\"A\", \"B\"]\n"
	w.Write("paddock.toml", wide)
	w.Git()
	w.Native("git worktree add -q ../second && git clone -q . ../clone").OK()
	w.Write("~/impostor/paddock.toml", wide)
	w.Write("~/impostor/.git", w.Read("~/second/.git"))
	trusted := func(project string, code int) {
		t.Helper()
		w.Paddock("trust", "--check", "--project", project).Exits(code)
	}
	trusted("../second", 1)
	w.Paddock("trust").OK()
	w.Sh("true", "--project", "../second").OK()
	trusted("../clone", 1)
	trusted("../impostor", 1)

	w.Write("~/second/paddock.toml", wider)
	trusted("../second", 1)
	w.Paddock("trust", "--project", "../second").OK()
	trusted(".", 0)
	w.Write("paddock.toml", wider)
	trusted(".", 0)
	w.Paddock("trust", "--revoke").OK()
	trusted("../second", 1)
}

func TestWhyEnvExplainsAMissingVariable(t *testing.T) {
	w := rig.New(t)
	w.Setenv("DATABASE_URL", "SECRET")
	w.Paddock("why", "env", "DATABASE_URL").Exits(1).Prints(`env.pass = ["DATABASE_URL"]`, "--allow-env DATABASE_URL").Hides("SECRET")
	w.Sh("paddock why env DATABASE_URL").Exits(1).Prints("--allow-env DATABASE_URL")
	w.Paddock("why", "env", "LANG").OK().Prints("built in")
	w.Paddock("why", "env", "HOME").OK()
	w.Paddock("why", "env", "A=SECRET").Exits(125).Hides("SECRET")
	w.Policy(`env.pass = ["DATABASE_*", "GIT_DIR"]`)
	w.Paddock("why", "env", "DATABASE_URL").OK().Prints(`env.pass "DATABASE_*"`)
	w.Paddock("why", "env", "DATABASE_HOST").OK().Prints("not exported")
	w.Paddock("why", "env", "GIT_DIR").Exits(1).Prints("never passed")
}

func TestTheDigestHasOneLineForACauseAndItsRemedyWorks(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Mkdir("~/out")
		w.Native("mkdir -p src/a src/b && touch src/a/1 src/a/2 src/b/3 src/b/4").OK()
		const rules = "read.allow = [\"~/out\"]\nwrite.allow = [%s]"
		w.Policy("posture = \"deny\"\n" + fmt.Sprintf(rules, ""))
		script := "set -e; sh -c 'for i in 1 2 3 4 5 6 7 8 9; do mktemp " + w.Path("~/out") + "/tmp.XXXXXX; done; for f in src/*/*; do echo x > $f; done'"
		stderr := w.Sh("mkdir src/__pycache__ 2>/dev/null; touch /usr/x /home/x 2>/dev/null; (" + script + ") 2>/dev/null").Stderr
		var remedies []string
		for _, match := range regexp.MustCompile(`write.allow = \[(.*?)\]`).FindAllStringSubmatch(stderr, -1) {
			remedies = append(remedies, match[1])
		}
		if got := strings.Join(remedies, ", "); got != `"~/out", "src"` || strings.Contains(stderr, "__pycache__") {
			t.Fatalf("got %s in:\n%s", got, stderr)
		}
		w.Paddock("log").OK().Prints("__pycache__")
		if list := waiting(w); len(list) != 2 || list[1].Target != w.Path("src") {
			t.Errorf("the questions are %+v", list)
		}
		w.Policy("posture = \"deny\"\n" + fmt.Sprintf(rules, strings.Join(remedies, ", ")))
		w.Sh(script).OK().Hides("denied")
	})
}

func TestHelpStartsWithTheFirstDay(t *testing.T) {
	help := rig.New(t).Paddock("--help").OK().Hides("Additional Commands", "Available Commands").Stdout
	if !regexp.MustCompile(`(?s)The first day:\n  run .*?\n  watch .*Refusals and answers:`).MatchString(help) {
		t.Error(help)
	}
}
