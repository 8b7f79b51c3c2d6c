//go:build integration

package oci

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const (
	imageName = "localhost/busybox:test"
	applets   = "cat chmod env grep head hostname id kill ln ls mkdir mv nc ps rm sh sleep stty touch tr true tty wget"
)

func toJSON[T any](tb testing.TB, value T) string {
	tb.Helper()
	data, err := json.Marshal(value)
	rig.Must(tb, err)
	return string(data)
}

// writeRootfs makes a root file system of a static busybox alone: no libc, no /tmp, no /etc/passwd.
func writeRootfs(w *rig.World, dir string) {
	w.Write(filepath.Join(dir, "bin/busybox"), w.Read(rig.Need(w.TB, "busybox")))
	rig.Must(w.TB, os.Chmod(filepath.Join(dir, "bin/busybox"), 0o755))
	for applet := range strings.FieldsSeq(applets) {
		w.Symlink("busybox", filepath.Join(dir, "bin", applet))
	}
}

// writeImage makes an OCI archive of that file system with a /tmp, and returns its path.
func writeImage(w *rig.World, name string, annotations map[string]string) string {
	dir, err := os.MkdirTemp(w.Dir, "image")
	rig.Must(w.TB, err)
	rig.Must(w.TB, os.Chown(dir, w.UID, w.UID))
	writeRootfs(w, filepath.Join(dir, "rootfs"))
	layer := w.Native("cd " + rig.Quote(dir) + "/rootfs && mkdir -m 1777 tmp && tar -c --owner=0 --group=0 bin tmp").OK().Stdout

	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	add := func(path, content string) {
		rig.Must(w.TB, files.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(content))}))
		_, err := files.Write([]byte(content))
		rig.Must(w.TB, err)
	}
	digest := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
	blob := func(kind, content string) (descriptorFields string) {
		add("blobs/sha256/"+digest(content), content)
		return fmt.Sprintf(`"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%d`, kind, digest(content), len(content))
	}
	config := fmt.Sprintf(`{"os":"linux","architecture":%q,"config":{"Env":["PATH=/bin","FROM_IMAGE=kept"],"Cmd":["sleep","600"]},
		"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}`, runtime.GOARCH, digest(layer))
	manifest := fmt.Sprintf(`{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{%s},"layers":[{%s}],"annotations":%s}`,
		blob("config.v1+json", config), blob("layer.v1.tar", layer), toJSON(w.TB, annotations))
	add("index.json", fmt.Sprintf(`{"schemaVersion":2,"manifests":[{%s,"annotations":{"io.containerd.image.name":%q,"org.opencontainers.image.ref.name":%[2]q}}]}`,
		blob("manifest.v1+json", manifest), name))
	add("oci-layout", `{"imageLayoutVersion":"1.0.0"}`)
	rig.Must(w.TB, files.Close())
	path := filepath.Join(dir, "image.tar")
	w.Write(path, archive.String())
	return path
}
