// Package exec is the listener that hands events to a long-lived child process, which reads one
// JSON batch a line and answers each with one line.
package exec

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

// lineSize is the size up to which events share a line.
const lineSize = 1 << 20

type params struct {
	Command []string          `yaml:"command" doc:"The program and its arguments, with no shell." required:"true"`
	Env     map[string]string `yaml:"env" doc:"Adds to the child's environment."`
	Timeout time.Duration     `yaml:"timeout" doc:"How long the child has for an answer."`
}

type runner struct {
	outlet.Link
	program program
	timeout time.Duration
	log     *slog.Logger
	encoder event.JSONEncoder
	line    []byte
	child   *child // nil until it is needed, and after it has failed
}

// New is the listener.Factory of the type exec.
func New(_ context.Context, p listener.Params) (listener.Listener, error) {
	given := params{Timeout: outlet.DefaultTimeout}
	if err := p.Decode(&given); err != nil {
		return nil, err
	}
	if len(given.Command) == 0 || given.Command[0] == "" {
		return nil, errors.New("set params.command to a list of a program and its arguments, such as [python3, listener.py]")
	}
	name := given.Command[0]
	if _, err := os.Stat(outlet.Path(p.Dir, name)); err != nil && strings.ContainsAny(name, " \t\n") {
		return nil, errors.New("params.command is not run by a shell: write it as a list, such as [python3, listener.py]")
	}
	if err := outlet.CheckTimeout(given.Timeout); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), isSecret)
	env = append(env, "SQLSYNC_GROUP="+p.Group, "SQLSYNC_LISTENER="+p.Name)
	for variable, value := range given.Env {
		if variable == "" || strings.ContainsAny(variable, "=\x00") {
			return nil, errors.New("write each entry of params.env as NAME: value")
		}
		env = append(env, variable+"="+value)
	}
	// Arguments may hold secrets, so errors name only the program.
	return &runner{
		Link: outlet.NewLink("exec " + name), program: program{command: given.Command, dir: p.Dir, env: env},
		timeout: given.Timeout, log: p.Log, encoder: event.JSONEncoder{Database: p.Database},
	}, nil
}

// isSecret picks sqlsync's token and keys out of an environment, the keys under any name.
func isSecret(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return strings.HasPrefix(name, "SQLSYNC_KEY") || name == "SQLSYNC_TOKEN" || keyText.MatchString(value)
}

var keyText = regexp.MustCompile(`sqlsync-key\d+-`)

// Start implements listener.Starter.
func (r *runner) Start(context.Context) error { return r.Track(r.ensureChild()) }

func (r *runner) ensureChild() (err error) {
	if r.child == nil {
		r.child, err = r.program.start(r.log)
	}
	return err
}

// ProcessEvents returns nil once the child has answered ok to every line of the batch.
func (r *runner) ProcessEvents(ctx context.Context, batch event.Batch) error {
	for events := batch.Events; len(events) > 0; {
		var n int
		r.line, n = outlet.AppendList(append(outlet.Reuse(r.line), `{"events":[`...), &r.encoder, events, lineSize)
		events = events[n:]
		r.line = fmt.Appendf(r.line, "],\"epoch\":%d}\n", batch.Epoch)
		if err := r.Track(r.send(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) send(ctx context.Context) error {
	if err := r.ensureChild(); err != nil {
		return err
	}
	line, err := r.child.ask(ctx, r.line, r.timeout)
	if err == nil {
		if reply, understood := parseAnswer(line); understood {
			return reply.err()
		}
		err = fmt.Errorf(`the child printed %.200q, which is no answer: print ok or {"error":"…"} once for each line, and all else to standard error`, line)
	}
	r.child.kill()
	if last := r.child.lastLogged(); last != "" {
		err = fmt.Errorf("%w; its last words: %.300s", err, last)
	}
	r.child = nil
	return err
}

// answer is a child's verdict on a line.
type answer struct {
	OK      bool   `json:"ok"`
	Error   string `json:"error"`
	BadData bool   `json:"bad_data"`
}

func parseAnswer(line []byte) (a answer, understood bool) {
	if string(bytes.TrimSpace(line)) == "ok" {
		return answer{OK: true}, true
	}
	err := json.Unmarshal(line, &a)
	return a, err == nil && a.OK != (a.Error != "")
}

func (a answer) err() error {
	if a.OK {
		return nil
	}
	err := fmt.Errorf("the child answered: %.1000s", a.Error)
	if a.BadData {
		return listener.BadData(err)
	}
	return err
}

// Close ends the child's input, and kills it if it does not exit.
func (r *runner) Close() error {
	if r.child != nil {
		r.child.stop()
		r.child = nil
	}
	return nil
}
