package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

const maxPasswordBytes = 64 << 10

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen", Short: "Print a new key, for a cluster or for encrypted passwords", Args: argumentCount(0, 0),
		Example: "  (umask 077; sqlsync keygen > sqlsync.key)",
		RunE:    func(*cobra.Command, []string) error { return say("%s", crypto.GenerateKey().Reveal()) },
	}
}

func encryptPasswordCommand() *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:   "encrypt-password",
		Short: "Encrypt a password for a config file or URL",
		Long: `Read a password from the terminal or standard input, and print it as enc:..., which may stand
for any parameter, or for the password in a URL. The node needs the same key.`,
		Example: "  export " + crypto.KeyVariable + "=$(sqlsync keygen)\n  sqlsync encrypt-password",
	}
	keyFileFlag(cmd, &keyFile)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usageError(cmd, "other users can see a program's arguments: type the password when asked, or send it to standard input")
		}
		keys, err := crypto.LoadKeyring(keyFile)
		if err != nil {
			return config.Place{}.Wrap(err)
		}
		if keys == nil {
			return usageError(cmd, "there is no key: make one with sqlsync keygen, and give it as $%s or --key-file", crypto.KeyVariable)
		}
		password, err := readPassword()
		switch {
		case err != nil:
			return fmt.Errorf("cannot read the password: %w", err)
		case len(password) == 0:
			return usageError(cmd, "the password is empty: type it when asked, or send it to standard input")
		case len(password) > maxPasswordBytes:
			return usageError(cmd, "a password may have at most %d bytes", maxPasswordBytes)
		}
		return say("%s", keys.Encrypt(string(password)))
	}
	return cmd
}

// readPassword leaves out one final line end, as echo adds it.
func readPassword() ([]byte, error) {
	if terminal := int(os.Stdin.Fd()); term.IsTerminal(terminal) {
		return askPassword(terminal)
	}
	password, err := io.ReadAll(io.LimitReader(os.Stdin, maxPasswordBytes+int64(len("\r\n"))+1))
	if line, ended := bytes.CutSuffix(password, []byte("\n")); ended {
		password = bytes.TrimSuffix(line, []byte("\r"))
	}
	return password, err
}

// askPassword turns the echo back on also when it is interrupted.
func askPassword(terminal int) ([]byte, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, stopSignals...)
	defer signal.Stop(interrupted)
	fmt.Fprint(os.Stderr, "Password: ")
	defer fmt.Fprintln(os.Stderr)

	var password []byte
	typed := make(chan error, 1)
	go func() {
		var err error
		password, err = term.ReadPassword(terminal)
		typed <- err
	}()
	select {
	case err := <-typed:
		return password, err
	case <-interrupted:
		return nil, errors.Join(errors.New("interrupted"), term.Restore(terminal, state))
	}
}
