package agent

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
)

// keyFile, in paddock's state, holds random text. Concurrent runs share an agent's login file,
// so they must agree on the stand-ins in it, which no other sandbox may be able to guess.
const keyFile = "stand-ins.key"

func (m machine) StandIn(label, secret string) string {
	mac := hmac.New(sha256.New, m.key)
	fmt.Fprintf(mac, "%q %q", m.Layout.Agent.Host, label)
	return fmt.Sprintf("%s%s%x", egress.KindOf(secret), secrets.StandInMark, mac.Sum(nil)[:16])
}

// ReadyState makes the key of the stand-ins, and removes the tokens that earlier releases copied into the state.
// Unless thorough is set, it takes an existing key as the sign that both are done.
func ReadyState(state string, thorough bool) error {
	key := filepath.Join(state, keyFile)
	made := exists(key)
	if thorough || !made {
		removeOldLogins(state)
	}
	if made {
		return nil
	}
	if err := os.MkdirAll(state, 0o700); err != nil {
		return err
	}
	// By a link, so that of two first launches one wins, and neither reads half a key.
	draft := key + "." + rand.Text()
	defer os.Remove(draft)
	err := os.WriteFile(draft, []byte(rand.Text()+rand.Text()), 0o600)
	if err == nil {
		err = os.Link(draft, key)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func removeOldLogins(state string) {
	const maxLogin = 1 << 20
	projects, _ := os.ReadDir(filepath.Join(state, "projects"))
	for _, project := range projects {
		for _, agent := range projectors.All() {
			if agent.Login == nil {
				continue
			}
			dir := filepath.Join(state, "projects", project.Name(), "agents", agent.Name)
			root, err := os.OpenRoot(dir)
			if err != nil {
				continue
			}
			// A folder that this fails for is put right when its agent next starts.
			if data := (folder{root}).read(agent.Login.File, maxLogin); data != nil && !strings.Contains(string(data), secrets.StandInMark) {
				_ = root.Remove(agent.Login.File)
			}
			root.Close()
			_ = os.Remove(dir + ".login.json")
		}
	}
}
