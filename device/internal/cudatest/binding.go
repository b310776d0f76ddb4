package cudatest

import (
	_ "embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

//go:embed agree.h
var macros string

// Binding describes the Go side of a C library.
type Binding struct {
	// Table is the struct of functions that native.Open fills.
	Table reflect.Type
	// Prefix turns a field's name into the function's C name.
	Prefix string
	// Types gives the C type of each named Go type.
	Types map[reflect.Type]string
	// Files are Go files in which each numeric constant has its C name as its comment.
	Files []string
}

// Disagreements has the C++ compiler hold each symbol, signature, size and constant of the binding
// against a header. It returns the compiler's complaints, or "".
func (b Binding) Disagreements(t *testing.T, header string) string {
	t.Helper()
	var source strings.Builder
	fmt.Fprintf(&source, "#include %q\n%s", header, macros)
	for field := range b.Table.Fields() {
		if field.Type.Kind() != reflect.Func {
			continue
		}
		var parameters []string
		for parameter := range field.Type.Ins() {
			parameters = append(parameters, b.cType(t, parameter))
		}
		name := b.Prefix + field.Name
		fmt.Fprintf(&source, "SYMBOL(%s, %q);\n", name, field.Tag.Get("c"))
		fmt.Fprintf(&source, "SIGNATURE(%s, %s(%s));\n", name, b.cType(t, field.Type.Out(0)), strings.Join(parameters, ", "))
	}
	for goType, cType := range b.Types {
		fmt.Fprintf(&source, "SIZE(%s, %d);\n", cType, goType.Size())
	}
	for name, value := range b.Constants(t) {
		fmt.Fprintf(&source, "CONSTANT(%s, %s);\n", name, value)
	}
	cmd := exec.CommandContext(t.Context(), "c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x", "c++", "-")
	cmd.Stdin = strings.NewReader(source.String())
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Sprintf("%v\n%s", err, output)
	}
	return ""
}

// cType returns the C type that purego passes a Go type as.
func (b Binding) cType(t *testing.T, goType reflect.Type) string {
	t.Helper()
	if name, ok := b.Types[goType]; ok {
		return name
	}
	if goType.Kind() == reflect.Pointer {
		return b.cType(t, goType.Elem()) + "*"
	}
	name, ok := map[string]string{
		"uint8": "char", "int32": "int", "uint32": "unsigned", "uint64": "size_t",
		"string": "char*", "[]uint8": "void*", "unsafe.Pointer": "void*",
	}[goType.String()]
	if !ok {
		t.Fatalf("no C type for %s", goType)
	}
	return name
}

// Constants returns the value of each constant in the binding's files, by its C name.
func (b Binding) Constants(t *testing.T) map[string]string {
	t.Helper()
	constants := map[string]string{}
	for _, name := range b.Files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			group, ok := node.(*ast.GenDecl)
			if !ok || group.Tok != token.CONST {
				continue
			}
			for _, spec := range group.Specs {
				constant := spec.(*ast.ValueSpec)
				literal, ok := constant.Values[0].(*ast.BasicLit)
				if ok && literal.Kind == token.STRING {
					continue
				}
				if !ok || constant.Comment == nil {
					t.Fatalf("%s: %s must be a literal, with its C name as a comment", name, constant.Names[0])
				}
				constants[strings.TrimSpace(constant.Comment.Text())] = literal.Value
			}
		}
	}
	return constants
}
