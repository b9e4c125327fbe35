package testkit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// This file reads template.yaml, so that tests can hold the deployment against the code.
//
// Nothing is deployed, so a resource's name or URL reads as its logical ID ("RunQueue"), and an
// attribute as the template spells it ("RunQueue.Arn").

// StackName is the name of the stack that Load imagines.
const StackName = "onceward"

// Parameters are the values given to a deployment, by name.
type Parameters map[string]string

// Template is a template with its parameters and conditions resolved.
type Template struct {
	// Resources and Outputs leave out those whose condition is false.
	Resources map[string]Resource
	Outputs   map[string]string

	globals yaml.Node
}

// Resource is one resource of a template.
type Resource struct {
	Type                string    `yaml:"Type"`
	Condition           string    `yaml:"Condition"`
	DeletionPolicy      string    `yaml:"DeletionPolicy"`
	UpdateReplacePolicy string    `yaml:"UpdateReplacePolicy"`
	Metadata            yaml.Node `yaml:"Metadata"`
	Properties          yaml.Node `yaml:"Properties"`
}

type source struct {
	Parameters map[string]parameter `yaml:"Parameters"`
	Rules      map[string]rule      `yaml:"Rules"`
	Conditions map[string]yaml.Node `yaml:"Conditions"`
	Globals    struct {
		Function yaml.Node `yaml:"Function"`
	} `yaml:"Globals"`
	Resources map[string]Resource `yaml:"Resources"`
	Outputs   map[string]struct {
		Condition string    `yaml:"Condition"`
		Value     yaml.Node `yaml:"Value"`
	} `yaml:"Outputs"`
}

type parameter struct {
	Default        *string  `yaml:"Default"`
	AllowedValues  []string `yaml:"AllowedValues"`
	AllowedPattern string   `yaml:"AllowedPattern"`
}

type rule struct {
	RuleCondition yaml.Node `yaml:"RuleCondition"`
	Assertions    []struct {
		Assert            yaml.Node `yaml:"Assert"`
		AssertDescription string    `yaml:"AssertDescription"`
	} `yaml:"Assertions"`
}

// LoadTemplate reads the template at path. It refuses parameters that break an allowed value, pattern or rule.
func LoadTemplate(path string, given Parameters) (*Template, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var src source
	if err := yaml.Unmarshal(text, &src); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r, err := src.resolver(given)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	var errs []error
	resolve := func(n yaml.Node) yaml.Node {
		if n.IsZero() {
			return n
		}
		value, err := r.resolve(&n)
		if errs = append(errs, err); value == nil {
			return yaml.Node{}
		}
		return *value
	}
	t := &Template{Resources: map[string]Resource{}, Outputs: map[string]string{}, globals: resolve(src.Globals.Function)}
	for id, resource := range src.Resources {
		if resource.Condition == "" || r.conditions[resource.Condition] {
			resource.Properties = resolve(resource.Properties)
			t.Resources[id] = resource
		}
	}
	for name, output := range src.Outputs {
		if output.Condition == "" || r.conditions[output.Condition] {
			t.Outputs[name] = resolve(output.Value).Value
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (src source) resolver(given Parameters) (r resolver, err error) {
	r.values = map[string]string{
		"AWS::StackName": StackName, "AWS::Region": "us-east-1", "AWS::URLSuffix": "amazonaws.com", "AWS::Partition": "aws", "AWS::AccountId": "111122223333",
	}
	for id := range src.Resources {
		r.values[id] = id
	}
	for name := range given {
		if _, ok := src.Parameters[name]; !ok {
			return r, fmt.Errorf("no parameter is named %q", name)
		}
	}
	for name, p := range src.Parameters {
		if r.values[name], err = p.value(name, given); err != nil {
			return r, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(src.Rules)) {
		if err := src.Rules[name].check(r); err != nil {
			return r, err
		}
	}
	r.conditions = map[string]bool{}
	for name, condition := range src.Conditions {
		if r.conditions[name], err = r.holds(&condition); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (p parameter) value(name string, given Parameters) (string, error) {
	value, ok := given[name]
	if !ok {
		if p.Default == nil {
			return "", fmt.Errorf("parameter %s needs a value", name)
		}
		value = *p.Default
	}
	matches, err := regexp.MatchString("^(?:"+p.AllowedPattern+")$", value)
	if err != nil {
		return "", fmt.Errorf("parameter %s: %w", name, err)
	}
	if p.AllowedPattern != "" && !matches || p.AllowedValues != nil && !slices.Contains(p.AllowedValues, value) {
		return "", fmt.Errorf("parameter %s cannot be %q", name, value)
	}
	return value, nil
}

func (u rule) check(r resolver) error {
	if applies, err := r.holds(&u.RuleCondition); err != nil || !applies {
		return err
	}
	for _, a := range u.Assertions {
		holds, err := r.holds(&a.Assert)
		if err != nil {
			return err
		}
		if !holds {
			return errors.New(a.AssertDescription)
		}
	}
	return nil
}

// IDs returns the logical IDs of the resources of one type, sorted.
func (t *Template) IDs(resourceType string) []string {
	ids := slices.Sorted(maps.Keys(t.Resources))
	return slices.DeleteFunc(ids, func(id string) bool { return t.Resources[id].Type != resourceType })
}

// Properties decodes a resource's properties into a struct whose fields are named as in the template.
func Properties[T any](t *Template, id string) (T, error) {
	var out T
	resource, ok := t.Resources[id]
	if !ok {
		return out, fmt.Errorf("no resource is named %q", id)
	}
	if err := decode(resource.Properties, &out); err != nil {
		return out, fmt.Errorf("properties of %s: %w", id, err)
	}
	return out, nil
}

// decode goes through JSON, which matches fields by name and so needs no tags, even on the SDK's types.
func decode[T any](n yaml.Node, into *T) error {
	if n.IsZero() {
		return nil
	}
	var tree any
	if err := n.Decode(&tree); err != nil {
		return err
	}
	text, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
