package network

import (
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/egress"
)

// registryTokens are added to downloads from the registries that the plan allows. env is what their tools need inside.
func registryTokens(d *draft.Draft) (credentials []egress.Credential, env []string) {
	allowed := d.Plan.AllowedRegistries()
	if len(allowed) == 0 {
		return nil, nil
	}
	for _, token := range d.Site.RegistryTokens(d.Plan.RulesOfEveryRole(), allowed) {
		credentials = append(credentials, egress.Credential{Name: "the token for " + token.URL, URL: token.URL, Secret: egress.Fixed(token.Authorization)})
		env = append(env, token.Inside...)
	}
	return credentials, env
}
