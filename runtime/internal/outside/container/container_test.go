package container

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestRequest(t *testing.T) {
	fixture, err := os.Open("testdata/request.json")
	if err != nil {
		t.Fatal(err)
	}
	defer fixture.Close()
	request, err := ReadRequest(fixture)
	if err != nil || len(request.Layers()) != 2 {
		t.Fatalf("got %+v, %v", request, err)
	}
	if env, err := request.OwnEnv(); err != nil || !slices.Equal(env, []string{"HTTPS_PROXY=image", "A=1"}) {
		t.Errorf("paddock would act on %q, %v", env, err)
	}
	if _, err := ReadRequest(strings.NewReader(`{"version": 3, "args": 7}`)); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("a future request gave %v", err)
	}
}

func TestScratch(t *testing.T) {
	base := Mounts{{Mountpoint: "/", Root: "/", Minor: 1}, {Mountpoint: "/dev", Root: "/", Minor: 2}, {Mountpoint: "/dev/shm", Root: "/", Minor: 3},
		{Mountpoint: "/work", Root: "/tmp/repo", Minor: 9}}
	for name, c := range map[string]struct {
		home, mountpoint, root string
		folders, volumes       string
	}{
		"HOME in the image":       {"/root", "/data", "/data", "/dev/shm /tmp /var/tmp /root", ""},
		"HOME is the root":        {"/", "/data", "/data", "/dev/shm /tmp /var/tmp", ""},
		"HOME is a volume":        {"/data", "/data", "/data", "/dev/shm /tmp /var/tmp", ""},
		"HOME in the project":     {"/work/.git", "/data", "/data", "/dev/shm /tmp /var/tmp", ""},
		"volume in HOME":          {"/root", "/root/.ssh", "/keys", "/dev/shm /tmp /var/tmp /root", "/root/.ssh"},
		"volume for temp files":   {"/", "/tmp", "/empty", "/dev/shm /tmp /var/tmp", ""},
		"volume above temp files": {"/", "/var", "/var", "/dev/shm /tmp", ""},
		"temp shows the project":  {"/", "/tmp", "/tmp", "/dev/shm /var/tmp", ""},
	} {
		mounts := append(slices.Clone(base), Mounts{{Mountpoint: c.mountpoint, Root: c.root, Minor: 9}}...)
		folders, volumes := mounts.Scratch("/work", c.home)
		if strings.Join(folders, " ") != c.folders || strings.Join(volumes, " ") != c.volumes {
			t.Errorf("%s: got %q and %q", name, folders, volumes)
		}
	}
}

func TestCheckProject(t *testing.T) {
	for project, fine := range map[string]bool{
		"/work": true, "/home/me/repo/src": true, "/work/.claude/worktrees/a": true,
		"/work/.git": false, "/work/.git/hooks": false, "/work/.github": false, "/a/b/.github/workflows": false, "/work/.husky/_": false,
	} {
		if err := CheckProject(project); (err == nil) != fine {
			t.Errorf("%s: %v", project, err)
		}
	}
}
