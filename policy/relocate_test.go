package policy

import (
	"testing"

	"github.com/paddock-sandbox/paddock/internal/volume"
)

func TestAPlanOnTheHostAnswersAsInTheContainer(t *testing.T) {
	volumes := volume.Map{"/": "", "/app/work": "/home/me/a [b]*", "/app/work/nested": "/var/nested", "/app/data": "/srv/data", "/root": "/srv/home"}
	for _, rules := range []string{
		``,
		`write.deny = ["gen", "/app/work/fixed", "/app/work/*.lock", "!/app/work/yarn.lock"]`,
		`write.allow = [".", "/app/data/{in,out}", "~/cache"]`,
		`write.allow = [".", "../data"]` + "\n" + `write.deny = ["/**/fixed", "/*/d*/in", "/app/**/gen/*.go"]`,
		`write.allow = ["/app"]` + "\n" + `protect = ["/app/work/gen"]`,
	} {
		document, err := Parse("test", []byte("version = 1\n"+rules))
		if err != nil {
			t.Fatal(err)
		}
		resolved, err := Resolve([]*Document{Default(), document}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		inside, err := Compile(resolved, Facts{
			Host: Host{Container: true, Broker: true}, Project: "/app/work", Home: "/root", Volumes: []string{"/app/work", "/app/data", "/root"},
			Protected: []Protected{{Path: "/app/work/.git/hooks"}, {Path: "/.paddock"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		outside := inside.OnHost(volumes)
		paths := []string{"/app/work/nested/plain"}
		for _, top := range []string{"/app/work", "/app/data", "/root"} {
			for _, name := range []string{"plain", "gen/a.go", "fixed", "a/fixed", "a.lock", "yarn.lock", "in/x", "out/x", "cache/x", "lefthook.yml", ".git/hooks/x", "a/.git/config"} {
				paths = append(paths, top+"/"+name)
			}
		}
		for _, path := range paths {
			host, _ := volumes.ToHost(path)
			if want, got := inside.Check(Write, path), outside.Check(Write, host); got.Action != want.Action || got.Protected != want.Protected {
				t.Errorf("%s\n%s is %+v, but %s is %+v", rules, path, want, host, got)
			}
		}
		if outside.Check(Write, "/app/work/plain").Permits() {
			t.Errorf("%s\nthe container's path is granted on the host", rules)
		}
	}
}
