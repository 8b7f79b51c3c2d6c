package remote

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

func settingsOf(lines ...string) []setting {
	return parseSettings(strings.ReplaceAll(strings.Join(lines, "\x00"), " = ", "\n"))
}

func TestRemotesAreFoundAsGitFindsThem(t *testing.T) {
	remotes := remotesOf(settingsOf(
		"url.https://a.example/.insteadof = a:", "url.https://long.example/.insteadof = a:long/", "url.ssh://a.example/.pushinsteadof = a:",
		"remote.plain.url = a:x", "remote.with.dots.url = a:long/x", "remote.with.dots.pushurl = a:y", "remote.with.dots.pushurl = host:z",
		"remote.reset.url = old:x", "remote.reset.url = ", "remote.reset.url = ../up", "remote.none.fetch = x", "remote.pushdefault = plain",
	), "/home/p")
	got := map[string][]string{}
	for name, r := range remotes {
		for _, e := range append([]endpoint{r.fetch}, r.push...) {
			got[name] = append(got[name], e.address)
		}
	}
	want := map[string][]string{
		"plain":     {"https://a.example/x", "ssh://a.example/x"},
		"with.dots": {"https://long.example/x", "https://a.example/y", "host:z"},
		"reset":     {"/home/up", "/home/up"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlySettingsForConnectingArePassedOn(t *testing.T) {
	e := remotesOf(settingsOf("remote.o.url = https://me:p%40ss@a.example/x", "remote.o.mirror", "remote.o.push = +refs/*:refs/*", "remote.o.proxy = p",
		"push.followtags", "core.hookspath = h", "include.path = i", "http.https://a.example/.extraheader = h", "core.sshcommand = s"), "/")["o"].fetch
	var keys []string
	for _, s := range e.settings {
		keys = append(keys, s.key)
	}
	const scope = "credential.https://a.example."
	want := []string{"http.https://a.example/.extraheader", "core.sshcommand", "remote.upstream.proxy", scope + "helper", scope + "username", scope + "helper", "remote.upstream.url"}
	if !slices.Equal(keys, want) || e.address != "https://a.example/x" || !slices.Equal(e.env, []string{"PADDOCK_GIT_PASSWORD=p@ss"}) {
		t.Errorf("got %+v", e)
	}
}

func TestAFolderThatTheSandboxCanWriteIsInReach(t *testing.T) {
	writable := func(path string) bool { return strings.HasPrefix(path, "/h/p/") || path == "/h/q.git" }
	for address, want := range map[string]bool{
		"/h/p/x": true, "file:///h/%70/x": true, "file://host/h/p/x": true, "~/p/x": true, "~other/x": true, "/h/q": true, "/h/o/../p/x:y": true,
		"/h/other": false, "host:/h/p/x": false, "https://a.example/h/p/x": false,
	} {
		if got := (endpoint{address: address}).inReach("/h", writable); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}

func TestABandSplitsWhatIsTooLongForOnePacket(t *testing.T) {
	var wire bytes.Buffer
	sent, got := strings.Repeat("x", 3*maxPacket), ""
	if _, err := (band{new(sync.Mutex), &wire, dataBand}).Write([]byte(sent)); err != nil {
		t.Fatal(err)
	}
	for wire.Len() > 0 {
		p, err := readPacket(&wire)
		if err != nil {
			t.Fatal(err)
		}
		got += p[5:]
	}
	if got != sent {
		t.Errorf("got %d bytes of %d", len(got), len(sent))
	}
}

// Whatever the sandbox sends, an update is one plain refspec, with the server's own old value.
func FuzzRequest(f *testing.F) {
	id := strings.Repeat("1", 40)
	f.Add(packet("shallow "+id) + packet(id+" "+id+" refs/heads/a\x00 atomic") + flush)
	f.Add(packet(id+" "+id+" refs/heads/*:refs/heads/*") + flush)
	f.Add(packet("command=fetch\n") + delimiter + "0004" + flush)
	f.Fuzz(func(t *testing.T, sent string) {
		raw, lines, err := readRequest(strings.NewReader(sent))
		if err != nil {
			return
		}
		if !strings.HasPrefix(sent, raw) {
			t.Fatalf("read %q", raw)
		}
		updates, _, _ := parseUpdates(lines, "o", []ref{{name: "refs/heads/a", id: "real"}})
		for _, u := range updates {
			if (u.old == "real") != (u.ref == "refs/heads/a") || !strings.HasPrefix(u.ref, "refs/") || strings.ContainsAny(u.new+u.ref, ":* \n\x00") || strings.ContainsAny(u.new, "+-") {
				t.Errorf("got %+v", u)
			}
		}
	})
}

func FuzzGitsOutput(f *testing.F) {
	id := strings.Repeat("1", 40)
	f.Add("ref: refs/heads/a\tHEAD\n" + id + "\tHEAD\n" + id + "\trefs/tags/v\n" + id + "\trefs/tags/v^{}\n")
	f.Add("!\t" + id + ":refs/heads/a\t[remote rejected] (no)\n")
	f.Add("remote.o.url\nhttps://u:secret@h/x\x00")
	f.Fuzz(func(t *testing.T, out string) {
		parseResults(out)
		remotesOf(parseSettings(out), "/")
		for _, r := range parseListing(out) {
			if len(r.id) != 40 && len(r.id) != 64 {
				t.Errorf("got %+v", r)
			}
		}
	})
}
