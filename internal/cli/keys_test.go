package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/sqlsync-io/sqlsync/crypto"
)

// encryptPassword runs the command on an input, and returns its standard output.
func encryptPassword(t *testing.T, input *os.File, args ...string) (printed string, err error) {
	t.Helper()
	output := fileWith(t, "")
	defer func(in, out *os.File) { os.Stdin, os.Stdout = in, out }(os.Stdin, os.Stdout)
	os.Stdin, os.Stdout = input, output
	cmd := encryptPasswordCommand()
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetErr(io.Discard)
	cmd.SilenceUsage = true
	err = cmd.Execute()
	text, _ := os.ReadFile(output.Name()) // an empty result fails the test
	return string(text), err
}

func fileWith(t *testing.T, text string) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err == nil {
		_, err = file.WriteAt([]byte(text), 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestEncryptingAPasswordFromAPipe(t *testing.T) {
	key := crypto.GenerateKey()
	t.Setenv(crypto.KeyVariable, "")
	if _, err := encryptPassword(t, fileWith(t, "hunter2")); err == nil || !strings.Contains(err.Error(), "sqlsync keygen") {
		t.Errorf("without a key: %v", err)
	}
	t.Setenv(crypto.KeyVariable, key.Reveal())
	for input, want := range map[string]string{"hunter2": "hunter2", " a b \n": " a b ", "a\r\n": "a", "two\nlines\n": "two\nlines"} {
		printed, err := encryptPassword(t, fileWith(t, input))
		if got, _ := crypto.NewKeyring(key).Decrypt(printed); err != nil || got != want || !strings.HasPrefix(printed, "enc:") {
			t.Errorf("%q became %q, %v", input, got, err)
		}
	}
	for _, input := range []string{"\n", strings.Repeat("x", 2*maxPasswordBytes)} {
		if printed, err := encryptPassword(t, fileWith(t, input)); err == nil || printed != "" {
			t.Errorf("%d bytes were taken", len(input))
		}
	}
	if _, err := encryptPassword(t, fileWith(t, "x"), "hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("as an argument: %v", err)
	}
}

func TestATypedPasswordIsNotShown(t *testing.T) {
	key := crypto.GenerateKey()
	t.Setenv(crypto.KeyVariable, key.Reveal())
	user, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer user.Close()
	descriptor := int(terminal.Fd())
	echoing, err := term.GetState(descriptor)
	if err != nil {
		t.Fatal(err)
	}
	shown := make(chan []byte)
	go func() {
		for now := echoing; now != nil && *now == *echoing; now, _ = term.GetState(descriptor) {
			time.Sleep(time.Millisecond)
		}
		_, _ = user.WriteString("hunter2\n") // the password is compared below
		text, _ := io.ReadAll(user)          // it ends with an error when the terminal closes
		shown <- text
	}()
	printed, err := encryptPassword(t, terminal)
	_ = terminal.Close()
	if got, _ := crypto.NewKeyring(key).Decrypt(printed); err != nil || got != "hunter2" {
		t.Errorf("got %q, %v", got, err)
	}
	if text := <-shown; strings.Contains(string(text), "hunter2") {
		t.Errorf("the terminal showed %q", text)
	}
}
