package sandbox

import (
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/load"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/site"
)

// TrustReview is what a project asks for beyond the user's own policy. Its lines are safe to print.
type TrustReview struct {
	Project   string   `json:"project"`
	Widenings []string `json:"widenings"` // by the project's paddock.toml
	Links     []string `json:"links"`     // granted links that lead out of the project
	// Trusted says that a run may start: nothing needs trust, or exactly this was accepted.
	Trusted bool `json:"trusted"`

	review *load.Review
}

// ReviewTrust reads the policy that cfg points to, and says what in it needs a person's trust.
func ReviewTrust(cfg Config) (*TrustReview, error) {
	s, err := site.Locate(site.Config(cfg))
	if err != nil {
		return nil, err
	}
	review, err := load.Inspect(s.PolicyRequest())
	if err != nil {
		return nil, err
	}
	trusted, err := review.Trusted()
	if err != nil {
		return nil, err
	}
	return &TrustReview{
		Project: s.Project.Root, Trusted: trusted, review: review,
		Widenings: append([]string{}, review.Widenings...), Links: append([]string{}, review.Links...),
	}, nil
}

// Accept trusts the content that was reviewed, even if the file has changed since.
func (r *TrustReview) Accept() error {
	if err := r.review.Accept(); err != nil {
		return err
	}
	r.Trusted = true
	return nil
}

// RevokeTrust forgets what was trusted for cfg's project.
func RevokeTrust(cfg Config) error {
	s, err := site.Locate(site.Config(cfg))
	if err != nil {
		return err
	}
	return load.Revoke(s.Dirs.Trust(), s.Project.Root)
}
