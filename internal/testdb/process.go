package testdb

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	loopback = "127.0.0.1"
	// nobody owns the servers that root starts, since they refuse to run as root.
	nobody = 65534
)

// command prepares one of the engine's programs to run as the owner of the server's directory.
func (s *Instance) command(program string, args ...string) (*exec.Cmd, error) {
	path, err := s.Engine.Program(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "LC_ALL=C", "TZ=UTC"}
	if os.Geteuid() != 0 {
		return cmd, nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	})
}

func (s *Instance) runAsOwner(program string, args ...string) error {
	cmd, err := s.command(program, args...)
	if err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// janitor is a shell that ends a server and removes its directory when this process lets go of a
// pipe, so that a test that is killed or times out leaves nothing behind.
type janitor struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

const janitorScript = `
while read -r line; do pid=$line; done
if [ "${pid:-0}" != 0 ]; then kill "-$2" "$pid"; sleep 2; fi
rm -rf "$1"`

func startJanitor(dir string, crash syscall.Signal) (*janitor, error) {
	shell := exec.Command("sh", "-c", janitorScript, "janitor", dir, strconv.Itoa(int(crash)))
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &janitor{shell, pipe}, shell.Start()
}

// watch names the running server process, or none with 0.
func (j *janitor) watch(pid int) { _, _ = fmt.Fprintln(j.pipe, pid) }

func (j *janitor) sweep() error { return errors.Join(j.pipe.Close(), j.shell.Wait()) }
