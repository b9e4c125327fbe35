//go:build linux

package emulated

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-lambda-go/events"
)

// filter is one pattern of an event source: the paths at which a record must have a value.
type filter [][]string

// parseFilter knows only the rule that the template uses. Any other is an error, never a guess.
func parseFilter(pattern json.RawMessage, path ...string) (f filter, _ error) {
	var rules []struct{ Exists bool }
	if json.Unmarshal(pattern, &rules) == nil && len(rules) == 1 && rules[0].Exists {
		return filter{path}, nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(pattern, &fields); err != nil {
		return nil, fmt.Errorf("cannot apply the filter rule %s", pattern)
	}
	for name, field := range fields {
		paths, err := parseFilter(field, append(slices.Clone(path), name)...)
		if err != nil {
			return nil, err
		}
		f = append(f, paths...)
	}
	return f, nil
}

// passes reports whether a record matches any of the filters, or there are none.
func passes(filters []filter, r events.DynamoDBEventRecord) bool {
	record, err := json.Marshal(r)
	return len(filters) == 0 || err == nil && slices.ContainsFunc(filters, func(f filter) bool {
		return !slices.ContainsFunc(f, func(path []string) bool { return !hasLeaf(record, path) })
	})
}

// hasLeaf is false for an object, as Lambda's "exists" is.
func hasLeaf(value json.RawMessage, path []string) bool {
	for _, name := range path {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return false
		}
		value = fields[name]
	}
	return len(value) > 0 && value[0] != '{'
}
