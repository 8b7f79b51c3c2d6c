//go:build integration

package network

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func packedModule(t *testing.T) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	const manifest = `{"name": "@co/private", "version": "1.0.0"}`
	rig.Must(t, archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))}))
	fmt.Fprint(archive, manifest)
	rig.Must(t, archive.Close())
	rig.Must(t, zipped.Close())
	return packed.Bytes()
}

func TestAPrivateRegistrysTokenStaysOutside(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		rig.Must(t, serveDNS())
		var sent sync.Map
		module := packedModule(t)
		s, ca := tlsSite(w, func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			if password != realToken && r.Header.Get("Authorization") != "Bearer "+realToken {
				http.Error(w, "no token", http.StatusUnauthorized)
				return
			}
			sent.Store(r.Method+" "+r.URL.Path, true)
			switch {
			case strings.HasSuffix(r.URL.Path, ".tgz"):
				_, _ = w.Write(module)
			case strings.HasPrefix(r.URL.Path, "/npm/@co"):
				fmt.Fprintf(w, `{"name": "@co/private", "dist-tags": {"latest": "1.0.0"},
					"versions": {"1.0.0": {"name": "@co/private", "version": "1.0.0", "dist": {"tarball": "https://%s/npm/private.tgz"}}}}`, r.Host)
			default:
				fmt.Fprintln(w, "private page for", r.Header.Get("Authorization"))
			}
		})
		host := fmt.Sprintf("%s:%d", far, s.port)
		w.Write("~/.npmrc", fmt.Sprintf("registry=https://%s/npm/\n//%[1]s/npm/:_authToken=%s\n", host, realToken))
		w.Write("~/.config/pip/pip.conf", fmt.Sprintf("[global]\nindex-url = https://me:%s@%s/py/simple\n", realToken, host))
		script := "B=https://" + host + "; curl -s $B/py/simple/a/ $B/npm/whoami $B/source/code; curl -s -X PUT $B/npm/mine; curl -s --path-as-is $B/npm/../source/up\n"

		w.Policy(fmt.Sprintf("network.ca = %q\n", ca) + allow(s.port, far))
		w.Sh(script).Prints("no token").Hides("private page")

		w.Policy(fmt.Sprintf("network.ca = %q\nnetwork.allow = ['@registries']", ca))
		w.Sh(script+"cd $TMPDIR; npm install --no-audit --no-save @co/private && ls node_modules/@co\n"+searchEverywhere).
			Prints("private page for Basic *", "private page for Bearer *", "no token", "refused PUT", "private\n", "searched").Hides(realToken)
		sent.Range(func(request, _ any) bool {
			if text := fmt.Sprint(request); !strings.HasPrefix(text, "GET /npm/") && !strings.HasPrefix(text, "GET /py/") || strings.Contains(text, "source") {
				t.Errorf("the token went with %s", text)
			}
			return true
		})
	})
}
