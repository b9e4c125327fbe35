package task

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// field is one of a struct's, or of a struct that it embeds.
type field struct {
	// name is the JSON member's, and path the Go type's and field's.
	name, path string
	index      []int
	// mustBeEmpty marks the unknown fields of a protobuf message.
	mustBeEmpty bool
}

// collect adds the fields of t, which is embedded at index by way of the types in outer.
func (s *shape) collect(t reflect.Type, index []int, outer []reflect.Type) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		found := field{name: cmp.Or(name, f.Name), path: fmt.Sprintf("%s.%s", t, f.Name), index: slices.Concat(index, f.Index)}
		inner := pointee(f.Type)
		embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case ignored(t, f):
		case embedsStruct && name == "" && slices.Contains(outer, inner):
			s.lose("%s embeds a struct in itself; give the field a name", found.path)
		case embedsStruct && name == "":
			s.collect(inner, found.index, append(slices.Clip(outer), inner))
		case f.IsExported() || embedsStruct:
			s.fields = append(s.fields, found)
		case isProtobuf(t) && f.Name == "unknownFields" && f.Type.Kind() == reflect.Slice:
			found.mustBeEmpty = true
			s.fields = append(s.fields, found)
		default:
			s.lose("%s is unexported; export it, give the type a MarshalJSON method, or tag it `json:\"-\"` if it does not matter", found.path)
		}
	}
}

// findHidden applies the rule of encoding/json for fields of one name: at most one of them is encoded.
func (s *shape) findHidden() {
	byName := map[string]field{}
	for _, f := range s.fields {
		if other, taken := byName[f.name]; taken && !f.mustBeEmpty {
			s.lose("%s and %s have the same JSON name %q; give one of them another", other.path, f.path, f.name)
		}
		byName[f.name] = f
	}
}

func (s *shape) lose(format string, args ...any) {
	if s.lost == nil {
		s.lost = fmt.Errorf(format, args...)
	}
}

// ignored reports whether a field is no part of its struct's value: its author says so, or it holds no data.
func ignored(t reflect.Type, f reflect.StructField) bool {
	isLock := pointee(f.Type).PkgPath() == "sync" && slices.Contains([]string{"Mutex", "RWMutex", "Once"}, pointee(f.Type).Name())
	return f.Tag.Get("json") == "-" || f.Name == "_" || f.Type.Size() == 0 || isLock ||
		((f.Name == "state" || f.Name == "sizeCache") && isProtobuf(t))
}

func isProtobuf(t reflect.Type) bool {
	_, ok := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return ok
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
