package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	exampleCall = regexp.MustCompile(`sqlsync ([^|>)#\n]*)`)
	shellWord   = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if cmd.Parent() == cmd.Root() && !regexp.MustCompile("(?m)^\\| \\[?`"+cmd.Name()+"[ `]").Match(manual) {
			t.Errorf("docs/commands.md does not list %s", cmd.Name())
		}
		for _, call := range exampleCall.FindAllStringSubmatch(cmd.Example, -1) {
			called, args, err := new(app).rootCommand().Find(shellWord.FindAllString(call[1], -1))
			if err == nil {
				err = called.ParseFlags(args)
			}
			if err == nil {
				err = called.ValidateArgs(called.Flags().Args())
			}
			if err != nil || called.HasSubCommands() {
				t.Errorf("the example %q is no command: %v", call[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(new(app).rootCommand())
}

func TestBashReadsItsCompletionScript(t *testing.T) {
	var script strings.Builder
	root := new(app).rootCommand()
	root.SetOut(&script)
	root.SetArgs([]string{"completion", "bash"})
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	bash := exec.Command("bash")
	bash.Stdin = strings.NewReader(script.String() + "\ncomplete -p sqlsync\n")
	if out, err := bash.CombinedOutput(); err != nil || !strings.Contains(string(out), "-F __start_sqlsync sqlsync") {
		t.Errorf("%v: %s", err, out)
	}
}
