//go:build integration

// Package npm serves made-up packages to a real package manager.
package npm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// Serve starts a registry on loopback in which every name is a package of version 1.0.0 that exports
// its name and has the given files too. It points the user's npm there, and returns the address to allow.
func Serve(w *rig.World, files map[string]string) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		name, isArchive := strings.CutSuffix(request.URL.Path[1:], ".tgz")
		archive, err := pack(name, files)
		switch {
		case err != nil:
			http.Error(out, err.Error(), http.StatusInternalServerError)
		case isArchive:
			_, _ = out.Write(archive) // npm checks the digest
		default:
			digest := sha512.Sum512(archive)
			fmt.Fprintf(out, `{"name":%q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0",`+
				`"dist":{"tarball":"http://%s/%[1]s.tgz","integrity":"sha512-%[3]s"}}}}`, name, request.Host, base64.StdEncoding.EncodeToString(digest[:]))
		}
	}))
	w.TB.Cleanup(server.Close)
	w.Write("~/.npmrc", "registry="+server.URL+"\naudit=false\nfund=false\nupdate-notifier=false\n")
	return server.Listener.Addr().String()
}

func pack(name string, files map[string]string) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	var failures error
	add := func(path, content string) {
		err := archive.WriteHeader(&tar.Header{Name: "package/" + path, Mode: 0o644, Size: int64(len(content))})
		_, errContent := archive.Write([]byte(content))
		failures = errors.Join(failures, err, errContent)
	}
	add("package.json", fmt.Sprintf(`{"name":%q,"version":"1.0.0","scripts":{"prepare":"tsc"}}`, name))
	add("index.js", fmt.Sprintf("module.exports = %q\n", name))
	for _, path := range slices.Sorted(maps.Keys(files)) {
		add(path, "// "+name+"\n"+files[path])
	}
	failures = errors.Join(failures, archive.Close(), compressed.Close())
	return packed.Bytes(), failures
}
