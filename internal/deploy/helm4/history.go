package helm4

import (
	"errors"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Revision is one in a release's history.
type Revision struct {
	Number int
	// Status is Helm's word, such as deployed or pending-upgrade.
	Status string
}

// History returns the revisions that either Helm has stored of a release, the newest first.
func History(secrets corev1.SecretInterface, name string) (history []Revision, _ error) {
	stored, err := storage.Init(driver.NewSecrets(secrets)).History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, err
	}
	for _, each := range stored {
		revision := each.(*release.Release) // The driver decodes no other type.
		history = append(history, Revision{revision.Version, revision.Info.Status.String()})
	}
	slices.SortFunc(history, func(a, b Revision) int { return b.Number - a.Number })
	return history, nil
}
