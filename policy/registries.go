package policy

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
)

// Registries is the entry of a network list that stands for Policy.Registries.
const Registries = endpoint.Registries

// Registry is a place from which one of the person's tools downloads packages.
type Registry struct {
	// URL is http or https, and holds no credential.
	URL  string `json:"url"`
	Tool string `json:"tool"`
	// Chosen says that the person's own settings name it, so it may have a private address.
	Chosen bool `json:"chosen,omitempty"`
	// Git says that it is a repository, on a host that may serve much else.
	Git bool `json:"git,omitempty"`
}

// place is the registry's host and port. ok is false for a URL that no rule can name.
func (r Registry) place() (place endpoint.Pattern, path string, ok bool) {
	u, err := url.Parse(r.URL)
	if err != nil {
		return place, "", false
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"https": "443", "http": "80"}[u.Scheme]), 10, 16)
	host, ok := endpoint.Host(u.Hostname())
	return endpoint.Pattern{Host: host, Port: int(port)}, strings.TrimSuffix(u.EscapedPath(), "/"), ok && err == nil && port > 0
}

// Entries spells the registry's downloads as entries of network.allow. They cover the whole host,
// since an index may keep its files under any path.
func (r Registry) Entries() []string {
	place, path, ok := r.place()
	switch {
	case !ok:
		return nil
	case r.Git:
		repository := place.String() + endpoint.EscapePath(path)
		return []string{"GET " + repository + "/**", "POST " + repository + "/git-upload-pack"}
	}
	return []string{"GET " + place.String() + "/**"}
}

// entriesOf spells out a network rule. The group's own name stays among them, so that layers can be compared.
func (p *Policy) entriesOf(r Rule) []string {
	entries := []string{r.Pattern}
	if r.Pattern != Registries {
		return entries
	}
	for _, registry := range p.Registries {
		if place, _, ok := registry.place(); ok && r.Action == Deny && !registry.Git {
			entries = append(entries, place.String())
		} else {
			entries = append(entries, registry.Entries()...)
		}
	}
	return entries
}

// RulesOfEveryRole lists the rules of this role and of all others, some more than once.
func (p *Policy) RulesOfEveryRole() []Rule {
	rules := slices.Clone(p.Rules)
	for _, d := range p.Layers {
		rules = append(rules, d.base.rules...)
		for _, s := range d.roles {
			rules = append(rules, s.rules...)
		}
	}
	return rules
}

// NamesRegistries reports whether the policy, in any role, needs its Registries.
func (p *Policy) NamesRegistries() bool {
	return slices.ContainsFunc(append(p.RulesOfEveryRole(), p.Exceptions...), func(r Rule) bool { return r.Class == Net && r.Pattern == Registries })
}

// RegistryAt returns the registry at a host and port, if the plan allows the registries.
func (p *Plan) RegistryAt(host string, port int) (found Registry, ok bool) {
	if !slices.ContainsFunc(p.match().hosts[Registries], func(r hostRule) bool { return !r.exception && r.decision.Action == Allow }) {
		return found, false
	}
	host, _ = endpoint.Host(host)
	for _, r := range p.Registries {
		if place, _, valid := r.place(); valid && endpoint.Key(place.Host) == endpoint.Key(host) && place.Port == port && !found.Chosen {
			found, ok = r, true
		}
	}
	return found, ok
}

// AllowedRegistries lists those that the plan opens by the group's name, and not by their own.
func (p *Plan) AllowedRegistries() []Registry {
	return slices.DeleteFunc(slices.Clone(p.Registries), func(r Registry) bool {
		place, _, _ := r.place()
		_, allowed := p.RegistryAt(place.Host, place.Port)
		return !allowed
	})
}
