package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxNodes = 200_000 // with aliases written out
	maxDepth = 64
)

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// A node is a YAML value with aliases resolved. A scalar keeps its spelling, and the key that it
// stands under decides what it means: `off`, `no` and `007` are fine names for a column.
type node struct {
	shape  shape
	text   string
	items  []*node
	fields []field
	line   int
	weight int // the number of nodes below, with aliases written out
}

// A field is a value under a key.
type field struct {
	key   string
	line  int
	value *node
}

func scalarOf(text string) *node { return &node{shape: scalar, text: text} }

func mappingOf(key string, value *node) *node {
	return &node{shape: mapping, fields: []field{{key: key, value: value}}}
}

// find returns the index of a key among the fields, or -1.
func (n *node) find(key string) int {
	return slices.IndexFunc(n.fields, func(f field) bool { return f.key == key })
}

// parseYAML returns the tree of a file's text, or nil if the problems leave none to read.
func parseYAML(text string, report *problems) *node {
	tokens := lexer.Tokenize(text)
	if line := tooDeep(tokens); line > 0 {
		report.add(line, "values are nested more than %d deep", maxDepth)
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		// The library's own text quotes the source, passwords included.
		line, cause := 1, "it cannot be parsed"
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, cause = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		report.add(line, "not valid YAML: %s%s", cause, syntaxHint(text, line))
		return nil
	}
	builder, root := treeBuilder{problems: report, anchors: map[string]*node{}}, &node{}
	for _, document := range file.Docs {
		if _, isDirective := document.Body.(*ast.DirectiveNode); isDirective || document.Body == nil {
			continue
		}
		if root.shape != null {
			report.add(document.Body.GetToken().Position.Line, `a second YAML document starts here: remove the "---" above`)
			break
		}
		root = builder.build(document.Body)
	}
	if builder.broken {
		return nil
	}
	return root
}

// tooDeep returns the line at which nesting passes maxDepth, or zero. The parser's memory grows
// with the square of the depth, so this is asked first.
func tooDeep(tokens token.Tokens) int {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			return t.Position.Line
		}
	}
	return 0
}

var syntaxHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`\x{A0}`), "the line holds a no-break space: type a plain one"},
	{regexp.MustCompile(`[\[{,:]\s*\$\{.*\}.*[\]}]`), `inside [ ] or { }, put quotes around "${NAME}"`},
	{regexp.MustCompile(`:\s+\w+:\s*(#.*)?$`), `put quotes around a value that ends in a colon, as in "memory:"`},
	{regexp.MustCompile(`\bschedule:\s+[*@]`), `put quotes around a schedule that starts with * or @, as in "*/5 * * * *"`},
	{regexp.MustCompile(`^\s*(- )?\*`), "put quotes around a pattern that starts with *"},
	{regexp.MustCompile(`^\s*(- )?"[^"]*"\.`), `put single quotes around the whole pattern, as in '"My schema".orders'`},
}

// syntaxHint names the usual cause of a syntax error on a line.
func syntaxHint(text string, line int) string {
	lines := strings.Split(text, "\n")
	for _, usual := range syntaxHints {
		if line >= 1 && line <= len(lines) && usual.line.MatchString(lines[line-1]) {
			return "; " + usual.hint
		}
	}
	return ""
}

// A treeBuilder makes nodes from the parser's. An alias shares its anchor's node, so a file that
// multiplies aliases is weighed and refused without being written out.
type treeBuilder struct {
	*problems
	anchors map[string]*node
	broken  bool
}

func (b *treeBuilder) refuse(line int, format string, args ...any) {
	b.add(line, format, args...)
	b.broken = true
}

func (b *treeBuilder) build(source ast.Node) *node {
	if source == nil {
		return &node{}
	}
	n := &node{line: source.GetToken().Position.Line}
	switch source := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = b.build(source.Value)
		b.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored := b.anchors[source.Value.GetToken().Value]; anchored != nil {
			return anchored
		}
		b.refuse(n.line, "this alias has no anchor above it; put quotes around text that starts with *")
	case *ast.TagNode:
		if !strings.HasPrefix(source.Start.Value, "!!") {
			b.refuse(n.line, "YAML tags are not supported; put quotes around a value that starts with !")
		}
		return b.build(source.Value)
	case *ast.MappingKeyNode:
		return b.build(source.Value)
	case *ast.LiteralNode:
		n.shape, n.text = scalar, strings.TrimRight(source.Value.Value, "\n")
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range source.Values {
			n.items = append(n.items, b.child(n, item))
		}
	case *ast.MappingNode:
		b.fill(n, source.Values...)
	case *ast.MappingValueNode:
		b.fill(n, source)
	default:
		n.shape, n.text = scalar, source.GetToken().Value
	}
	return n
}

func (b *treeBuilder) child(parent *node, source ast.Node) *node {
	child := b.build(source)
	parent.weight = min(parent.weight+1+child.weight, maxNodes)
	if parent.weight < maxNodes {
		return child
	}
	if !b.broken {
		b.refuse(parent.line, "aliases expand to more than %d values", maxNodes)
	}
	return &node{}
}

func (b *treeBuilder) fill(n *node, pairs ...*ast.MappingValueNode) {
	n.shape = mapping
	lines := map[string]int{}
	var bases []*node
	for _, pair := range pairs {
		line := pair.Key.GetToken().Position.Line
		key, value := b.build(pair.Key), b.child(n, pair.Value)
		switch first, repeated := lines[key.text]; {
		case pair.Key.IsMergeKey() && value.shape == list:
			bases = append(bases, value.items...)
		case pair.Key.IsMergeKey():
			bases = append(bases, value)
		case key.shape != scalar:
			b.refuse(line, "put quotes around this key")
		case repeated:
			b.add(line, "the key %s is already on line %d", quote(key.text), first)
		default:
			lines[key.text] = line
			n.fields = append(n.fields, field{key.text, line, value})
		}
	}
	for _, base := range bases {
		if base.shape != mapping && !b.broken {
			b.refuse(n.line, "<< takes the alias of a mapping")
		}
		for _, inherited := range base.fields {
			if _, set := lines[inherited.key]; !set {
				lines[inherited.key] = inherited.line
				n.fields = append(n.fields, inherited)
			}
		}
	}
}
