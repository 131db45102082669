package main

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"strings"
)

// typeOf gives the type of what encoding/json makes of a value of t, declaring it if it has a name.
func (w *writer) typeOf(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return w.named(t)
	case *types.Pointer:
		return w.typeOf(t.Elem())
	case *types.Slice:
		if types.Identical(t.Elem(), types.Typ[types.Byte]) {
			return "string"
		}
		return "Array<" + w.typeOf(t.Elem()) + ">"
	case *types.Map:
		return "Record<string, " + w.typeOf(t.Elem()) + ">"
	case *types.Struct:
		return "{\n" + w.fields(t) + "}"
	case *types.Basic:
		return map[types.BasicInfo]string{types.IsString: "string", types.IsBoolean: "boolean", 0: "number"}[t.Info()&(types.IsString|types.IsBoolean)]
	}
	return "unknown"
}

func (w *writer) named(t *types.Named) string {
	name := t.Obj().Name()
	// These encode themselves.
	switch name {
	case "Time", "Code", "Host":
		return "string"
	case "Optional":
		return "string | null"
	case "RawMessage":
		return "unknown"
	case "Agent":
		return "{ name: string; dir: string; description?: string; problem?: string; instances: Array<InstanceStatus> | null }"
	case "Error":
		name = "BusError"
	}
	if pkg := t.Obj().Pkg(); pkg == nil || !strings.HasPrefix(pkg.Path(), "oats.example/") {
		return cmp.Or(map[string]string{"Event": "CloudEvent", "Duration": "number"}[name], "unknown")
	}
	if t.Obj().Pkg().Path() == uiPath {
		name = "UI" + name
	}
	if !w.declared[name] {
		w.declared[name] = true
		definition := cmp.Or(values(t), w.typeOf(t.Underlying()))
		fmt.Fprintf(&w.out, "export type %s = %s;\n", name, definition)
	}
	return name
}

// values is the union of the constants of a type.
func values(t *types.Named) string {
	var all []string
	scope := t.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(c.Type(), t) {
			all = append(all, c.Val().ExactString())
		}
	}
	return strings.Join(all, " | ")
}

func (w *writer) fields(t *types.Struct) string {
	var text strings.Builder
	w.addFields(&text, t, map[string]bool{})
	return text.String()
}

// addFields takes the embedded structs last, since a field of the same name hides theirs.
func (w *writer) addFields(text *strings.Builder, t *types.Struct, seen map[string]bool) {
	var embedded []*types.Struct
	for i := range t.NumFields() {
		field := t.Field(i)
		tag, options, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
		name := cmp.Or(tag, field.Name())
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() && tag == "" {
			embedded = append(embedded, inner)
			continue
		} else if !field.Exported() || tag == "-" || seen[name] {
			continue
		}
		seen[name] = true
		optional, null := "", ""
		switch field.Type().Underlying().(type) {
		case *types.Pointer, *types.Slice, *types.Map:
			null = " | null"
		}
		if strings.Contains(options, "omit") {
			optional, null = "?", ""
		}
		fmt.Fprintf(text, "  %q%s: %s%s;\n", name, optional, w.typeOf(field.Type()), null)
	}
	for _, inner := range embedded {
		w.addFields(text, inner, seen)
	}
}
