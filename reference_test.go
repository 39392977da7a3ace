package midflight_test

import (
	"cmp"
	"encoding"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midflight-dev/midflight/results"
	"github.com/midflight-dev/midflight/scenarios"
)

var update = flag.Bool("update", false, "write the pages under docs/reference")

// reference is a page with a table for each struct that a file of some format can hold.
type reference struct {
	// tag is the struct tag that names a key.
	tag string
	// comments are by TYPE and by TYPE.FIELD.
	comments map[string]string
	structs  []reflect.Type
}

func commentsIn(t *testing.T, folder string) map[string]string {
	paths, err := filepath.Glob(folder + "/*.go")
	if err != nil {
		t.Fatal(err)
	}
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if declaration, isGeneral := node.(*ast.GenDecl); isGeneral && declaration.Tok == token.TYPE {
				addComments(comments, declaration)
			}
		}
	}
	return comments
}

// addComments also gives a field the comment of an earlier one that names it.
func addComments(comments map[string]string, declaration *ast.GenDecl) {
	spec := declaration.Specs[0].(*ast.TypeSpec)
	comments[spec.Name.Name] = declaration.Doc.Text()
	fields, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		return
	}
	earlier := ""
	for _, field := range fields.Fields.List {
		earlier = cmp.Or(field.Doc.Text(), earlier)
		for _, name := range field.Names {
			if field.Doc != nil || slices.Contains(strings.Fields(strings.ReplaceAll(earlier, ",", "")), name.Name) {
				comments[spec.Name.Name+"."+name.Name] = earlier
			}
			comments[spec.Name.Name+"."+name.Name] += field.Comment.Text()
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// kindOf names a type for a reader, and notes a struct that needs a table.
func (r *reference) kindOf(of reflect.Type) string {
	isText := reflect.PointerTo(of).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch kind := of.Kind(); {
	case of == reflect.TypeFor[time.Duration]():
		return "duration"
	case isText:
		return strings.ToLower(of.Name())
	case kind == reflect.String:
		return "text"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Interface, kind == reflect.Slice && of.Elem().Kind() == reflect.Uint8:
		return "anything"
	case kind == reflect.Pointer:
		return r.kindOf(of.Elem())
	case kind == reflect.Slice:
		return "list of " + r.kindOf(of.Elem())
	case kind == reflect.Map:
		return "map of " + r.kindOf(of.Elem())
	case kind != reflect.Struct:
		return "number"
	}
	if !slices.Contains(r.structs, of) {
		r.structs = append(r.structs, of)
	}
	return fmt.Sprintf("[%s](#%s)", of.Name(), strings.ToLower(of.Name()))
}

func (r *reference) rows(of reflect.Type) (rows string) {
	for field := range of.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get(r.tag), ",")
		if field.Anonymous {
			rows += r.rows(field.Type)
		} else if key != "" && key != "-" {
			rows += fmt.Sprintf("| `%s` | %s | %s |\n", key, r.kindOf(field.Type), oneLine(r.comments[of.Name()+"."+field.Name]))
		}
	}
	return rows
}

func (r *reference) check(t *testing.T, path, page string) {
	for i := 0; i < len(r.structs); i++ {
		name := r.structs[i].Name()
		page += fmt.Sprintf("\n## %s\n\n%s\n\n| Key | Type | Notes |\n|---|---|---|\n%s",
			name, oneLine(r.comments[name]), r.rows(r.structs[i]))
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(path) != page {
		t.Errorf("%s is out of date; run make docs", path)
	}
}

func TestTheReferencesHaveEveryKey(t *testing.T) {
	scenario := reference{"yaml", commentsIn(t, "scenarios"), []reflect.Type{reflect.TypeFor[scenarios.Leg]()}}
	scenario.check(t, "docs/reference/scenario.md", "# Scenario keys\n\n`make docs` writes this page from the source. "+
		"A file holds the keys of a [Leg](#leg), and also\n`legs`, `options`, `matrix`, `overrides` and `dir`. "+
		"[Scenarios](../scenarios.md) explains them, with their defaults.\n")
	result := reference{"json", commentsIn(t, "results"), []reflect.Type{reflect.TypeFor[results.Result]()}}
	result.check(t, "docs/reference/result.md", "# result.json\n\n`make docs` writes this page from the source. "+
		"[Verdicts](../verdicts.md) explains the terms.\n")
}
