package layout

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// name is something that a package declares, or an exported field or method of one of its types.
type name struct {
	// owner is the name in the package's scope, and member the field or method, if it is one.
	owner, member string
	// kind is func, method, field, embedded, type, const or var.
	kind string
	// shape is its type. It is nil for a constant or variable whose declaration names none.
	shape ast.Expr
	// detail is a field's tag or a constant's value.
	detail string
	file   *ast.File
}

// names puts what an embedded, unexported type promotes in that type's place.
func (s source) names(folder string) (all []name) {
	declared := s.declared(folder)
	for queue := slices.Clone(declared); len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if n.kind != "embedded" || ast.IsExported(n.member) {
			all = append(all, n)
			continue
		}
		for _, promoted := range declared {
			if promoted.owner == n.member && promoted.member != "" && promoted.member != n.owner {
				promoted.owner = n.owner
				queue = append(queue, promoted)
			}
		}
	}
	return all
}

func (s source) declared(folder string) (all []name) {
	for _, file := range s[folder] {
		add := func(owner, member, kind string, shape ast.Expr, detail string) {
			all = append(all, name{owner, member, kind, shape, detail, file})
		}
		for _, declaration := range file.Decls {
			switch d := declaration.(type) {
			case *ast.FuncDecl:
				if d.Recv == nil {
					add(d.Name.Name, "", "func", d.Type, parameters(d.Type.TypeParams))
				} else if receiver := d.Recv.List[0].Type; d.Name.IsExported() {
					add(bare(receiver), d.Name.Name, "method", d.Type, "on "+types.ExprString(receiver))
				}
			case *ast.GenDecl:
				for _, spec := range d.Specs {
					switch spec := spec.(type) {
					case *ast.TypeSpec:
						addType(spec, add)
					case *ast.ValueSpec:
						for i, id := range spec.Names {
							value := ""
							if d.Tok == token.CONST && i < len(spec.Values) {
								value = "= " + types.ExprString(spec.Values[i])
							}
							add(id.Name, "", d.Tok.String(), spec.Type, value)
						}
					}
				}
			}
		}
	}
	return all
}

func addType(spec *ast.TypeSpec, add func(owner, member, kind string, shape ast.Expr, detail string)) {
	owner, shape, kind, members := spec.Name.Name, spec.Type, "field", &ast.FieldList{}
	switch t := shape.(type) {
	case *ast.StructType:
		shape, members = ast.NewIdent("struct"), t.Fields
	case *ast.InterfaceType:
		shape, kind, members = ast.NewIdent("interface"), "method", t.Methods
	}
	add(owner, "", "type", shape, parameters(spec.TypeParams))
	for _, member := range members.List {
		tag := ""
		if member.Tag != nil {
			tag = member.Tag.Value
		}
		if member.Names == nil {
			add(owner, bare(member.Type), "embedded", member.Type, tag)
		}
		for _, id := range member.Names {
			if id.IsExported() {
				add(owner, id.Name, kind, member.Type, tag)
			}
		}
	}
}

// bare is a type's name without its star, package and arguments.
func bare(t ast.Expr) string {
	text, _, _ := strings.Cut(types.ExprString(t), "[")
	return text[strings.LastIndexAny(text, "*.")+1:]
}

func parameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "of " + strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func")
}

// String leaves out the names of parameters and results, which no caller depends on.
func (n name) String() string {
	shape := ""
	if n.shape != nil {
		ast.Inspect(n.shape, func(node ast.Node) bool {
			if function, ok := node.(*ast.FuncType); ok {
				function.Params, function.Results = unnamed(function.Params), unnamed(function.Results)
			}
			return true
		})
		shape = types.ExprString(n.shape)
	}
	if n.kind == "func" || n.kind == "method" {
		shape = strings.TrimPrefix(shape, "func")
	}
	return strings.Join(strings.Fields(strings.Join([]string{strings.TrimSuffix(n.owner+"."+n.member, "."), n.kind, shape, n.detail}, " ")), " ")
}

func unnamed(list *ast.FieldList) *ast.FieldList {
	if list == nil {
		return nil
	}
	plain := &ast.FieldList{}
	for _, field := range list.List {
		for range max(len(field.Names), 1) {
			plain.List = append(plain.List, &ast.Field{Type: field.Type})
		}
	}
	return plain
}
