package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

var patchTypes = map[string]types.PatchType{
	"strategic": types.StrategicMergePatchType,
	"merge":     types.MergePatchType,
	"json":      types.JSONPatchType,
}

// Patch patches a resource written as for kubectl, such as deployment/router. The type is
// strategic (also for ""), merge or json, and the patch is JSON or YAML. It retries as Apply does.
func (o *Objects) Patch(ctx context.Context, resource, namespace, patchType string, patch []byte) error {
	kind, name, _ := strings.Cut(resource, "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("patch %q: write TYPE/NAME, such as deployment/web", resource)
	}
	contentType, ok := patchTypes[cmp.Or(patchType, "strategic")]
	if !ok {
		return fmt.Errorf("patch %s: unknown type %q: write strategic, merge or json", resource, patchType)
	}
	body, err := yaml.YAMLToJSON(patch)
	if err != nil {
		return fmt.Errorf("patch %s: %w", resource, err)
	}
	if string(body) == "null" {
		return fmt.Errorf("patch %s: the patch is empty", resource)
	}
	err = UntilHealed(ctx, func() error {
		connection, err := Connect(ctx, o.config, o.namespace)
		if err != nil {
			return err
		}
		mapping, err := mappingFor(connection.Mapper, kind)
		if meta.IsNoMatchError(err) {
			return notYet{fmt.Errorf("the cluster serves no resource type %q", kind)}
		}
		if err != nil {
			return err
		}
		at := address{Resource: mapping.Resource, Name: name}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			at.Namespace = cmp.Or(namespace, o.namespace)
		}
		// Validation is strict, so that a misspelt field is an error and not a patch that does nothing.
		return at.on(o.client.Patch(contentType)).Param("fieldManager", fieldManager).
			Param("fieldValidation", "Strict").MaxRetries(0).Body(body).Do(ctx).Error()
	})
	if err != nil {
		return fmt.Errorf("patch %s: %w", resource, err)
	}
	return nil
}

// mappingFor resolves a plural, singular or short name, which may end in .GROUP or .VERSION.GROUP.
func mappingFor(mapper meta.RESTMapper, name string) (*meta.RESTMapping, error) {
	withVersion, withoutVersion := schema.ParseResourceArg(strings.ToLower(name))
	kind, err := mapper.KindFor(withoutVersion.WithVersion(""))
	if err != nil && withVersion != nil {
		kind, err = mapper.KindFor(*withVersion)
	}
	if err != nil {
		return nil, err
	}
	return mapper.RESTMapping(kind.GroupKind(), kind.Version)
}
