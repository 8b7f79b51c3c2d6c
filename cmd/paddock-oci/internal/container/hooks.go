package container

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/bundle"
)

// takeHooks removes hooks that libcontainer would run during create, or without start waiting for them.
func takeHooks(config *configs.Config, name configs.HookName) (commands []*configs.Command) {
	for _, hook := range config.Hooks[name] {
		commands = append(commands, hook.(configs.CommandHook).Command)
	}
	delete(config.Hooks, name)
	return commands
}

func (c *Container) runPoststart() error {
	if len(c.record.Poststart) == 0 {
		return nil
	}
	state, err := c.inner.OCIState()
	if err != nil {
		return err
	}
	hooks := configs.Hooks{}
	for _, command := range c.record.Poststart {
		hooks[configs.Poststart] = append(hooks[configs.Poststart], configs.NewCommandHook(command))
	}
	return hooks.Run(configs.Poststart, state)
}

// runStartContainer runs the hooks that belong inside the container. Like the others they are the engine's, and not under the policy.
func (c *Container) runStartContainer() error {
	for i, hook := range c.record.StartContainer {
		if err := c.runInside(hook); err != nil {
			return fmt.Errorf("error running startContainer hook #%d: %w", i, err)
		}
	}
	return nil
}

func (c *Container) runInside(hook *configs.Command) error {
	state, err := c.inner.OCIState()
	if err != nil {
		return err
	}
	state.Status = specs.StateCreated
	input, err := json.Marshal(state)
	if err != nil {
		return err
	}
	p, err := bundle.Convert(&c.record.Process)
	if err != nil {
		return err
	}
	p.Args = []string{hook.Path}
	if len(hook.Args) > 0 {
		p.Args = append(p.Args, hook.Args[1:]...)
	}
	if len(hook.Env) > 0 {
		p.Env = hook.Env
	}
	var output bytes.Buffer
	p.Stdin, p.Stdout, p.Stderr = bytes.NewReader(input), &output, &output
	if err := c.inner.Start(p); err != nil {
		return err
	}
	if hook.Timeout != nil {
		defer time.AfterFunc(*hook.Timeout, func() { _ = p.Signal(unix.SIGKILL) }).Stop()
	}
	if _, err := p.Wait(); err != nil {
		return fmt.Errorf("%w, output: %q", err, output.String())
	}
	return nil
}
