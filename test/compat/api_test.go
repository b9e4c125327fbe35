package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/onceward/onceward/"

// compatApi lists what a program can rely on, one line for each thing, so that a compatible change only adds lines.
type compatApi struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func listAPI(packages ...*types.Package) []string {
	a := &compatApi{seen: map[*types.TypeName]bool{}}
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if o := p.Scope().Lookup(name); o.Exported() {
				a.object(o)
			}
		}
	}
	return a.lines
}

func (a *compatApi) add(o types.Object, format string, args ...any) {
	a.lines = append(a.lines, strings.TrimPrefix(o.Pkg().Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (a *compatApi) object(o types.Object) {
	switch o := o.(type) {
	case *types.Const:
		a.add(o, "const %s %s = %s", o.Name(), a.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		a.add(o, "var %s %s", o.Name(), a.spell(o.Type()))
	case *types.Func:
		a.add(o, "func %s%s%s", o.Name(), a.typeParams(o.Signature().TypeParams()), a.signature(o.Signature()))
	case *types.TypeName:
		if alias, ok := o.Type().(*types.Alias); ok {
			a.add(o, "type %s%s = %s", o.Name(), a.typeParams(alias.TypeParams()), a.spell(alias.Rhs()))
		} else {
			a.named(o)
		}
	}
}

// named lists a type of this module wherever it is declared: one that is internal or unexported is as much
// of a promise once an alias, field or signature hands it out.
func (a *compatApi) named(o *types.TypeName) {
	if a.seen[o] || o.Pkg() == nil || !strings.HasPrefix(o.Pkg().Path(), module) {
		return
	}
	a.seen[o] = true
	t := o.Type().(*types.Named)
	name := o.Name() + a.typeParams(t.TypeParams())
	if s, ok := t.Underlying().(*types.Struct); ok {
		a.add(o, "type %s struct", name)
		if types.Comparable(t) {
			a.add(o, "type %s is comparable", o.Name())
		}
		for i := range s.NumFields() {
			if f := s.Field(i); f.Exported() || f.Embedded() {
				a.add(o, "field %s.%s", o.Name(), a.field(s, i))
			}
		}
	} else {
		a.add(o, "type %s %s", name, a.spell(t.Underlying()))
	}
	if i, ok := t.Underlying().(*types.Interface); ok {
		for m := range i.Methods() {
			a.add(o, "method (%s) %s%s", o.Name(), m.Name(), a.signature(m.Signature()))
		}
		return
	}
	byValue := types.NewMethodSet(t)
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := m.Obj(); f.Exported() {
			receiver := o.Name()
			if byValue.Lookup(f.Pkg(), f.Name()) == nil {
				receiver = "*" + receiver
			}
			a.add(o, "method (%s) %s%s", receiver, f.Name(), a.signature(m.Type().(*types.Signature)))
		}
	}
}

func (a *compatApi) field(s *types.Struct, i int) string {
	text := s.Field(i).Name() + " " + a.spell(s.Field(i).Type())
	if s.Field(i).Embedded() {
		text += " embedded"
	}
	if tag, ok := reflect.StructTag(s.Tag(i)).Lookup("json"); ok {
		text += fmt.Sprintf(" json:%q", tag)
	}
	return text
}

func each(n int, f func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = f(i)
	}
	return strings.Join(items, ", ")
}

func (a *compatApi) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	return "[" + each(list.Len(), func(i int) string { return list.At(i).Obj().Name() + " " + a.spell(list.At(i).Constraint()) }) + "]"
}

// signature leaves out the names of parameters, which no caller depends on.
func (a *compatApi) signature(s *types.Signature) string {
	text := "(" + each(s.Params().Len(), func(i int) string {
		spelled := a.spell(s.Params().At(i).Type())
		if s.Variadic() && i == s.Params().Len()-1 {
			return "..." + strings.TrimPrefix(spelled, "[]")
		}
		return spelled
	}) + ")"
	if s.Results().Len() > 0 {
		text += " (" + each(s.Results().Len(), func(i int) string { return a.spell(s.Results().At(i).Type()) }) + ")"
	}
	return text
}

func qualify(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) }

func (a *compatApi) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		o := t.Origin().Obj()
		a.named(o)
		name := o.Name()
		if o.Pkg() != nil {
			name = qualify(o.Pkg()) + "." + name
		}
		if args := t.TypeArgs(); args.Len() > 0 {
			name += "[" + each(args.Len(), func(i int) string { return a.spell(args.At(i)) }) + "]"
		}
		return name
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Chan:
		return []string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + a.spell(t.Elem())
	case *types.Signature:
		return "func" + a.signature(t)
	case *types.Struct:
		return "struct{" + each(t.NumFields(), func(i int) string { return a.field(t, i) }) + "}"
	case *types.Interface:
		// The names are on one line, because a further method breaks every implementation.
		if t.IsMethodSet() {
			return "interface{" + each(t.NumMethods(), func(i int) string { return t.Method(i).Name() }) + "}"
		}
	}
	return types.TypeString(t, qualify)
}

// publicPackages reads pkg/... from the compiler's export data.
func publicPackages(t *testing.T) (public []*types.Package) {
	exports := map[string]string{}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	out := output(t, "go", "list", "-export", "-deps", "-json=ImportPath,Export,Dir", module+"pkg/...")
	for list := json.NewDecoder(bytes.NewReader(out)); list.More(); {
		var p struct{ ImportPath, Export, Dir string }
		must(t, list.Decode(&p))
		exports[p.ImportPath] = p.Export
		if strings.HasPrefix(p.ImportPath, module) {
			_, err := os.ReadDir(p.Dir) // so that go test does not reuse a result from before a change there
			must(t, err)
		}
		if strings.HasPrefix(p.ImportPath, module+"pkg/") && !strings.Contains(p.ImportPath, "/internal/") {
			imported, err := compiled.Import(p.ImportPath)
			must(t, err)
			public = append(public, imported)
		}
	}
	return public
}

func TestBaselineOfTheGoAPI(t *testing.T) { baseline(t, "api.txt", listAPI(publicPackages(t)...)) }

type imports struct{ *types.Package }

func (i imports) Import(string) (*types.Package, error) { return i.Package, nil }

func TestBreakingChangesAreCaught(t *testing.T) {
	const source = `package inner
		type Kind string
		func (Kind) Ended() bool
		type Store interface{ Load(Key) error }
		type Key struct{ ID string }
		type Unused struct{ N int }
		---package outer
		import "inner"
		type Kind = inner.Kind
		type Store = inner.Store
		const Code = "TIMEOUT"
		type Config[T any] struct{ URL string "json:\"url\""; hidden int }
		func (c Config[T]) Check() error
		func New(name string, parts ...int) error`
	list := func(source string) []string {
		var last imports
		for i, text := range strings.Split(source, "---") {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, "source.go", text, 0)
			must(t, err)
			last.Package, err = (&types.Config{Importer: last, IgnoreFuncBodies: true}).Check(module+[]string{"internal/inner", "pkg/outer"}[i], files, []*ast.File{file}, nil)
			must(t, err)
		}
		return listAPI(last.Package)
	}
	before := list(source)
	for _, c := range []struct {
		from, to string
		breaks   bool
	}{
		{"func New", "func Make", true},
		{"...int", "[]int", true},
		{`"TIMEOUT"`, `"TIMED_OUT"`, true},
		{"URL string", "URL []byte", true},
		{`\"url\"`, `\"uri\"`, true},
		{"hidden int", "hidden func()", true},
		{"T any", "T comparable", true},
		{"(c Config[T])", "(c *Config[T])", true},
		{"Kind string", "Kind int", true},
		{"func (Kind) Ended() bool", "", true},
		{"Load(Key) error", "Load(Key) error; Close()", true},
		{"ID string", "ID int", true},
		{"name string", "title string", false},
		{"hidden int", "Port int", false},
		{"N int", "N string", false},
		{"const Code", "const More = 1; const Code", false},
	} {
		if !strings.Contains(source, c.from) {
			t.Fatalf("the source has no %q", c.from)
		}
		after := list(strings.Replace(source, c.from, c.to, 1))
		if gone := missing(before, after); (len(gone) > 0) != c.breaks {
			t.Errorf("%q to %q: breaks is %t, and these are gone: %q", c.from, c.to, c.breaks, gone)
		}
	}
	if !slices.Contains(before, "internal/inner: field Key.ID string") {
		t.Errorf("a type that an alias's method takes is not in %q", before)
	}
}
