//go:build integration

package everyday

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/sumdb/note"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func installGo(t *testing.T, w *rig.World) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	rig.Must(t, err)
	install(t, w, strings.TrimSpace(string(goroot)), "~/sdk/go")
	prependPath(w, "~/sdk/go/bin")
}

// publishGo lays a module out in w.Outside as a proxy serves it, and returns its archive.
func publishGo(t *testing.T, w *rig.World, module, version string, files map[string]string) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := writer.Create(module + "@" + version + "/" + name)
		rig.Must(t, err)
		_, err = file.Write([]byte(content))
		rig.Must(t, err)
	}
	rig.Must(t, writer.Close())
	base := filepath.Join(w.Outside, module, "@v")
	w.Write(base+"/list", version+"\n")
	w.Write(base+"/"+version+".info", `{"Version":"`+version+`"}`)
	w.Write(base+"/"+version+".mod", "module "+module+"\n")
	w.Write(base+"/"+version+".zip", archive.String())
	return base + "/" + version + ".zip"
}

func TestGoBuildsOfflineAndFetchesWhenAllowed(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		installGo(t, w)
		for _, module := range []string{"example.com/old", "example.com/fresh", "corp.example/private"} {
			publishGo(t, w, module, "v1.0.0", map[string]string{"a.go": "package " + filepath.Base(module) + "\nconst N = 1\n"})
		}
		server := registry(t, w.Outside)
		settings := "GOSUMDB=off\nGOPROXY=" + server.URL + "\n"
		w.Write("~/.config/go/env", settings)
		w.Write("go.mod", "module app\ngo 1.21\n")
		w.Write("app.go", "package app\nimport (\"example.com/old\"; \"corp.example/private\")\nconst N = old.N + private.N\n")
		w.Native("go mod tidy").OK()
		w.Write("~/.config/go/env", strings.Replace(settings, "://", "://u:SECRET@", 1)+"GOPRIVATE=corp.example\n")
		w.Write("~/.netrc", "machine corp.example password SECRET")
		unchanged := staysUnchanged(t, w, "~/go")

		w.Sh("go build ./... && go env GOROOT").OK().Prints(w.Path("~/sdk/go"))
		w.Sh("go get example.com/fresh").Exits(1)
		allow(w, server)
		w.Sh("go get example.com/fresh && go build example.com/fresh").OK()
		unchanged()
		w.Native("GOPROXY=" + server.URL + " go build ./... example.com/fresh").OK()
		hidesSecrets(w, "~/.config/go/env", "~/.netrc")
	})
}

// A go.mod may ask for a newer Go, which the host has downloaded and checked against the checksum database.
func TestDownloadedGoVersionRunsOffline(t *testing.T) {
	const module, version = "golang.org/toolchain", "v0.0.1-go1.999.0.linux-" + runtime.GOARCH
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		installGo(t, w)
		archive := publishGo(t, w, module, version, map[string]string{"bin/go": "#!/bin/sh\necho the newer go ran\n", "pkg/tool/compile": "", "lib/x": "", "bin/gofmt": ""})
		signer, verifier, err := note.GenerateKey(rand.Reader, "sums.example")
		rig.Must(t, err)
		sums := httptest.NewServer(sumdb.NewServer(sumdb.NewTestServer(signer, func(path, version string) ([]byte, error) {
			hash, err := dirhash.HashZip(archive, dirhash.Hash1)
			return fmt.Appendf(nil, "%s %s %s\n", path, version, hash), err
		})))
		defer sums.Close()
		w.Write("~/.config/go/env", "GOTOOLCHAIN=auto\nGOPROXY="+registry(t, w.Outside).URL+"\nGOSUMDB="+verifier+" "+sums.URL+"\n")
		w.Write("go.mod", "module app\ngo 1.999.0\n")
		w.Native("go version").OK().Prints("the newer go ran")
		unchanged := staysUnchanged(t, w, "~/go")
		w.Sh("go version").OK().Prints("the newer go ran").Hides("denied")
		unchanged()
	})
}
