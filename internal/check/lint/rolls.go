package lint

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

func (c *comparison) checkRolls() {
	running := c.old.longRunning()
	if len(running) > 0 && !c.NeedNotRoll && !slices.ContainsFunc(running, c.rolls) {
		c.find(nothingRolls, warns, c.chartAt(""),
			"Give the candidate a new image tag, or put a checksum of its config in the pod template.",
			"No pod template changes, so the upgrade would replace no pod, and a run would test nothing.")
	}
	for _, w := range c.next.longRunning() {
		old := c.old.workload(w.id)
		if old == nil || c.rolls(old) {
			continue
		}
		for _, ref := range referencesOf(w) {
			c.checkUnrolledConfig(ref)
		}
	}
}

// checkUnrolledConfig takes a reference of a workload that the upgrade does not replace.
func (c *comparison) checkUnrolledConfig(ref reference) {
	before, after := c.old.byID[ref.to], c.next.byID[ref.to]
	if before == nil || after == nil || !after.is("Secret", "ConfigMap") || !after.sentOnUpgrade() {
		return
	}
	changed := changedKeys(before, after)
	if len(changed) == 0 || (ref.key != "" && !slices.Contains(changed, ref.key)) {
		return
	}
	switch ref.use {
	case atStart:
		c.find(configWithoutRoll, warns, ref.at, "Put a checksum of it in an annotation of the pod template.",
			"%s changes, but the pods read it only when they start, and the upgrade does not replace them.", after.label)
	case mounted:
		c.find(configWithoutRoll, notes, ref.at,
			"Unless they reload the files, put a checksum of them in an annotation of the pod template.",
			"%s changes under pods that the upgrade does not replace.", after.label)
	}
}

// contents are the data of a Secret or a ConfigMap, or the CA bundles of any other object, by where they are.
func contents(o *object) map[string]string {
	if !o.is("Secret", "ConfigMap") {
		return caBundles(o)
	}
	all := map[string]string{}
	for _, section := range []string{"data", "binaryData", "stringData"} {
		for key, value := range subtree(o.Object, section) {
			all[key], _ = value.(string)
			if !o.is("Secret") || section != "data" {
				continue
			}
			if decoded, err := base64.StdEncoding.DecodeString(all[key]); err == nil {
				all[key] = string(decoded)
			}
		}
	}
	return all
}

func caBundles(o *object) map[string]string {
	all := map[string]string{}
	for _, path := range []string{"spec.caBundle", "spec.conversion.webhook.clientConfig.caBundle"} {
		all[path] = text(o.Object, strings.Split(path, ".")...)
	}
	for _, webhook := range subtrees(o.Object, "webhooks") {
		all["webhooks["+text(webhook, "name")+"].clientConfig.caBundle"] = text(webhook, "clientConfig", "caBundle")
	}
	maps.DeleteFunc(all, func(_, bundle string) bool { return bundle == "" })
	return all
}

func changedKeys(old, next *object) []string {
	before, after := contents(old), contents(next)
	return slices.DeleteFunc(keysOfBoth(before, after), func(key string) bool {
		was, had := before[key]
		is, has := after[key]
		return had == has && was == is
	})
}

// checkStability upgrades the candidate to itself. What differs then is made anew each time, whatever lookup finds.
func (c *comparison) checkStability() {
	suspects := slices.DeleteFunc(slices.Clone(c.next.objects), func(o *object) bool {
		old := c.old.byID[o.id]
		applied := o.origin == managed || o.runsOnUpgrade()
		return !applied || o.is("ConfigMap") || len(contents(o)) == 0 || (old != nil && len(changedKeys(old, o)) == 0)
	})
	if len(suspects) == 0 {
		return
	}
	rendered, err := c.To.Chart.Preview(c.preview(c.next))
	if err != nil {
		c.find(notChecked, warns, c.chartAt(""), "",
			"It did not render a second time, so it is not known whether its Secrets are stable: %v", c.withoutValues(err))
		return
	}
	again := newManifests(c.Namespace, rendered, nil)
	for _, o := range suspects {
		remade := again.byID[o.id]
		if remade == nil {
			continue
		}
		c.Secrets.AddObject(remade.Object)
		switch keys := changedKeys(o, remade); {
		case len(keys) == 0:
		case o.is("Secret"):
			c.find(unstableSecret, warns, o.at("data"),
				"Keep the existing values with lookup, or take the Secret from outside the chart.",
				"Each upgrade makes new values for %s, so old pods and new ones disagree while both run.", strings.Join(keys, ", "))
		default:
			c.find(unstableSecret, warns, o.at(keys[0]), "Keep the existing CA with lookup, or have cert-manager issue it.",
				"Each upgrade makes a new CA, so the API server distrusts the pods until they serve the new certificate.")
		}
	}
}
