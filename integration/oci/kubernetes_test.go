//go:build integration

package oci

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// job is the part of the example Job that a kubelet would hand to the runtime.
type job struct {
	Spec struct {
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				RuntimeClassName string `yaml:"runtimeClassName"`
				SecurityContext  struct {
					RunAsUser int64 `yaml:"runAsUser"`
				} `yaml:"securityContext"`
				Containers []struct {
					Command      []string
					WorkingDir   string `yaml:"workingDir"`
					VolumeMounts []struct {
						Name      string
						MountPath string `yaml:"mountPath"`
					} `yaml:"volumeMounts"`
				}
			}
		}
	}
}

func packaged(tb testing.TB, name string) []byte {
	content, err := os.ReadFile(filepath.Join("../../packaging/kubernetes", name))
	rig.Must(tb, err)
	return content
}

// node is containerd's CRI service with the packaged runtime entry. Its pods use the node's network, which here is loopback alone.
type node struct {
	cri.RuntimeServiceClient
	w *rig.World
}

func newNode(w *rig.World, major release) node {
	entry, rest := "containerd.toml", `
[plugins."io.containerd.cri.v1.images"]
snapshotter = "native"
pinned_images.sandbox = %q
[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.cri.v1.runtime".containerd]
default_runtime_name = "paddock"`
	if major == 1 {
		entry, rest = "containerd-1.toml", `
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
default_runtime_name = "paddock"`
	}
	daemon := newContainerd(w, major, "k8s.io", string(packaged(w.TB, entry))+fmt.Sprintf(rest, imageName))
	conn, err := grpc.NewClient("unix://"+daemon.socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	rig.Must(w.TB, err)
	w.TB.Cleanup(func() { conn.Close() })
	rig.Await(w.TB, "the CRI service to see the image", func() bool {
		status, err := cri.NewImageServiceClient(conn).ImageStatus(context.Background(), &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: imageName}})
		return err == nil && status.Image != nil
	})
	return node{cri.NewRuntimeServiceClient(conn), w}
}

type pod struct {
	node
	id     string
	config *cri.PodSandboxConfig
}

func (n node) runPod(handler string, annotations map[string]string) pod {
	name := newID()
	config := &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: name, Uid: name, Namespace: "default"}, Annotations: annotations,
		LogDirectory: n.w.Dir, Linux: &cri.LinuxPodSandboxConfig{CgroupParent: "/pods", SecurityContext: &cri.LinuxSandboxSecurityContext{
			NamespaceOptions: &cri.NamespaceOption{Network: cri.NamespaceMode_NODE},
		}},
	}
	made, err := n.RunPodSandbox(context.Background(), &cri.RunPodSandboxRequest{Config: config, RuntimeHandler: handler})
	rig.Must(n.w.TB, err)
	n.w.TB.Cleanup(func() {
		_, err := n.StopPodSandbox(context.Background(), &cri.StopPodSandboxRequest{PodSandboxId: made.PodSandboxId})
		rig.Must(n.w.TB, err)
		_, err = n.RemovePodSandbox(context.Background(), &cri.RemovePodSandboxRequest{PodSandboxId: made.PodSandboxId})
		rig.Must(n.w.TB, err)
		requireNoTrace(n.w, made.PodSandboxId)
	})
	return pod{n, made.PodSandboxId, config}
}

// start runs the example's container, with another command if one is given.
func (p pod) start(example job, command ...string) (string, error) {
	spec, name := example.Spec.Template.Spec, newID()
	container := spec.Containers[0]
	if command == nil {
		command = container.Command
	}
	config := &cri.ContainerConfig{
		Metadata: &cri.ContainerMetadata{Name: name}, Image: &cri.ImageSpec{Image: imageName},
		Command: command, WorkingDir: container.WorkingDir, LogPath: name + ".log",
		Linux: &cri.LinuxContainerConfig{SecurityContext: &cri.LinuxContainerSecurityContext{
			RunAsUser: &cri.Int64Value{Value: spec.SecurityContext.RunAsUser}, ReadonlyRootfs: true,
			Seccomp:          &cri.SecurityProfile{ProfileType: cri.SecurityProfile_RuntimeDefault},
			NamespaceOptions: &cri.NamespaceOption{Pid: cri.NamespaceMode_CONTAINER, Network: cri.NamespaceMode_NODE},
		}},
	}
	for _, volume := range container.VolumeMounts {
		dir := filepath.Join(p.w.Home, volume.Name)
		p.w.Mkdir(dir)
		rig.Must(p.w.TB, os.Chmod(dir, 0o777)) // as an emptyDir is
		config.Mounts = append(config.Mounts, &cri.Mount{ContainerPath: volume.MountPath, HostPath: dir})
	}
	made, err := p.CreateContainer(context.Background(), &cri.CreateContainerRequest{PodSandboxId: p.id, Config: config, SandboxConfig: p.config})
	rig.Must(p.w.TB, err)
	_, err = p.StartContainer(context.Background(), &cri.StartContainerRequest{ContainerId: made.ContainerId})
	return made.ContainerId, err
}

// await gives the exit status and log of a container.
func (p pod) await(id string) (int32, string) {
	var status *cri.ContainerStatus
	rig.Await(p.w.TB, "the container to exit", func() bool {
		answer, err := p.ContainerStatus(context.Background(), &cri.ContainerStatusRequest{ContainerId: id})
		rig.Must(p.w.TB, err)
		status = answer.Status
		return status.State == cri.ContainerState_CONTAINER_EXITED
	})
	return status.ExitCode, p.w.Read(status.LogPath)
}

// pauseCommand is the command line of the pod's pause container, as the host sees it.
func (p pod) pauseCommand() string {
	for row := range strings.Lines(containerd{w: p.w}.ctr("tasks", "list")) {
		if fields := strings.Fields(row); fields[0] == p.id {
			return p.w.Read("/proc/" + fields[1] + "/cmdline")
		}
	}
	return ""
}

func TestKubernetesExample(t *testing.T) {
	t.Parallel()
	for _, major := range []release{1, 2} {
		t.Run(fmt.Sprint("containerd-", major), func(t *testing.T) {
			t.Parallel()
			testKubernetesExample(t, major)
		})
	}
}

func testKubernetesExample(t *testing.T, major release) {
	w := rig.New(t, rig.AsRoot)
	var example job
	var class struct {
		Metadata struct{ Name string }
		Handler  string
	}
	rig.Must(t, yaml.Unmarshal(packaged(t, "job.yaml"), &example))
	rig.Must(t, yaml.Unmarshal(packaged(t, "runtimeclass.yaml"), &class))
	if got := example.Spec.Template.Spec.RuntimeClassName; got != class.Metadata.Name {
		t.Fatalf("the Job asks for the class %q, not %q", got, class.Metadata.Name)
	}
	n := newNode(w, major)

	confined := n.runPod(class.Handler, example.Spec.Template.Metadata.Annotations)
	rig.Await(t, "the pause container to leave the runtime", func() bool { return confined.pauseCommand() != "paddock-oci\x00init\x00" })
	if got := confined.pauseCommand(); got != "sleep\x00600\x00" {
		t.Fatalf("the pause container runs %q, not its image's command", got)
	}
	id, err := confined.start(example)
	rig.Must(t, err)
	if code, log := confined.await(id); code != 0 || !strings.Contains(log, "denied") || w.Read("notes.txt") != "hello\n" {
		t.Fatalf("the Job exited %d:\n%s", code, log)
	}
	id, err = confined.start(example, "sleep", "600")
	rig.Must(t, err)
	result, err := n.ExecSync(t.Context(), &cri.ExecSyncRequest{ContainerId: id, Cmd: sh("touch /tmp/scratch from-exec && echo x > lefthook.yml; test -e lefthook.yml"), Timeout: 60})
	rig.Must(t, err)
	if result.ExitCode != 1 || !w.Exists("from-exec") || w.Exists("lefthook.yml") {
		t.Fatalf("exec: %v", result)
	}
	_, err = n.StopContainer(t.Context(), &cri.StopContainerRequest{ContainerId: id, Timeout: 60})
	rig.Must(t, err)
	if code, log := confined.await(id); code != 143 {
		t.Fatalf("a stopped container exited %d:\n%s", code, log)
	}

	broken := n.runPod(class.Handler, map[string]string{policyAnnotation: "version = 1\nwirte.deny = []"})
	if _, err := broken.start(example); err == nil || !strings.Contains(err.Error(), "wirte") {
		t.Fatalf("a broken policy gave: %v", err)
	}

	control := n.runPod(class.Handler, nil)
	id, err = control.start(example)
	rig.Must(t, err)
	if code, log := control.await(id); code != 1 || !w.Exists("lefthook.yml") {
		t.Fatalf("with no policy the Job exited %d:\n%s", code, log)
	}
}
