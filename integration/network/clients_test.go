//go:build integration

package network

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() {
	rig.Workload("get", func(args []string) error {
		request, err := http.NewRequest(http.MethodGet, args[0], nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
		return err
	})
}

const javaClient = `import java.net.URI;
import java.net.http.*;
public class Get {
	public static void main(String[] args) throws Exception {
		var request = HttpRequest.newBuilder(URI.create(args[0])).header("Authorization", "Bearer " + System.getenv("TOKEN"));
		System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
	}
}`

var compileJava = sync.OnceValue(func() error {
	if err := os.WriteFile(rig.Bin()+"/Get.java", []byte(javaClient), 0o644); err != nil {
		return err
	}
	if out, err := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", rig.Bin()+"/Get.java").CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, out)
	}
	return nil
})

// clients are the real programs, each of which gets $URL with $TOKEN and is told nothing else.
var clients = map[string]string{
	"curl": `curl -sS -H "Authorization: Bearer $TOKEN" "$URL"`,
	"wget": `wget -nv -t1 -O- --header "Authorization: Bearer $TOKEN" "$URL"`,
	"go":   `workload get "$URL"`,
	"python": `python3 -c 'import os, sys, urllib.request as u
print(u.urlopen(u.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read().decode())' "$URL"`,
	"node": `node -e 'fetch(process.argv[1], {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(console.log)' "$URL"`,
	"java": `java -XX:TieredStopAtLevel=1 -cp ` + rig.Bin() + ` Get "$URL"`,
}

const noProxy = "unset HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy NODE_USE_ENV_PROXY\n"

// everyClient returns a script in which each client gets base/NAME, and what it prints if the token was accepted.
func everyClient(t *testing.T, base string) (script string, accepted []string) {
	rig.Need(t, "javac")
	rig.Must(t, compileJava())
	for name, command := range clients {
		script += fmt.Sprintf("URL=%s/%s; %s\n", base, name, command)
		accepted = append(accepted, "/"+name+" accepted=true")
	}
	return script, accepted
}

// keyedSite serves api, and makes a policy whose only way there is a key for host.
func keyedSite(w *rig.World, host string) (s *site, base string) {
	rig.Must(w.TB, serveDNS())
	s, ca := tlsSite(w, api)
	w.Setenv("TOKEN", realToken)
	w.Policy(allow(s.port) + fmt.Sprintf("network.ca = %q\nkeys.TOKEN.host = \"%s:%d\"", ca, host, s.port))
	return s, fmt.Sprintf("https://%s:%d", host, s.port)
}

func TestEveryClientUsesAKeyAtItsRealAddressWithNoProxySettings(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		_, base := keyedSite(w, far)
		script, accepted := everyClient(t, base)
		if !w.Namespaces() {
			script = "HTTPS_PROXY=http://$PADDOCK_PROXY workload get " + base + "/go\n" + script
		}
		w.Sh(noProxy+script+searchEverywhere).Prints(accepted...).Prints("searched").Hides(realToken, "PRIVATE KEY")
	})
}

func TestEveryClientUsesAKeyWhereInitCannotDivert(t *testing.T) {
	w := rig.New(t, rig.Without(rig.Listener))
	_, base := keyedSite(w, far)
	script, accepted := everyClient(t, base)
	w.Sh(script).Prints(accepted...).Hides(realToken)
}

func TestKeyWorksForANameInTheHostsFile(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		_, base := keyedSite(w, "example.com")
		w.Sh("URL="+base+"/proxied; "+clients["curl"]+"\n"+noProxy+"URL="+base+"/direct; "+clients["curl"]).
			Prints("/proxied accepted=true", "/direct accepted=true").Hides(realToken)
	})
}

func TestKeyWorksOnASharedNetwork(t *testing.T) {
	w := rig.New(t)
	_, base := keyedSite(w, far)
	w.Write("~/.config/paddock/policy.toml", w.Read("~/.config/paddock/policy.toml")+"network.shared = true\n")
	w.Sh("URL="+base+"/curl; "+clients["curl"]+"\nURL="+base+"/node; "+clients["node"]).Prints("/curl accepted=true", "/node accepted=true")
}

func TestAProgramWithNoEnvironmentTrustsTheRunsAuthority(t *testing.T) {
	w := rig.New(t)
	_, base := keyedSite(w, far)
	w.Sh("URL=" + base + "/bare; env -i /usr/bin/" + clients["curl"]).Prints("/bare accepted=true")
}
