package binlog

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// Charset converts one character set to UTF-8, as the server's CONVERT does.
type Charset struct {
	Name     string
	MaxBytes int
	// convert is nil where the bytes stay as they are.
	convert func(out, text []byte) []byte
}

// Append adds the text in UTF-8.
func (c *Charset) Append(out, text []byte) []byte {
	if c.convert == nil {
		return append(out, text...)
	}
	return c.convert(out, text)
}

// Charsets learns character sets from a server, whose tables differ from the standards'.
type Charsets struct {
	Server *mysql.Server

	byCollation map[uint64]*Charset
	byName      map[string]*Charset
}

// Of returns the character set of a collation.
func (s *Charsets) Of(ctx context.Context, collation uint64) (*Charset, error) {
	if c := s.byCollation[collation]; c != nil {
		return c, nil
	}
	if s.byName == nil {
		s.byCollation, s.byName = map[uint64]*Charset{}, map[string]*Charset{}
	}
	conn, err := s.Server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close() //nolint:errcheck // it only reads
	collations := "COLLATIONS"
	if conn.Engine == event.MariaDB {
		collations = "COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	c := &Charset{}
	err = conn.QueryRowContext(ctx, fmt.Sprintf(`SELECT CHARACTER_SET_NAME, MAXLEN FROM information_schema.%s
		JOIN information_schema.CHARACTER_SETS USING (CHARACTER_SET_NAME) WHERE ID = %d`, collations, collation)).Scan(&c.Name, &c.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("looking up collation %d: %w", collation, err)
	}
	if s.byName[c.Name] == nil {
		if err := c.learn(ctx, conn); err != nil {
			return nil, fmt.Errorf("reading the character set %s: %w", c.Name, err)
		}
		s.byName[c.Name] = c
	}
	s.byCollation[collation] = s.byName[c.Name]
	return s.byName[c.Name], nil
}

func (c *Charset) learn(ctx context.Context, server dialect.Querier) error {
	switch c.Name {
	case "binary", "utf8", "utf8mb3", "utf8mb4":
	case "ucs2":
		c.convert = unicodeForm{2, bigEndian, false}.convert
	case "utf16":
		c.convert = unicodeForm{2, bigEndian, true}.convert
	case "utf16le":
		c.convert = unicodeForm{2, littleEndian, true}.convert
	case "utf32":
		c.convert = unicodeForm{4, bigEndian, false}.convert
	default:
		table := &codeTable{long: map[uint32]rune{}, maxBytes: c.MaxBytes}
		c.convert = table.convert
		return table.load(ctx, server, c)
	}
	return nil
}

// unicodeForm is Unicode in units of a fixed width.
type unicodeForm struct {
	width int
	unit  func([]byte) uint64
	pairs bool
}

func (u unicodeForm) convert(out, text []byte) []byte {
	for ; len(text) >= u.width; text = text[u.width:] {
		r := rune(u.unit(text[:u.width]))
		switch {
		case !utf16.IsSurrogate(r):
			out = utf8.AppendRune(out, r)
		case u.pairs && len(text) >= 4:
			text = text[2:]
			out = utf8.AppendRune(out, utf16.DecodeRune(r, rune(u.unit(text[:2]))))
		default: // the server takes half a pair for a character
			out = append(out, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		}
	}
	return out
}

// codeTable holds the server's answer for each code of a character set.
type codeTable struct {
	maxBytes int
	single   [256]rune
	double   []rune // by code, less 0x8000; zero where there is no character
	long     map[uint32]rune
}

// candidates gives, for each length, an expression that makes every possible code from the
// numbers n below 65536: EUC's third plane, and GB 18030's codes within Unicode's first.
var candidates = []string{
	1: "CHAR(n & 255)",
	2: "CHAR(n >> 8 | 128, n & 255)",
	3: "CHAR(143, n >> 8, n & 255)",
	4: "CHAR(129 + n DIV 12600, 48 + n DIV 1260 % 10, 129 + n DIV 10 % 126, 48 + n % 10)",
}

func (t *codeTable) load(ctx context.Context, server dialect.Querier, c *Charset) error {
	for i := range t.single {
		t.single[i] = '?'
	}
	if c.MaxBytes > 1 {
		t.double = make([]rune, 0x8000)
	}
	digits := make([]string, 256)
	for i := range digits {
		digits[i] = fmt.Sprintf("SELECT %d AS n", i)
	}
	octets := "(" + strings.Join(digits, " UNION ALL ") + ")"
	for length := 1; length <= c.MaxBytes; length++ {
		numbers := octets
		if length > 1 {
			numbers = fmt.Sprintf("(SELECT a.n * 256 + b.n AS n FROM %[1]s a, %[1]s b)", octets)
		}
		query := fmt.Sprintf(`SELECT %[1]s, CAST(CONVERT(%[2]s USING utf8mb4) AS BINARY) FROM %[3]s numbers
			WHERE CHAR_LENGTH(%[2]s) = 1 AND HEX(%[2]s) = HEX(%[1]s)`,
			candidates[length], fmt.Sprintf("CONVERT(%s USING %s)", candidates[length], c.Name), numbers)
		if err := dialect.EachRow(ctx, server, t.add, query); err != nil {
			return err
		}
	}
	return nil
}

func (t *codeTable) add(rows *sql.Rows) error {
	var code, text sql.RawBytes
	if err := rows.Scan(&code, &text); err != nil {
		return err
	}
	switch r, _ := utf8.DecodeRune(text); len(code) {
	case 1:
		t.single[code[0]] = r
	case 2:
		t.double[bigEndian(code)-0x8000] = r
	default:
		t.long[uint32(bigEndian(code))] = r
	}
	return nil
}

func (t *codeTable) convert(out, text []byte) []byte {
	for i := 0; i < len(text); {
		r, size := t.single[text[i]], 1
		if text[i] >= 0x80 && t.maxBytes > 1 {
			r, size = t.wide(text[i:])
		}
		if i += size; r < utf8.RuneSelf {
			out = append(out, byte(r))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

func (t *codeTable) wide(b []byte) (r rune, size int) {
	if len(b) >= 2 {
		if r := t.double[bigEndian(b[:2])-0x8000]; r != 0 {
			return r, 2
		}
	}
	if t.maxBytes < 3 || len(b) < t.maxBytes {
		return t.single[b[0]], 1
	}
	if r, ok := t.long[uint32(bigEndian(b[:t.maxBytes]))]; ok {
		return r, t.maxBytes
	}
	if t.maxBytes == 3 {
		return t.single[b[0]], 1
	}
	// GB 18030 counts through Unicode's other planes in order.
	r = 0x10000 + (((rune(b[0])-0x90)*10+rune(b[1])-'0')*126+rune(b[2])-0x81)*10 + rune(b[3]) - '0'
	if r < 0x10000 || r > utf8.MaxRune {
		r = '?'
	}
	return r, 4
}
