package testkit

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// resolver replaces the short forms of CloudFormation's functions by their values.
// It knows only those that the template uses; any other is an error, never a guess.
type resolver struct {
	values     map[string]string // parameters, pseudo parameters and logical IDs
	conditions map[string]bool
}

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

// resolve returns nil for AWS::NoValue.
func (r resolver) resolve(n *yaml.Node) (*yaml.Node, error) {
	switch n.Tag {
	case "!Ref", "!GetAtt":
		if n.Value == "AWS::NoValue" {
			return nil, nil
		}
		value, err := r.lookUp(n.Value, n.Line)
		return scalar(value), err
	case "!Sub":
		return r.substitute(n)
	case "!If":
		if len(n.Content) != 3 {
			return nil, fmt.Errorf("line %d: !If takes a condition and two values", n.Line)
		}
		holds, known := r.conditions[n.Content[0].Value]
		if !known {
			return nil, fmt.Errorf("line %d: no condition is named %q", n.Line, n.Content[0].Value)
		}
		if holds {
			return r.resolve(n.Content[1])
		}
		return r.resolve(n.Content[2])
	}
	if !strings.HasPrefix(n.Tag, "!!") {
		return nil, fmt.Errorf("line %d: cannot resolve %s", n.Line, n.Tag)
	}
	out := *n
	out.Content = nil
	for _, child := range n.Content {
		value, err := r.resolve(child)
		switch {
		case err != nil:
			return nil, err
		case value != nil:
			out.Content = append(out.Content, value)
		case n.Kind == yaml.MappingNode:
			out.Content = out.Content[:len(out.Content)-1] // the value's key
		}
	}
	return &out, nil
}

func (r resolver) substitute(n *yaml.Node) (*yaml.Node, error) {
	if n.Kind != yaml.ScalarNode {
		return nil, fmt.Errorf("line %d: cannot resolve a !Sub that has variables of its own", n.Line)
	}
	text := n.Value
	for _, p := range placeholder.FindAllString(n.Value, -1) {
		value, err := r.lookUp(p[2:len(p)-1], n.Line)
		if err != nil {
			return nil, err
		}
		text = strings.ReplaceAll(text, p, value)
	}
	return scalar(text), nil
}

func (r resolver) lookUp(name string, line int) (string, error) {
	id, _, isAttribute := strings.Cut(name, ".")
	value, known := r.values[id]
	if !known {
		return "", fmt.Errorf("line %d: nothing is named %q", line, id)
	}
	if isAttribute {
		return name, nil
	}
	return value, nil
}

// holds evaluates a condition or a rule.
func (r resolver) holds(n *yaml.Node) (bool, error) {
	switch {
	case n.Tag == "!Not" && len(n.Content) == 1:
		holds, err := r.holds(n.Content[0])
		return !holds, err
	case n.Tag == "!Equals" && len(n.Content) == 2:
		sides, err := r.resolve(&yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Content: n.Content})
		if err != nil {
			return false, err
		}
		return len(sides.Content) == 2 && sides.Content[0].Value == sides.Content[1].Value, nil
	}
	return false, fmt.Errorf("line %d: cannot evaluate %s", n.Line, n.Tag)
}

// scalar leaves the tag open, so that a parameter decodes as a number or a string as its field needs.
func scalar(value string) *yaml.Node {
	if value == "" {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value}
}
