package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits on a file, far above any real configuration.
const (
	maxFileBytes = 1 << 20
	maxValues    = 100_000 // with aliases expanded
	maxDepth     = 64
)

// rootKey stands for the top of a file in errors.
const rootKey = "the file"

type kind string

// A kind's text completes "must be".
const (
	null    kind = "empty"
	scalar  kind = "a single value"
	list    kind = "a list"
	mapping kind = "a map of keys and values"
)

// value is a YAML node with aliases, merges and variables resolved. A scalar keeps its text as
// written, so that a password such as 0123 or 1e3 is not read as a number.
type value struct {
	Place
	// key is the value's name in its map; an item of a list has the list's.
	key      string
	kind     kind
	text     string
	plain    bool // a scalar that is written as a number or boolean
	children []*value
}

func (v *value) child(key string) *value {
	if v == nil {
		return nil
	}
	if i := slices.IndexFunc(v.children, func(c *value) bool { return c.key == key }); i >= 0 {
		return v.children[i]
	}
	return nil
}

func (v *value) entries() []*value {
	if v == nil || v.kind != mapping {
		return nil
	}
	return v.children
}

func (v *value) isEmpty() bool { return strings.TrimSpace(v.text) == "" && len(v.children) == 0 }

// placeOf returns where a key of a map is written, or else the map itself.
func (v *value) placeOf(key string) Place {
	if c := v.child(key); c != nil {
		return c.Place
	}
	return v.Place
}

// quotedText matches what the YAML parser quotes from the file, except single punctuation marks.
var quotedText = regexp.MustCompile(` ?"(?:[^"\\]|\\.)*"| ?'(?:\w|[^' ]{2,})'`)

// falseSpace matches a no-break space in a line's indentation or after its key, where YAML would
// take it for a letter.
var falseSpace = regexp.MustCompile(`(?m)^[ -]*(?:[\w.-]+: *)?\x{A0}`)

// parse returns the file's values also beside the mistakes of its variables, which are then empty.
func parse(file, text string) (*value, error) {
	whole := Place{File: file}
	if at := falseSpace.FindStringIndex(text); at != nil {
		return nil, Place{file, 1 + strings.Count(text[:at[0]], "\n")}.Errorf("this line has a no-break space, as text that is copied from a web page may: type an ordinary space in its place")
	}
	if strings.HasPrefix(strings.TrimSpace(text), "```") {
		return nil, Place{file, 1}.Errorf("the file starts with a Markdown fence: remove the lines with ```")
	}
	tokens := tokenize(text)
	if err := cmp.Or(checkSize(file, tokens), checkComments(file, tokens)); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, Place{file, syntax.GetToken().Position.Line}.Errorf(
			"not valid YAML (%s): indent with spaces, and quote a value that starts with a symbol or, inside [ ] or { }, has a comma or bracket",
			quotedText.ReplaceAllString(syntax.GetMessage(), ""))
	} else if err != nil {
		return nil, whole.Errorf("not valid YAML")
	}
	documents := slices.DeleteFunc(parsed.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	if len(documents) == 0 {
		return &value{Place: whole, key: rootKey, kind: null}, nil
	}
	if len(documents) > 1 {
		return nil, whole.Errorf(`the file holds several YAML documents: remove the "---" between them`)
	}
	r := resolver{file: file, anchors: map[string]*value{}}
	root, err := r.resolve(documents[0].Body, rootKey)
	if err != nil {
		return nil, err
	}
	return root, errors.Join(r.unset...)
}

// checkSize runs before the parser, whose time and memory grow with the square of the depth.
func checkSize(file string, tokens token.Tokens) error {
	brackets, onLine := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			onLine++
		default:
			onLine = 0
		}
		if brackets+onLine > maxDepth {
			return Place{file, t.Position.Line}.Errorf("nested more than %d levels deep", maxDepth)
		}
	}
	return nil
}

type resolver struct {
	file    string
	anchors map[string]*value
	values  int
	unset   []error
}

func (r *resolver) place(node ast.Node) Place { return Place{r.file, node.GetToken().Position.Line} }

// count charges a value, with all below it, to the file's budget.
func (r *resolver) count(v *value, at Place) error {
	if r.values += 1 + len(v.text)/256; r.values > maxValues {
		return at.Errorf("the file expands to more than %d values: use fewer aliases", maxValues)
	}
	for _, c := range v.children {
		if err := r.count(c, at); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) resolve(node ast.Node, key string) (v *value, err error) {
	v = &value{Place: r.place(node), key: key, kind: scalar}
	switch n := node.(type) {
	case *ast.AnchorNode:
		v, err = r.resolve(n.Value, key)
		r.anchors[n.Name.GetToken().Value] = v
	case *ast.AliasNode:
		anchored := r.anchors[n.Value.GetToken().Value]
		if anchored == nil {
			return nil, v.Errorf(`a value that starts with "*" is an alias, and no such anchor comes before it: if it is text, quote it`)
		}
		alias := *anchored
		alias.key = key
		return &alias, r.count(anchored, v.Place)
	case *ast.TagNode:
		return nil, v.Errorf(`a value that starts with "!" is a YAML tag, which is not supported: if it is text, quote it`)
	case *ast.NullNode:
		v.kind = null
	case *ast.StringNode:
		r.expand(v, n.Value)
	case *ast.LiteralNode:
		r.expand(v, n.Value.Value)
	case *ast.SequenceNode:
		v.kind, v.children = list, make([]*value, len(n.Values))
		for i, item := range n.Values {
			if v.children[i], err = r.resolve(item, key); err != nil {
				break
			}
		}
	case ast.MapNode:
		v.kind = mapping
		v.children, err = r.entries(n)
	default:
		v.text, v.plain = node.GetToken().Value, true
	}
	return v, r.place(node).Wrap(err)
}

// entries resolves a map. Its own keys win over merged ones, and earlier merges over later.
func (r *resolver) entries(node ast.MapNode) ([]*value, error) {
	var own, merged []*value
	lines := map[string]int{}
	for entry := node.MapRange(); entry.Next(); {
		at, key := r.place(entry.Key()), entry.Key().GetToken().Value
		v, err := r.resolve(entry.Value(), key)
		if err != nil {
			return nil, err
		}
		if entry.Key().IsMergeKey() {
			for _, m := range v.items() {
				if m.kind != mapping {
					return nil, at.Errorf(`only maps can be merged with "<<"`)
				}
				merged = append(merged, m.children...)
			}
			continue
		}
		if line, twice := lines[key]; twice {
			return nil, at.Errorf("%s is already given on line %d: remove or rename one", v.label(), line)
		}
		v.Place, lines[key] = at, at.Line
		own = append(own, v)
	}
	for _, v := range merged {
		if _, overridden := lines[v.key]; !overridden {
			lines[v.key] = v.Line
			own = append(own, v)
		}
	}
	return own, nil
}

// items returns a list's items. Any other value stands for a list of one.
func (v *value) items() []*value {
	if v.kind == list {
		return v.children
	}
	return []*value{v}
}
